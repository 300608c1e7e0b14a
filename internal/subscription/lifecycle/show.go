package lifecycle

import (
	"cmp"
	"strconv"
	"time"

	"github.com/hookd/hookd/internal/render"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/wire"
)

// Describe returns a subscription's settings and state, without its secrets.
func Describe(s *subscription.Subscription) wire.Subscription {
	shown := wire.Subscription{
		ID: s.ID, Name: s.Name, Owner: s.Owner, URL: s.URL, Filters: s.Filters, Batch: s.Batch, Backfill: s.Backfill,
		Include: s.Include, Format: cmp.Or(s.Format, string(render.Events)), Body: s.Body, Delivery: s.Delivery, AlertURL: s.AlertURL,
		State: s.State, StateReason: s.StateReason, CreatedAt: s.CreatedAt, Headers: map[string]string{},
	}
	shown.Delivery.Concurrency, shown.Delivery.TimeoutMs = cmp.Or(s.Delivery.Concurrency, 1), cmp.Or(s.Delivery.TimeoutMs, int(subscription.DefaultTimeout.Milliseconds()))
	for name := range s.Headers {
		shown.Headers[name] = wire.Hidden
	}
	return shown
}

// Show is Describe, with all that changes by itself.
func (m *Manager) Show(s *subscription.Subscription) (wire.Subscription, error) {
	shown, queue, sending := Describe(s), m.opts.DB.QueueStats(s.Number), m.opts.Dispatcher.Stats(s.ID)
	shown.Stats = wire.Stats{
		Queued: queue.Queued, Delivered: queue.Delivered, Dead: queue.Dead,
		OldestQueued: queue.OldestQueued, LastMatch: queue.LastQueued, WhereErrors: s.Compiled.WhereErrors(),
		LastSuccess: wire.Time(cmp.Or(sending.LastSuccess, queue.LastDelivered)), LastError: sending.LastError, LastErrorAt: wire.Time(sending.LastErrorAt),
		Breaker: sending.Breaker, NextAttempt: wire.Time(sending.NextAttempt),
	}
	if time.Now().Before(s.OldSecretUntil) {
		shown.OldSecretUntil = wire.Time(s.OldSecretUntil)
	}
	if s.ReadsRepos() {
		shown.Stats.Upstreams = append(shown.Stats.Upstreams, m.opts.Repos.Status())
	}
	shown.Stats.Upstreams = append(shown.Stats.Upstreams, m.opts.Labelers.StatusFor(s)...)
	for _, id := range s.SetIDs() {
		if set := m.opts.Registry.Sets.ByID(id); set != nil {
			shown.Stats.Sets = append(shown.Stats.Sets, set.Stats())
		}
	}
	lag, err := m.opts.Engine.DeferredLag(s)
	for i, u := range shown.Stats.Upstreams {
		shown.Stats.Upstreams[i].LagMs = max(u.LagMs, lag.Milliseconds())
	}
	if s.Backfill != nil && err == nil {
		shown.Stats.Backfill, err = m.opts.Engine.BackfillProgress(s)
	}
	return shown, err
}

// Events returns a function that reads pages of a subscription's kept events: those with one of the ids or, if that is nil, all.
func (m *Manager) Events(id string, ids []string) (func(cursor string, limit int) (wire.EventList, error), error) {
	q, err := m.queue(id)
	if err != nil {
		return nil, err
	}
	listing := q.Listing(ids)
	return func(cursor string, limit int) (wire.EventList, error) {
		start, err := parseCursor(cursor)
		if err != nil {
			return wire.EventList{}, err
		}
		page := listing.Events(start, limit)
		return wire.EventList{Events: page.Items, Cursor: formatCursor(page.Next)}, nil
	}, nil
}

// Attempts lists a subscription's recent requests.
func (m *Manager) Attempts(id, cursor string, limit int) (wire.AttemptList, error) {
	items, next, err := readPage(m, id, cursor, limit, (*state.Queue).Attempts)
	return wire.AttemptList{Attempts: items, Cursor: next}, err
}

// DeadLetters lists the events that a subscription's endpoint would not take.
func (m *Manager) DeadLetters(id, cursor string, limit int) (wire.DeadLetterList, error) {
	items, next, err := readPage(m, id, cursor, limit, (*state.Queue).DeadLetters)
	return wire.DeadLetterList{DeadLetters: items, Cursor: next}, err
}

func readPage[T any](m *Manager, id, cursor string, limit int, list func(*state.Queue, uint64, int) state.Page[T]) (items []T, next string, err error) {
	q, err := m.queue(id)
	if err != nil {
		return nil, "", err
	}
	start, err := parseCursor(cursor)
	if err != nil {
		return nil, "", err
	}
	page := list(q, start, limit)
	return page.Items, formatCursor(page.Next), nil
}

// formatCursor returns "" for 0, which means that nothing follows.
func formatCursor(n uint64) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatUint(n, 10)
}

func parseCursor(cursor string) (uint64, error) {
	n, err := strconv.ParseUint(cmp.Or(cursor, "0"), 10, 63)
	if err != nil {
		return 0, ErrBadCursor
	}
	return n, nil
}
