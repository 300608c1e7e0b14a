package store

import (
	"time"
)

// A Queue is one subscription's messages, at consecutive positions that count from 1. Delivered messages are
// kept for replay. Its methods never wait for a commit; what they change is committed within a second or so.
// If one of them cannot read the file, it finds nothing, the store stops, and [Store.Maintain] returns the cause.
type Queue struct {
	s  *Store
	id uint64

	// Guarded by s.mu.
	queueState
	durable uint64   // tail, as of the last commit
	trims   uint64   // how often undelivered messages have been replaced by a gap since Open
	acked   uint64   // the highest position given to Ack since Open or Rewind
	headGap *headGap // nil if there is none, or it was made before Open
	indexed indexed
	dirty   bool // it is in s.dirty
	changed bool // it has messages for which OnQueued has not been called
	noNote  bool // it is known to have none, which saves a read for each queue at a start
}

// queueState is the part of a queue that is saved.
type queueState struct {
	head, next, tail   uint64 // positions from head up to next are delivered, and from next up to tail undelivered
	headAt, tailAt     uint64 // when the first and the last message were queued, in Unix ms
	bytes              uint64 // the size of all messages ever queued
	delivered          uint64 // the sum of what Ack has been told
	deadHead, deadTail uint64 // the dead letters are those after deadHead, up to and including deadTail
	attempts           uint64 // how many were ever logged
	flags              uint64
	marks              [markKinds]uint64 // how many were ever made
	waitingSince       uint64            // Store.uptime at the last Ack, or when the queue last stopped being empty if that is later
	failing            uint64            // 1 if a request has failed since then
	gaps               uint64            // how often a gap was added, or made to stand for more
	deliveredAt        uint64            // when Ack was last told of a delivery, in Unix ms
}

const (
	flagRemoved  = 1 << iota // the queue is being emptied, and will then be deleted
	flagMarkLost             // shifted left by a MarkKind: the queue has lost a mark of that kind
)

func (st *queueState) fields() []*uint64 {
	return []*uint64{
		&st.head, &st.next, &st.tail, &st.headAt, &st.tailAt, &st.bytes, &st.delivered,
		&st.deadHead, &st.deadTail, &st.attempts, &st.flags, &st.marks[0], &st.marks[1], &st.marks[2],
		&st.waitingSince, &st.failing, &st.gaps, &st.deliveredAt,
	}
}

func (q *Queue) setDirtyLocked() {
	q.s.index.update(q)
	if !q.dirty {
		q.dirty = true
		q.s.dirty = append(q.s.dirty, q)
	}
}

func (q *Queue) saveLocked() {
	q.dirty = false
	if q.s.queues[q.id] != q {
		return
	}
	b := make([]byte, 0, 64)
	for _, field := range q.fields() {
		b = appendNumbers(b, *field)
	}
	q.s.stageLocked(queueTable, NumberKey(q.id), b)
}

// change applies fn to the state of a queue that has not been removed.
func (q *Queue) change(fn func()) {
	q.s.mu.Lock()
	defer q.s.mu.Unlock()
	if q.flags&flagRemoved == 0 {
		fn()
		q.setDirtyLocked()
	}
}

// A snapshot is a queue's state at one moment.
type snapshot struct {
	queueState
	durable, trims uint64
}

func (q *Queue) snapshot() snapshot {
	q.s.mu.Lock()
	defer q.s.mu.Unlock()
	return snapshot{q.queueState, q.durable, q.trims}
}

// trimmedSince reports whether the message at a position may have been dropped or replaced since st was taken.
// Trimming changes the queue's state before it deletes anything, so a message that is absent otherwise is damaged.
func (q *Queue) trimmedSince(st snapshot, position uint64) bool {
	now := q.snapshot()
	return position < now.head || position <= now.next && now.trims != st.trims
}

func (tx *Tx) loadQueues() {
	s := tx.s
	load := func(key string, value []byte) {
		q := &Queue{s: s, id: KeyNumber(key)}
		_, staged := s.journal.active[slot{noteTable, key}]
		q.noNote = !staged
		delete(s.queues, q.id)
		if value != nil {
			readNumbers(value[stampSize:], q.fields()...)
			q.durable, s.queues[q.id] = q.tail, q
		}
	}
	tx.Scan(queueTable, "", "", func(key string, value []byte) bool { load(key, value); return true })
	for at, value := range s.journal.active {
		if at.table == queueTable {
			load(at.key, value)
		}
	}
	tx.Scan(noteTable, "", "", func(key string, _ []byte) bool { s.mayHaveNoteLocked(key); return true })
	for _, q := range s.queues {
		s.index.update(q)
	}
}

