package store

import (
	"slices"
	"time"
)

// Bury is the old name of AddDeadLetter.
//
// Deprecated: Use [Queue.AddDeadLetter].
func (q *Queue) Bury(position uint64, attempt []byte) { q.AddDeadLetter(position, attempt) }

// A deadLetter is a message that the receiver refused, with the attempt at which it did.
type deadLetter struct {
	Message
	attempt []byte
	gap     gap    // what the message stands for, if it is a gap
	origin  uint64 // the message's position in the queue; 0 if an earlier release made the letter
}

// hasDetails is added to the size of the attempt when a letter's time and gap follow. Format 1 stored neither.
const hasDetails = 1 << 32

// causeBits is the part of a number that a gap's cause takes. The rest of it is the letter's origin.
const causeBits = 4

func (l *deadLetter) encode() []byte {
	b := appendNumbers(nil, l.Account, l.Record, hasDetails+uint64(len(l.attempt)))
	b = appendNumbers(b, uint64(l.At.UnixMilli()), l.gap.dropped, l.gap.from, l.gap.to, l.origin<<causeBits|l.gap.cause)
	return slices.Concat(b, l.attempt, l.Body)
}

// deadLetter returns a gap in the place of a damaged letter. It reports false if the transaction has failed,
// or the letter has been redriven, replayed or dropped meanwhile.
func (tx *Tx) deadLetter(q *Queue, position uint64) (l deadLetter, ok bool) {
	key := NumberKey(q.id, position)
	value := tx.getStamped(deadTable, key)
	l.Position = position
	if value == nil {
		st := q.snapshot()
		if position <= st.deadHead || position > st.deadTail || st.flags&flagRemoved != 0 {
			return l, false
		}
		tx.reportDamage(deadTable, key)
		// All that is known of its time is that it has not expired.
		l.gap = gap{dropped: 1, from: st.tailAt - min(st.tailAt, uint64(tx.s.opts.Retention.Milliseconds())), to: st.tailAt, cause: causeDamaged}
		l.Body = tx.s.gapBody(l.gap)
		return l, tx.err == nil
	}
	var size uint64
	at := uint64(writtenAt(value)) * 1000
	b := readNumbers(value[stampSize:], &l.Account, &l.Record, &size)
	if size >= hasDetails {
		size -= hasDetails
		b = readNumbers(b, &at, &l.gap.dropped, &l.gap.from, &l.gap.to, &l.gap.cause)
		l.origin, l.gap.cause = l.gap.cause>>causeBits, l.gap.cause&(1<<causeBits-1)
	}
	l.At, l.attempt, l.Body = time.UnixMilli(int64(at)), b[:size], b[size:]
	return l, true
}

// AddDeadLetter copies an undelivered message to the dead letters, with the attempt at which it was refused.
// When the letter expires or must make room, a gap for it is added to the end of the queue.
func (q *Queue) AddDeadLetter(position uint64, attempt []byte) {
	var letter []byte
	q.peek(position, func(m Message, g gap) bool {
		if m.Position == position {
			letter = (&deadLetter{m, attempt, g, position}).encode()
		}
		return false
	})
	if letter != nil {
		q.s.view(func(tx *Tx) { tx.changeFate(q, position, fateOrdinary, fateDead) })
	}
	q.change(func() {
		if letter == nil { // A gap has replaced the message, and is all that will account for it.
			q.keepInHeadGapLocked(position)
			return
		}
		q.deadTail++
		q.s.stageLocked(deadTable, NumberKey(q.id, q.deadTail), letter)
	})
}

// DeadLetters visits those after a position, oldest first. They have positions of their own, from 1, and no time.
// A damaged letter is visited as a gap, with a nil attempt.
func (q *Queue) DeadLetters(after uint64, visit func(m Message, attempt []byte) bool) {
	st := q.snapshot()
	q.s.view(func(tx *Tx) {
		for position := max(after, st.deadHead); position < st.deadTail && tx.err == nil; position++ {
			l, ok := tx.deadLetter(q, position+1)
			l.At = time.Time{}
			if ok && !visit(l.Message, l.attempt) {
				return
			}
		}
	})
}

// Redrive moves the oldest dead letters to the end of their queue, as many as suit one transaction and
// at most limit. It returns their number.
func (tx *Tx) Redrive(q *Queue, limit uint64) (count uint64) {
	for work := 0; count < limit && work < tx.s.workLimit(); count++ {
		l, ok := tx.takeDeadLetter(q)
		if !ok {
			break
		}
		tx.changeFate(q, l.origin, fateDead, fateSkipped)
		if l.gap.dropped == 0 || l.gap.cause == causeCaller {
			tx.append(l.Message, l.gap, q.id)
		} else {
			tx.appendOwnGap(q, l.gap)
		}
		work += 1 + len(l.Body)/1024
	}
	return count
}

// takeDeadLetter removes a queue's oldest dead letter, if it has any.
func (tx *Tx) takeDeadLetter(q *Queue) (l deadLetter, ok bool) {
	st := q.snapshot()
	if st.deadHead == st.deadTail || st.flags&flagRemoved != 0 {
		return l, false
	}
	if l, ok = tx.deadLetter(q, st.deadHead+1); ok {
		q.change(func() { q.deadHead++ }) // This comes first, so that a reader does not take the letter for damaged.
		tx.Delete(deadTable, NumberKey(q.id, l.Position))
	}
	return l, ok
}

// expiredLetters collects the dead letters that one sweep drops, so that a queue gets one gap for many.
type expiredLetters map[*Queue][causeDamaged + 1]gap

// dropDeadLetter is called with the key of each letter that a sweep looks at, and reports whether one was dropped.
// Letters leave only from the head of their list, so the one that goes may be an older one.
func (tx *Tx) dropDeadLetter(key string, old, damaged bool, expired expiredLetters) bool {
	q, position := tx.s.Queue(KeyNumber(key)), KeyNumber(key[8:])
	if q == nil || position <= q.snapshot().deadHead {
		tx.erase(deadTable, key)
		return true
	}
	if !old || damaged && position != q.snapshot().deadHead+1 { // A damaged letter says nothing of the others' age.
		return false
	}
	l, ok := tx.takeDeadLetter(q)
	if !ok {
		return false
	}
	if l.gap.dropped == 0 {
		tx.s.mu.Lock()
		tx.s.dropped++
		tx.s.mu.Unlock()
	}
	gaps, cause := expired[q], uint64(causeTrimmed)
	if l.gap.cause == causeDamaged {
		cause = causeDamaged
	}
	gaps[cause].cause = cause
	gaps[cause].add(l.gap.orMessage(uint64(l.At.UnixMilli())))
	expired[q] = gaps
	return true
}

func (tx *Tx) appendGaps(expired expiredLetters) {
	for q, gaps := range expired {
		for _, g := range gaps {
			if g.dropped != 0 {
				tx.appendOwnGap(q, g)
			}
		}
	}
}
