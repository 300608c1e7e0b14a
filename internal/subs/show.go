package subs

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/store"
)

// maxPageBytes ends a page early when its events are large.
const maxPageBytes = 4 << 20

// Show describes a subscription, with its stats and without its secrets.
func (r *Registry) Show(s *Subscription) wire.Subscription {
	queue, sending := s.queue.Stats(), r.opts.Dispatcher.Stats(s.ID)
	shown := wire.Subscription{
		ID: s.ID, Name: s.Name, Owner: s.Owner, URL: s.URL, Filters: s.Filters, Batch: s.Batch, Backfill: s.Backfill,
		State: s.State, StateReason: s.StateReason, CreatedAt: s.CreatedAt, Headers: map[string]string{},
		Stats: wire.Stats{
			Queued: queue.Queued, Delivered: queue.Delivered, Dead: queue.Dead,
			OldestQueued: queue.OldestQueued, LastMatch: queue.LastQueued, WhereErrors: s.set.WhereErrors(),
			LastSuccess: shownTime(sending.LastSuccess), LastError: sending.LastError, LastErrorAt: shownTime(sending.LastErrorAt),
			Breaker: sending.Breaker, NextAttempt: shownTime(sending.NextAttempt),
		},
	}
	for name := range s.Headers {
		shown.Headers[name] = wire.Hidden
	}
	for _, f := range r.followers {
		if f.Describe != nil {
			f.Describe(s, &shown.Stats)
		}
	}
	return shown
}

func shownTime(t time.Time) time.Time { return t.UTC().Truncate(time.Millisecond) }

// A page decides where a list ends, and gives a cursor only if something follows.
type page struct {
	queue        *store.Queue
	start, last  uint64
	items, bytes int // still allowed
	cursor       string
}

func (r *Registry) openPage(id, cursor string, limit int) (*page, error) {
	s, err := r.get(id)
	if err != nil {
		return nil, err
	}
	start, err := parseCursor(cursor)
	return &page{queue: s.queue, start: start, items: limit, bytes: maxPageBytes}, err
}

func (p *page) takes(position uint64, size int) bool {
	if p.items <= 0 || p.bytes <= 0 {
		p.cursor = formatCursor(p.last)
		return false
	}
	p.last, p.items, p.bytes = position, p.items-1, p.bytes-size
	return true
}

// Events lists a subscription's kept events, delivered or not.
func (r *Registry) Events(id, cursor string, limit int) (wire.EventList, error) {
	p, err := r.openPage(id, cursor, limit)
	if err != nil {
		return wire.EventList{}, err
	}
	events := []json.RawMessage{}
	p.queue.Kept(p.start, func(m store.Message) bool {
		if p.takes(m.Position, len(m.Body)) {
			events = append(events, bytes.Clone(m.Body))
		}
		return p.cursor == ""
	})
	return wire.EventList{Events: events, Cursor: p.cursor}, nil
}

// Attempts lists a subscription's recent requests.
func (r *Registry) Attempts(id, cursor string, limit int) (wire.AttemptList, error) {
	p, err := r.openPage(id, cursor, limit)
	if err != nil {
		return wire.AttemptList{}, err
	}
	attempts := []wire.Attempt{}
	p.queue.Attempts(p.start, func(number uint64, attempt []byte) bool {
		if p.takes(number, len(attempt)) {
			attempts = append(attempts, decodeAttempt(attempt))
		}
		return p.cursor == ""
	})
	return wire.AttemptList{Attempts: attempts, Cursor: p.cursor}, nil
}

// DeadLetters lists the events that a subscription's endpoint would not take.
func (r *Registry) DeadLetters(id, cursor string, limit int) (wire.DeadLetterList, error) {
	p, err := r.openPage(id, cursor, limit)
	if err != nil {
		return wire.DeadLetterList{}, err
	}
	letters := []wire.DeadLetter{}
	p.queue.DeadLetters(p.start, func(m store.Message, attempt []byte) bool {
		if p.takes(m.Position, len(m.Body)) {
			letters = append(letters, wire.DeadLetter{Event: bytes.Clone(m.Body), Attempt: decodeAttempt(attempt)})
		}
		return p.cursor == ""
	})
	return wire.DeadLetterList{DeadLetters: letters, Cursor: p.cursor}, nil
}