// NewQueue makes an empty queue. Its id is never used again.
func (tx *Tx) NewQueue() *Queue {
	q := &Queue{s: tx.s, id: tx.Sequence(queueTable), queueState: queueState{head: 1, next: 1, tail: 1}, durable: 1}
	q.change(func() { tx.s.queues[q.id] = q })
	return q
}

// RemoveQueue deletes a queue. Maintain frees the room that it took a little later.
func (tx *Tx) RemoveQueue(q *Queue) {
	q.change(func() { q.flags, q.next = q.flags|flagRemoved, q.tail })
}

// Queue returns nil if there is none with that id.
func (s *Store) Queue(id uint64) *Queue {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.liveQueueLocked(id)
}

func (s *Store) liveQueueLocked(id uint64) *Queue {
	if q := s.queues[id]; q != nil && q.flags&flagRemoved == 0 {
		return q
	}
	return nil
}

// Watch names the function to call, with no lock held, after each commit that gives a queue more to deliver.
//
// Deprecated: Set [Options.OnQueued].
func (s *Store) Watch(fn func(queue uint64)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.onQueued = fn
}

func (s *Store) notify(grown []*Queue) {
	s.mu.Lock()
	onQueued := s.onQueued
	s.mu.Unlock()
	for _, q := range grown {
		if onQueued != nil {
			onQueued(q.id)
		}
	}
}

// ID is the number that Store.Queue finds it by.
func (q *Queue) ID() uint64 { return q.id }

// Peek visits the undelivered messages from a position on, until visit returns false.
// A damaged message is visited as a gap.
func (q *Queue) Peek(from uint64, visit func(Message) bool) {
	q.peek(from, func(m Message, _ gap) bool { return visit(m) })
}

func (q *Queue) peek(from uint64, visit func(Message, gap) bool) {
	// If the first message is trimmed meanwhile, start again from the gap, or else the queue would look empty.
	for again := true; again; {
		st := q.snapshot()
		first := max(from, st.next)
		if first >= st.durable {
			return
		}
		again = false
		q.s.view(func(tx *Tx) {
			for position := first; position < st.durable; position++ {
				m, g, ok := tx.message(q, st, position)
				if ok && m.Position == 0 { // It is skipped.
					if position == first {
						first++
					}
				} else if !ok || !visit(m, g) {
					again = !ok && position == first && tx.err == nil
					return
				}
			}
		})
	}
}

// Kept visits the messages before a position, delivered or not, newest first. Position 0 is the end.
func (q *Queue) Kept(before uint64, visit func(Message) bool) {
	st := q.snapshot()
	if before == 0 || before > st.durable {
		before = st.durable
	}
	q.s.view(func(tx *Tx) {
		for position := before - 1; position >= st.head; position-- {
			if m, _, ok := tx.message(q, st, position); !ok || m.Position != 0 && !visit(m) {
				return
			}
		}
	})
}

// Ack finishes with every message up to a position, and adds to the count of those delivered.
// If a gap has replaced some of them since they were read, it no longer counts them.
func (q *Queue) Ack(through uint64, delivered int) {
	q.change(func() {
		q.acked = max(q.acked, min(through, q.durable-1))
		q.next = max(q.next, q.acked+1)
		if q.delivered += uint64(delivered); delivered > 0 {
			q.deliveredAt = uint64(time.Now().UnixMilli())
		}
		q.recountHeadGapLocked()
		q.restartWaitLocked()
	})
}

// SetNote keeps a few bytes for the queue's reader.
func (q *Queue) SetNote(note []byte) {
	q.change(func() { q.s.stageLocked(noteTable, NumberKey(q.id), note) })
}

// Note returns what SetNote kept.
func (q *Queue) Note() (note []byte) {
	q.s.mu.Lock()
	none := q.noNote
	q.s.mu.Unlock()
	if !none {
		q.s.view(func(tx *Tx) { note = append(note, tx.Get(noteTable, NumberKey(q.id))...) })
	}
	return note
}

func (s *Store) mayHaveNoteLocked(key string) {
	if q := s.queues[KeyNumber(key)]; q != nil {
		q.noNote = false
	}
}
