package lifecycle

import (
	"context"
	"log/slog"
	"time"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/internal/format"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/wire"
)

// A Dispatcher is a [deliver.Dispatcher], or in a cluster stands for those of all the nodes.
type Dispatcher interface {
	Set(t deliver.Target, q deliver.Queue, saved []byte)
	Remove(id string)
	Retry(id string)
	Rewind(id string, move func())
	Ping(ctx context.Context, id string) deliver.Attempt
	Challenge(ctx context.Context, id string) deliver.Attempt
	Post(ctx context.Context, t deliver.Target, contentType string, body []byte) deliver.Attempt
	Stats(id string) deliver.Stats
	Failing() map[string]bool
}

// TargetOptions are what a subscription's requests depend on, beside the subscription.
type TargetOptions struct {
	format.Options
	GuestEventsPerSecond float64 // 0 is unlimited
	Log                  *slog.Logger
}

// Target says where and how to send a subscription's queue.
func Target(s *subscription.Subscription, o TargetOptions) deliver.Target {
	t := deliver.Target{
		ID: s.ID, Owner: s.Owner, URL: s.URL, Headers: s.Headers,
		Secret: s.Secret, OldSecret: s.OldSecret, OldSecretUntil: s.OldSecretUntil,
		MaxEvents: s.Batch.MaxEvents, MaxBytes: s.Batch.MaxBytes, MaxWait: time.Duration(s.Batch.MaxWaitMs) * time.Millisecond,
		Concurrency: s.Delivery.Concurrency, Timeout: time.Duration(s.Delivery.TimeoutMs) * time.Millisecond,
		RequestsPerSecond: s.Delivery.MaxRequestsPerSecond, SuccessStatuses: s.Delivery.SuccessStatuses,
		Held: !s.Delivering(),
	}
	if s.Guest {
		t.EventsPerSecond = o.GuestEventsPerSecond
	}
	if err := format.Apply(&t, s, o.Options); err != nil {
		// The API has checked these fields, so only another version of hookd can have stored them.
		o.Log.Error("a subscription's events stay queued until it is corrected", "subscription", s.ID, "error", err)
		t.Held = true
	}
	return t
}

// dispatch gives a subscription to the dispatcher. saved is its state from the last run.
func (m *Manager) dispatch(s *subscription.Subscription, saved []byte) {
	q := &queue{m.opts.DB.Queue(s.Number), m, s.ID}
	m.opts.Dispatcher.Set(Target(s, TargetOptions{
		Options:              format.Options{Cache: m.opts.Context, Budget: m.opts.Registry.Budget(s), Queue: q},
		GuestEventsPerSecond: m.opts.GuestEventsPerSecond, Log: m.opts.Log,
	}), q, saved)
}

// A queue is a [deliver.Queue].
type queue struct {
	*state.Queue
	manager *Manager
	id      string
}

func (q *queue) Disable(reason string) { q.manager.Disable(q.id, reason) }

// Disable is called when the dispatcher gives up on a subscription's endpoint.
func (m *Manager) Disable(id, reason string) {
	// This fails only if the subscription is gone, or if the database has failed, which stops hookd.
	_, _ = m.update(id, func(s *subscription.Subscription) error {
		if s.State != wire.Unconfirmed {
			s.State, s.StateReason = wire.Disabled, reason
		}
		return nil
	})
}

func (m *Manager) queue(id string) (*state.Queue, error) {
	if s := m.opts.Registry.ByID(id); s != nil {
		if q := m.opts.DB.Queue(s.Number); q != nil {
			return q, nil
		}
	}
	return nil, subscription.ErrNotFound
}

// Retry sends what is queued now, whatever the waits and the breaker say.
func (m *Manager) Retry(id string) { m.opts.Dispatcher.Retry(id) }

// Ping sends a signed request with no events, or a test message in the subscription's format.
func (m *Manager) Ping(ctx context.Context, id string) wire.Attempt {
	return state.WireAttempt(m.opts.Dispatcher.Ping(ctx, id))
}

// Replay sends again the kept events that were queued at or after a time.
func (m *Manager) Replay(id string, since time.Time) (requeued wire.Requeued, err error) {
	q, err := m.queue(id)
	if err == nil {
		m.opts.Dispatcher.Rewind(id, func() { requeued.Queued, err = q.Replay(since) })
	}
	return requeued, err
}

// Purge drops all that waits to be sent, and leaves a gap in its place. A request that is in flight is not retried.
// It may still arrive, though the gap counts its events.
func (m *Manager) Purge(s *subscription.Subscription) (purged wire.Purged, err error) {
	q, err := m.queue(s.ID)
	if err != nil {
		return purged, err
	}
	// Held events go first, because they are on their way into the queue.
	held, err := m.opts.Engine.PurgeHeld(s.Number)
	if err == nil {
		m.opts.Dispatcher.Rewind(s.ID, func() { purged.Dropped, err = q.Purge() })
	}
	purged.Dropped += held
	m.opts.Log.Info("backlog purged", "subscription", s.ID, "dropped", purged.Dropped)
	return purged, err
}

// Redrive puts the dead letters back at the end of the queue.
func (m *Manager) Redrive(id string) (requeued wire.Requeued, err error) {
	q, err := m.queue(id)
	if err == nil {
		requeued.Queued, err = q.Redrive()
	}
	return requeued, err
}
