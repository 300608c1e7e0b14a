package cluster

import (
	"context"
	"time"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
)

// This file makes a Reader a lifecycle.Dispatcher. Most of the work needs no call, because each node finds
// the subscriptions in its copy of the database.

// Set notes whether any node needs to hear of changes to context.
func (r *Reader) Set(t deliver.Target, _ deliver.Queue, _ []byte) {
	if t.Format != nil {
		r.changes.wanted.Store(true)
	}
}

// Remove forgets a subscription's stats.
func (r *Reader) Remove(id string) {
	if sub := r.Registry.ByID(id); sub != nil {
		r.stats.forget(sub.Number)
	}
}

// AwaitSender returns when the node that delivers a subscription has seen every commit so far.
func (r *Reader) AwaitSender(sub *subscription.Subscription) { r.sync(sub, syncRequest{}) }

// Retry has the node that delivers a subscription send now.
func (r *Reader) Retry(id string) {
	if sub := r.Registry.ByID(id); sub != nil {
		r.sync(sub, syncRequest{Retry: id})
	}
}

// Rewind takes a subscription from its node, calls move, and gives it back. What the node reports of the time before
// then counts for nothing.
func (r *Reader) Rewind(id string, move func()) {
	sub := r.Registry.ByID(id)
	if sub == nil {
		move()
		return
	}
	// What the receiver has accepted must count as delivered, or a replay would leave it out of its count.
	reported := r.sync(sub, syncRequest{Report: true})
	ctx, cancel := context.WithTimeout(r.session.ctx, syncTimeout)
	defer cancel()
	for r.read.Load().Seq < reported && ctx.Err() == nil {
		_ = backoff.Sleep(ctx, pollEvery)
	}
	r.applying.Lock()
	defer r.applying.Unlock()
	r.setRewinding(sub, sub.Number)
	defer r.setRewinding(sub, 0)
	r.withTarget(id, func(d *deliver.Dispatcher) { d.Rewind(id, move) })
}

func (r *Reader) setRewinding(sub *subscription.Subscription, rewinding uint64) {
	shares := *r.shares.Load()
	shares.Rewinding = rewinding
	r.shares.Store(&shares)
	_ = r.DB.Update(func(c *state.Change) { // If this fails, so does every later commit, and the session ends.
		c.PutShares(&shares)
		c.CountRewind(sub.Number)
	})
	r.AwaitSender(sub)
}

// Ping is sent by the reader itself.
func (r *Reader) Ping(ctx context.Context, id string) (a deliver.Attempt) {
	r.withTarget(id, func(d *deliver.Dispatcher) { a = d.Ping(ctx, id) })
	return a
}

// Challenge is sent by the reader itself.
func (r *Reader) Challenge(ctx context.Context, id string) (a deliver.Attempt) {
	r.withTarget(id, func(d *deliver.Dispatcher) { a = d.Challenge(ctx, id) })
	return a
}

// Post is sent by the reader itself.
func (r *Reader) Post(ctx context.Context, t deliver.Target, contentType string, body []byte) (a deliver.Attempt) {
	r.withTarget("", func(d *deliver.Dispatcher) { a = d.Post(ctx, t, contentType, body) })
	return a
}

// withTarget gives use a dispatcher of its own, in which a subscription is paused, or absent if it has been deleted.
func (r *Reader) withTarget(id string, use func(*deliver.Dispatcher)) {
	d := r.session.node.NewDispatcher(r.session.client, 0)
	defer d.Close(r.session.ctx)
	if sub := r.Registry.ByID(id); sub != nil {
		if stored := r.DB.Queue(sub.Number); stored != nil {
			t := r.session.target(sub, pausedQueue{stored})
			t.Held = true
			d.Set(t, pausedQueue{stored}, stored.Saved())
		}
	}
	use(d)
}

type pausedQueue struct{ *state.Queue }

// Disable is never called, because only a request with events can lead to it.
func (pausedQueue) Disable(string) {}

// Stats are as the subscription's node last reported them.
func (r *Reader) Stats(id string) deliver.Stats {
	sub := r.Registry.ByID(id)
	if sub == nil {
		return deliver.Stats{Breaker: breakerClosed}
	}
	return r.stats.get(sub.Number, nodeFor(r.shares.Load(), sub))
}

// Failing lists the subscriptions whose last request failed.
func (r *Reader) Failing() map[string]bool {
	ids := map[string]bool{}
	for _, number := range r.stats.failing() {
		if sub := r.Registry.ByNumber(number); sub != nil && !r.Stats(sub.ID).FailingSince.IsZero() {
			ids[sub.ID] = true
		}
	}
	return ids
}

// Totals has the events delivered since this node became the reader, and the breakers that are open now.
func (r *Reader) Totals() deliver.Totals { return r.stats.totals() }

const pollEvery = 2 * time.Millisecond
