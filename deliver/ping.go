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
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(d.ctx, func() { cancel(nil) })()

	release, ok := d.awaitSlot(ctx, cancel)
	defer release()
	if !ok {
		return Attempt{Type: kind, Time: time.Now(), Error: "no connection became free in time"}
	}

	grace := answerGrace
	if challenge != "" {
		grace = requestTimeout // The answer's body decides whether a challenge succeeds.
	}
	b := emptyBatch(t, kind, challenge)
	d.prepare(b)
	a := d.post(ctx, b, grace)
	if a.OK && challenge != "" && !echoes(a.body, challenge) {
		a.OK, a.Error = false, `the answer must be {"challenge": "<the value sent>"}`
	}
	d.count(a.Attempt)
	q.Log(a.Attempt)
	return a.Attempt
}

// awaitSlot blocks until a request outside of a sender may start, and reports whether it may. The
// caller must call release either way.
func (d *Dispatcher) awaitSlot(ctx context.Context, cancel context.CancelCauseFunc) (release func(), ok bool) {
	granted := make(chan struct{})
	d.mu.Lock()
	defer d.mu.Unlock()
	slot := d.slots.acquireLocked(untried, func() { close(granted) })
	if slot.state == slotQueued {
		d.mu.Unlock()
		select {
		case <-granted:
		case <-ctx.Done():
		case <-time.After(requestTimeout):
		}
		d.mu.Lock()
	}
	ok = slot.state == slotGranted
	if ok {
		d.slots.startLocked(slot, cancel)
	}
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.slots.releaseLocked(slot)
	}, ok
}

func echoes(body []byte, challenge string) bool {
	var answer struct {
		Challenge string `json:"challenge"`
	}
	return json.NewDecoder(bytes.NewReader(body)).Decode(&answer) == nil && answer.Challenge == challenge
}
