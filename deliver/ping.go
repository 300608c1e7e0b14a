package deliver

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"time"
)

// Ping sends a request with no events, or the ping of the target's Format, now. It works while delivery
// is paused. It ignores the target's retry wait and breaker, and does not change them.
func (d *Dispatcher) Ping(ctx context.Context, id string) Attempt {
	return d.call(ctx, id, typePing, "")
}

// Challenge is like Ping, but sends a random value, and is OK only if the receiver answers
// {"challenge": value}.
func (d *Dispatcher) Challenge(ctx context.Context, id string) Attempt {
	return d.call(ctx, id, typeChallenge, rand.Text())
}

// Post signs one body and sends it now, once, to a target that need not have been Set. The webhook-id
// depends only on the body. The request is in no queue's log, and is not counted in [Totals].
func (d *Dispatcher) Post(ctx context.Context, t Target, contentType string, body []byte) Attempt {
	if !d.beginCall() {
		return Attempt{Type: typePost, Time: time.Now(), Error: "the service is stopping"}
	}
	defer d.busy.Done()
	b := &batch{target: &t, kind: typePost, id: webhookID(0, body), body: body, size: len(body)}
	b.contentType = contentType
	a, _ := d.postNow(ctx, b, answerGrace)
	return a.Attempt
}

// beginCall reports whether the Dispatcher is open. If so, Close waits for a call to d.busy.Done.
func (d *Dispatcher) beginCall() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.closed {
		d.busy.Add(1)
	}
	return !d.closed
}

func (d *Dispatcher) call(ctx context.Context, id, kind, challenge string) Attempt {
	var t *Target
	var q Queue
	d.withSender(id, func(s *sender) { t, q = s.target, s.queue })
	if t == nil || !d.beginCall() {
		return Attempt{Type: kind, Time: time.Now(), Error: "the subscription is gone, or the service is stopping"}
	}
	defer d.busy.Done()

	b, grace := emptyBatch(t, kind, challenge), answerGrace
	if challenge != "" {
		grace = t.timeout() // The answer's body decides whether a challenge succeeds.
	} else if t.Format != nil {
		switch r := t.Format.Ping(ctx); {
		case r.Err != nil:
			return Attempt{Type: kind, Time: time.Now(), Error: d.describe(r.Err, t)}
		case r.Body != nil:
			b.body, b.size, b.contentType = r.Body, len(r.Body), r.ContentType
		}
	}
	a, sent := d.postNow(ctx, b, grace)
	if a.OK && challenge != "" && !echoes(a.body, challenge) {
		a.OK, a.Error = false, `the answer must be {"challenge": "<the value sent>"}`
	}
	if sent {
		d.count(a.Attempt)
		q.Log(a.Attempt)
	}
	return a.Attempt
}

// postNow makes a request outside of a sender, unless it gets no slot.
func (d *Dispatcher) postNow(ctx context.Context, b *batch, grace time.Duration) (_ answer, sent bool) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(d.ctx, func() { cancel(nil) })()
	release, ok := d.awaitSlot(ctx, cancel)
	defer release()
	if !ok {
		return answer{Attempt: Attempt{Type: b.kind, Time: time.Now(), Error: "no connection became free in time"}}, false
	}
	d.prepare(b)
	return d.post(ctx, b, grace), true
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
