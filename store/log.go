package store

import (
	"maps"
	"slices"
	"time"
)

// A Message is an event in a queue.
type Message struct {
	Position        uint64
	At              time.Time // when it was queued
	Account, Record uint64    // the writer's tags for what it is about
	Body            []byte
}

// An entry is a queue's reference to the log, or a gap when dropped is not zero.
type entry struct {
	event           uint64
	at              uint64 // Unix ms
	offset          uint64 // the queue's bytes before it
	account, record uint64
	dropped, from   uint64
}

func (e *entry) encode() []byte {
	b := appendNumbers(make([]byte, 0, 48), e.event, e.at, e.offset, e.account, e.record)
	if e.dropped != 0 {
		b = appendNumbers(b, e.dropped, e.from)
	}
	return b
}

func (tx *Tx) entry(q *Queue, position uint64) (e entry, ok bool) {
	b := tx.Get(entryTable, NumberKey(q.id, position))
	readNumbers(b, &e.event, &e.at, &e.offset, &e.account, &e.record, &e.dropped, &e.from)
	return e, b != nil
}

func (tx *Tx) message(q *Queue, position uint64) (Message, bool) {
	e, ok := tx.entry(q, position)
	m := Message{Position: position, At: time.UnixMilli(int64(e.at)), Account: e.account, Record: e.record}
	if e.dropped != 0 {
		m.Body = tx.s.opts.Gap(e.dropped, time.UnixMilli(int64(e.from)), m.At)
	} else if ok {
		var references uint64
		m.Body = readNumbers(tx.read(eventTable, NumberKey(e.event)), &references)
	}
	return m, m.Body != nil
}

// Append stores a message once and adds it to each of the queues that still exists. Its Position and At are ignored.
func (tx *Tx) Append(m Message, queues ...uint64) {
	s, e := tx.s, entry{event: tx.Sequence(eventTable), account: m.Account, record: m.Record}
	var references uint64
	s.mu.Lock()
	for _, id := range queues {
		q := s.liveQueueLocked(id)
		if q == nil {
			continue
		}
		// Times never go back within a queue, whatever the clock does: Rewind and expiry rely on it.
		e.at, e.offset = max(uint64(tx.now.UnixMilli()), q.tailAt), q.bytes
		s.stageLocked(entryTable, NumberKey(id, q.tail), e.encode())
		if q.head == q.tail {
			q.headAt = e.at
		}
		q.tail, q.tailAt, q.bytes, q.changed = q.tail+1, e.at, q.bytes+uint64(len(m.Body)), true
		q.setDirtyLocked()
		references++
	}
	s.mu.Unlock()
	if references > 0 {
		value := append(appendNumbers(make([]byte, 0, 3+len(m.Body)), references), m.Body...)
		tx.insert(eventTable, NumberKey(e.event), value)
	}
}

// release gives up an entry's reference to the log, and returns the work that it takes in units of a small event.
func (tx *Tx) release(e entry) (work int) {
	if e.dropped != 0 {
		return 1
	}
	if tx.released == nil {
		tx.released = map[uint64]uint64{}
	}
	tx.released[e.event]++
	return 1 + wholeSize(tx.stored(eventTable, NumberKey(e.event)))/1024
}

// applyReleases deletes the events that no queue refers to any more. An event starts with its first count,
// and later counts go in a table of their own so that the event is never written twice.
func (tx *Tx) applyReleases() {
	for _, event := range slices.Sorted(maps.Keys(tx.released)) {
		key := NumberKey(event)
		count := tx.read(refTable, key)
		shared := count != nil
		if !shared {
			count = tx.stored(eventTable, key)
		}
		var references uint64
		if readNumbers(count, &references); references > tx.released[event] {
			tx.write(refTable, key, appendNumbers(nil, references-tx.released[event]))
			continue
		}
		tx.erase(eventTable, key)
		if shared {
			tx.write(refTable, key, nil)
		}
	}
}
