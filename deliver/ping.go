package deliver

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"time"
)

// Ping sends a request with no events, now. It works while delivery is paused. It ignores the
// target's retry wait and breaker, and does not change them.
func (d *Dispatcher) Ping(ctx context.Context, id string) Attempt {
	return d.call(ctx, id, typePing, "")
}

// Challenge is like Ping, but sends a random value, and is OK only if the receiver answers
// {"challenge": value}.
func (d *Dispatcher) Challenge(ctx context.Context, id string) Attempt {
	return d.call(ctx, id, typeChallenge, rand.Text())
}

func (d *Dispatcher) call(ctx context.Context, id, kind, challenge string) Attempt {
	var t *Target
	var q Queue
	d.withSender(id, func(s *sender) {
		if !d.closed {
			t, q = s.target, s.queue
			d.busy.Add(1)
		}
	})
	if t == nil {
		return Attempt{Type: kind, Time: time.Now(), Error: "the subscription is gone, or the service is stopping"}
	}
	defer d.busy.Done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(d.ctx, cancel)()

	grace := answerGrace
	if challenge != "" {
		grace = requestTimeout // The answer's body decides whether a challenge succeeds.
	}
	a := d.post(ctx, emptyBatch(t, kind, challenge), grace)
	if a.OK && challenge != "" && !echoes(a.body, challenge) {
		a.OK, a.Error = false, `the answer must be {"challenge": "<the value sent>"}`
	}
	d.count(a.Attempt)
	q.Log(a.Attempt)
	return a.Attempt
}

func echoes(body []byte, challenge string) bool {
	var answer struct {
		Challenge string `json:"challenge"`
	}
	return json.NewDecoder(bytes.NewReader(body)).Decode(&answer) == nil && answer.Challenge == challenge
}
