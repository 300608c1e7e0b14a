package state

import (
	"time"

	"github.com/zeebo/xxh3"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/store"
)

// Enqueue stores an event's JSON once, and adds it to the queue of each of the subscriptions.
// For a delete, matched is what the record had matched.
func (c *Change) Enqueue(e *event.Event, matched []string, subscriptions ...uint64) {
	about := e.Kind + string(e.DID)
	switch e.Kind {
	case event.KindCommit:
		about = e.URI()
	case event.KindLabel:
		about = e.Label.Src + e.Label.URI + e.Label.Val
	}
	// The hashes tell the dispatcher which events may overtake which. Short ones keep queue entries small, and a
	// collision only makes it keep two events in order without need.
	const hashBits = 28
	c.json = e.AppendJSON(c.json[:0], matched)
	m := store.Message{Account: xxh3.Hash(e.DID) >> (64 - hashBits), Record: xxh3.HashString(about) >> (64 - hashBits), Body: c.json}
	if e.Gap != nil {
		c.tx.AppendGap(m, e.Gap.Dropped, e.Gap.From, subscriptions...)
	} else {
		c.tx.Append(m, subscriptions...)
	}
}

// A Queue is one subscription's events, with its attempts and its dead letters.
// It has all the methods of [deliver.Queue] but Disable.
type Queue struct {
	db    *DB
	queue *store.Queue
}

// Queue returns nil if the subscription has been deleted.
func (db *DB) Queue(subscription uint64) *Queue {
	if q := db.store.Queue(subscription); q != nil {
		return &Queue{db, q}
	}
	return nil
}

// QueueStats counts a subscription's events. All is zero for one that has been deleted.
func (db *DB) QueueStats(subscription uint64) store.QueueStats {
	if q := db.store.Queue(subscription); q != nil {
		return q.Stats()
	}
	return store.QueueStats{}
}

// Backlog is a part of QueueStats that is quick enough to ask of every subscription.
func (db *DB) Backlog(subscription uint64) (queued uint64, lastQueued time.Time) {
	if q := db.store.Queue(subscription); q != nil {
		return q.Backlog()
	}
	return 0, time.Time{}
}

// Peek visits the undelivered events from a position on.
func (q *Queue) Peek(from uint64, visit func(deliver.Message) bool) {
	q.queue.Peek(from, func(m store.Message) bool { return visit(deliver.Message(m)) })
}

// Ack finishes with every event up to a position.
func (q *Queue) Ack(through uint64, delivered int) { q.queue.Ack(through, delivered) }

// Bury copies an event to the dead letters.
func (q *Queue) Bury(position uint64, last deliver.Attempt) {
	q.queue.AddDeadLetter(position, encodeAttempt(last))
}

// Log records a request.
func (q *Queue) Log(a deliver.Attempt) {
	q.queue.LogAttempt(encodeAttempt(a))
	if !a.OK {
		q.queue.SetFailing()
	}
}

// Save keeps the dispatcher's own state for the queue.
func (q *Queue) Save(state []byte) { q.queue.SetNote(state) }

// Saved returns what Save kept.
func (q *Queue) Saved() []byte { return q.queue.Note() }

// Replay makes the kept events that were queued at or after a time undelivered again, and returns their number.
// Those that were dead letters no longer are.
func (q *Queue) Replay(since time.Time) (count uint64, err error) { return q.queue.Replay(since) }

// Purge replaces the undelivered events by a gap, and returns their number.
func (q *Queue) Purge() (count uint64, err error) { return q.queue.Purge() }

// Redrive moves the dead letters to the end of the queue, and returns their number.
func (q *Queue) Redrive() (count uint64, err error) {
	// The number is fixed first, because some may become dead letters again meanwhile.
	for dead, moved := q.queue.Stats().Dead, uint64(1); err == nil && moved > 0 && count < dead; count += moved {
		err = q.db.store.Update(func(tx *store.Tx) { moved = tx.Redrive(q.queue, dead-count) })
	}
	return count, err
}
