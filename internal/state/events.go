package state

import (
	"encoding/json"
	"slices"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/store"
)

// maxSearched bounds the events that are read to find some by id: once near their attempts, and once at the queue's end.
const maxSearched = 10_000

// A Listing reads a queue's kept events for people, each with its status.
type Listing struct {
	queue    *store.Queue
	finished []uint64 // These positions are done with, though older ones are not.
	only     []uint64 // These are the positions to list, ascending. If it is nil, all are.
}

// Listing lists the events that have one of the ids or, if that is nil, all.
func (q *Queue) Listing(ids []string) *Listing {
	l := &Listing{queue: q.queue, finished: deliver.FinishedEarly(q.Saved())}
	if ids != nil {
		l.only = q.find(ids)
	}
	return l
}

// find needs no index by id. An event in a recent attempt is found by that attempt's place, however long the queue is.
func (q *Queue) find(ids []string) []uint64 {
	positions, missing := []uint64{}, map[string]bool{}
	for _, id := range ids {
		missing[id] = true
	}
	isMissing, room := func(id string) bool { return missing[id] }, maxSearched
	search := func(before uint64, among []string) {
		if !slices.ContainsFunc(among, isMissing) {
			return
		}
		q.queue.Kept(before, func(m store.Message) bool {
			room--
			id := event.IDOf(m.Body)
			if !missing[id] {
				return room > 0
			}
			delete(missing, id)
			positions = append(positions, m.Position)
			return room > 0 && slices.ContainsFunc(among, isMissing)
		})
	}
	var attempts []storedAttempt
	q.queue.Attempts(0, func(_ uint64, stored []byte) bool {
		if a := decodeAttempt(stored); slices.ContainsFunc(a.EventIDs, isMissing) {
			attempts = append(attempts, a)
		}
		return true
	})
	for _, a := range attempts {
		search(a.End, a.EventIDs)
	}
	room = maxSearched
	search(0, ids)
	slices.Sort(positions)
	return positions
}

// Events returns a page, newest first. The first page starts at 0.
func (l *Listing) Events(start uint64, limit int) Page[json.RawMessage] {
	page := newPage[json.RawMessage](limit)
	var positions []uint64
	more := true
	add := func(m store.Message) bool {
		more = page.add(m.Position, func() json.RawMessage {
			positions = append(positions, m.Position)
			return slices.Clone(m.Body)
		})
		return more
	}
	if l.only == nil {
		l.queue.Kept(start, add)
	}
	for _, position := range slices.Backward(l.only) {
		if more && (start == 0 || position < start) {
			l.queue.Kept(position+1, func(m store.Message) bool {
				if m.Position == position {
					add(m)
				}
				return false
			})
		}
	}
	for i, body := range page.Items {
		page.Items[i] = append(body[:len(body)-len("}")], `,"status":"`+l.status(positions[i])+`"}`...)
	}
	return page
}

func (l *Listing) status(position uint64) string {
	switch acknowledged, dead := l.queue.Outcome(position); {
	case dead:
		return wire.EventDead
	case acknowledged || slices.Contains(l.finished, position):
		return wire.EventDelivered
	}
	return wire.EventQueued
}
