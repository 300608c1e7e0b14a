package store

import (
	"cmp"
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

// An entry is a queue's reference to the log, or a gap if event is zero. It is both for a gap that the caller wrote.
type entry struct {
	event           uint64
	at              uint64 // when it was queued, in Unix ms
	offset          uint64 // the queue's bytes before it
	account, record uint64
	gap
	fate uint64
}

// These are the fates of an entry. The numbers are part of the file's format.
const (
	fateOrdinary = iota
	fateDead     // it became a dead letter
	fateSkipped  // it was redriven or purged, so readers pass over it; a later entry stands for it
)

func (e *entry) encode() []byte {
	b := appendNumbers(make([]byte, 0, 48), e.event, e.at, e.offset, e.account, e.record)
	if e.dropped != 0 || e.fate != fateOrdinary {
		b = appendNumbers(b, e.dropped, e.from, e.to, e.cause, e.fate)
	}
	return b
}

// entry reports false if the entry is damaged or absent.
func (tx *Tx) entry(q *Queue, position uint64) (e entry, ok bool) {
	b := tx.Get(entryTable, NumberKey(q.id, position))
	readNumbers(b, &e.event, &e.at, &e.offset, &e.account, &e.record, &e.dropped, &e.from, &e.to, &e.cause, &e.fate)
	if e.dropped != 0 {
		e.to = cmp.Or(e.to, e.at) // Format 1 did not store it.
	}
	return e, b != nil
}

// changeFate reports false, and does nothing, unless the position is still kept and has the fate from.
func (tx *Tx) changeFate(q *Queue, position, from, to uint64) (changed bool) {
	st := q.snapshot()
	if position < st.head {
		return false
	}
	e, ok := tx.entry(q, position)
	if !ok || e.fate != from {
		return false
	}
	e.fate = to
	q.change(func() {
		if changed = position >= q.head && q.trims == st.trims; changed {
			q.s.stageLocked(entryTable, NumberKey(q.id, position), e.encode())
		}
	})
	return changed
}

// firstReadable returns the first entry from a position on that is neither damaged nor absent. If there is
// none, it returns one with the time and offset of the queue's end.
func (tx *Tx) firstReadable(q *Queue, st snapshot, position uint64) entry {
	for ; position < st.tail && tx.err == nil; position++ {
		if e, ok := tx.entry(q, position); ok {
			return e
		}
	}
	return entry{at: st.tailAt, offset: st.bytes}
}

// entryOrGap returns the entry at a position that has not been trimmed. For a damaged one it returns a gap
// that spans the times of its neighbours.
func (tx *Tx) entryOrGap(q *Queue, st snapshot, position uint64) entry {
	if e, ok := tx.entry(q, position); ok {
		return e
	}
	tx.reportDamage(entryTable, NumberKey(q.id, position))
	before, _ := tx.entry(q, position-1)
	after := tx.firstReadable(q, st, position+1)
	from := max(before.at, st.headAt)
	return entry{at: from, offset: after.offset, gap: gap{dropped: 1, from: from, to: after.at, cause: causeDamaged}}
}

// message returns the message at a position, and the gap that it is, if it is one. It reports false if the
// transaction has failed, or the position has been trimmed since st was taken. A skipped position gives the zero Message.
func (tx *Tx) message(q *Queue, st snapshot, position uint64) (m Message, g gap, ok bool) {
	e, found := tx.entry(q, position)
	if e.fate == fateSkipped {
		return m, g, true
	}
	if found && e.event != 0 {
		if body := tx.eventBody(e.event); body != nil {
			return e.message(position, body), e.gap, true
		}
	}
	// A gap that has appeared since st was taken also counts messages that the caller has already been shown.
	if q.trimmedSince(st, position) {
		return m, g, false
	}
	if !found {
		e = tx.entryOrGap(q, st, position)
	} else if e.event != 0 {
		tx.reportDamage(eventTable, NumberKey(e.event))
		e.gap = e.orMessage(e.at)
		e.cause = causeDamaged
	}
	return e.message(position, tx.s.gapBody(e.gap)), e.gap, tx.err == nil
}

func (e *entry) message(position uint64, body []byte) Message {
	return Message{Position: position, At: time.UnixMilli(int64(e.at)), Account: e.account, Record: e.record, Body: body}
}

// Append stores a message once and adds it to each of the queues that still exists. Its Position and At are ignored.
func (tx *Tx) Append(m Message, queues ...uint64) { tx.append(m, gap{}, queues...) }

// AppendGap is Append for a message that tells of others, which the caller has lost since a time. If it is dropped
// in its turn, the gap that replaces it counts them and covers that time. Either may be zero if it is unknown.
func (tx *Tx) AppendGap(m Message, dropped uint64, since time.Time, queues ...uint64) {
	from := max(cmp.Or(since, tx.now).UnixMilli(), 0)
	tx.append(m, gap{dropped: max(dropped, 1), from: uint64(from), to: uint64(tx.now.UnixMilli()), cause: causeCaller}, queues...)
}

func (tx *Tx) append(m Message, g gap, queues ...uint64) {
	s, e := tx.s, entry{event: tx.Sequence(eventTable), account: m.Account, record: m.Record, gap: g}
	var references uint64
	s.mu.Lock()
	for _, id := range queues {
		q := s.liveQueueLocked(id)
		if q == nil {
			continue
		}
		q.appendLocked(e, tx.now, len(m.Body))
		references++
	}
	s.mu.Unlock()
	if references > 0 {
		value := append(appendNumbers(make([]byte, 0, 3+len(m.Body)+checksumSize), references), m.Body...)
		tx.insert(eventTable, NumberKey(e.event), value)
		s.recent.add(e.event, slices.Clip(value[len(value)-len(m.Body):]))
	}
}

// appendOwnGap adds a gap of the store's making to the end of a queue.
func (tx *Tx) appendOwnGap(q *Queue, g gap) {
	q.change(func() { q.appendLocked(entry{gap: g}, tx.now, 0) })
}

func (q *Queue) appendLocked(e entry, now time.Time, size int) {
	// Times never go back within a queue, whatever the clock does, because Rewind and expiry rely on their order.
	e.at, e.offset = max(uint64(now.UnixMilli()), q.tailAt), q.bytes
	q.s.stageLocked(entryTable, NumberKey(q.id, q.tail), e.encode())
	if e.dropped > 0 {
		q.gaps++
	}
	if q.head == q.tail {
		q.headAt = e.at
	}
	if q.next == q.tail {
		q.restartWaitLocked()
	}
	q.tail, q.tailAt, q.bytes, q.changed = q.tail+1, e.at, q.bytes+uint64(size), true
	q.setDirtyLocked()
}

// release gives up an entry's reference to the log, and returns the work that it takes in units of a small event.
func (tx *Tx) release(e entry) (work int) {
	if e.event == 0 {
		return 1
	}
	if tx.released == nil {
		tx.released = map[uint64]uint64{}
	}
	tx.released[e.event]++
	stored, _ := tx.stored(eventTable, NumberKey(e.event))
	return 1 + wholeSize(stored)/1024
}

// applyReleases deletes the events that no queue refers to any more. An event starts with its first count,
// and later counts go in a table of their own so that the event is never written twice.
func (tx *Tx) applyReleases() {
	for _, event := range slices.Sorted(maps.Keys(tx.released)) {
		key := NumberKey(event)
		// If the later count is damaged the first is used. It is too high, which wastes room but loses nothing.
		count, damaged := tx.read(refTable, key)
		shared := count != nil || damaged
		if count == nil {
			count, _ = tx.stored(eventTable, key)
		}
		var references uint64
		readNumbers(count, &references)
		if references > tx.released[event] {
			tx.write(refTable, key, appendNumbers(nil, references-tx.released[event]))
			continue
		}
		tx.erase(eventTable, key)
		if shared {
			tx.erase(refTable, key)
		}
	}
}
