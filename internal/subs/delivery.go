package subs

import (
	"context"
	"encoding/json"
	"time"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/store"
)

func (r *Registry) dispatch(s *Subscription, saved []byte) {
	t := deliver.Target{
		ID: s.ID, Owner: s.Owner, URL: s.URL, Headers: s.Headers,
		Secret: s.Secret, OldSecret: s.OldSecret, OldSecretUntil: s.OldSecretUntil,
		MaxEvents: s.Batch.MaxEvents, MaxBytes: s.Batch.MaxBytes, MaxWait: time.Duration(s.Batch.MaxWaitMs) * time.Millisecond,
		Held: s.State != wire.Active && s.State != wire.Done,
	}
	if s.Guest {
		t.EventsPerSecond = r.opts.GuestEventsPerSecond
	}
	r.opts.Dispatcher.Set(t, &queue{s.queue, r}, saved)
}

// A queue is a stored queue as the dispatcher wants it.
type queue struct {
	*store.Queue
	registry *Registry
}

func (q *queue) Peek(from uint64, visit func(deliver.Message) bool) {
	q.Queue.Peek(from, func(m store.Message) bool { return visit(deliver.Message(m)) })
}

func (q *queue) Bury(position uint64, last deliver.Attempt) {
	q.Queue.Bury(position, encodeAttempt(last))
}

func (q *queue) Log(a deliver.Attempt) { q.LogAttempt(encodeAttempt(a)) }

func (q *queue) Save(state []byte) { q.SetNote(state) }

func (q *queue) Disable(reason string) {
	if s := q.registry.ByNumber(q.ID()); s != nil {
		// It fails only if the subscription is gone or the store has stopped, which stops hookd.
		_, _ = q.registry.update(s.ID, func(s *Subscription) error {
			if s.State != wire.Unconfirmed {
				s.State, s.StateReason = wire.Disabled, reason
			}
			return nil
		})
	}
}

func showAttempt(a deliver.Attempt) wire.Attempt {
	return wire.Attempt{
		WebhookID: a.WebhookID, Type: a.Type, Time: shownTime(a.Time), DurationMs: a.Duration.Milliseconds(),
		Events: a.Events, OK: a.OK, Status: a.Status, Error: a.Error, Response: a.Response,
	}
}

func encodeAttempt(a deliver.Attempt) []byte {
	b, _ := json.Marshal(showAttempt(a)) // plain fields cannot fail
	return b
}

func decodeAttempt(b []byte) (a wire.Attempt) {
	_ = json.Unmarshal(b, &a)
	return a
}

// Retry sends what is queued now, whatever the waits and the breaker say.
func (r *Registry) Retry(id string) { r.opts.Dispatcher.Retry(id) }

// Ping sends a signed request with no events.
func (r *Registry) Ping(ctx context.Context, id string) wire.Attempt {
	return showAttempt(r.opts.Dispatcher.Ping(ctx, id))
}

// Challenge asks the endpoint to echo a value, which shows that it wants these requests.
func (r *Registry) Challenge(ctx context.Context, id string) wire.Attempt {
	return showAttempt(r.opts.Dispatcher.Challenge(ctx, id))
}

// Replay sends again the kept events that were queued at or after a time.
func (r *Registry) Replay(id string, since time.Time) (requeued wire.Requeued, err error) {
	s, err := r.get(id)
	if err != nil {
		return requeued, err
	}
	r.opts.Dispatcher.Rewind(id, func() {
		err = r.opts.Store.Update(func(tx *store.Tx) { requeued.Queued = tx.Rewind(s.queue, since) })
	})
	return requeued, err
}

// Redrive puts the dead letters back at the end of the queue.
func (r *Registry) Redrive(id string) (requeued wire.Requeued, err error) {
	s, err := r.get(id)
	if err != nil {
		return requeued, err
	}
	// Only those that are dead now, since some may die again meanwhile.
	for dead, moved := s.queue.Stats().Dead, uint64(1); err == nil && moved > 0 && requeued.Queued < dead; requeued.Queued += moved {
		err = r.opts.Store.Update(func(tx *store.Tx) { moved = tx.Redrive(s.queue, dead-requeued.Queued) })
	}
	return requeued, err
}
