package store

import (
	"sort"
	"time"
)

// Rewind marks as undelivered the kept messages that were queued at or after a time, and returns their number.
func (tx *Tx) Rewind(q *Queue, since time.Time) (count uint64) {
	st := q.snapshot()
	first := st.head + uint64(sort.Search(int(st.next-st.head), func(i int) bool {
		return int64(tx.firstReadable(q, st, st.head+uint64(i)).at) >= since.UnixMilli()
	}))
	if first < st.next {
		q.change(func() {
			if q.next == q.tail {
				q.restartWaitLocked()
			}
			count, q.next, q.acked, q.changed = q.next-first, first, 0, true
		})
	}
	return count
}

// Replay is [Tx.Rewind], and then removes the dead letters whose messages are to be delivered again. It returns
// how many messages that is. A message that was redriven is sent once, at its later position.
func (q *Queue) Replay(since time.Time) (count uint64, err error) {
	var st snapshot
	var more bool
	err = q.s.Update(func(tx *Tx) {
		count = tx.Rewind(q, since)
		st, more = q.snapshot(), tx.reviveDeadLetters(q)
	})
	for more && err == nil {
		err = q.s.Update(func(tx *Tx) { more = tx.reviveDeadLetters(q) })
	}
	if st.deadHead == 0 && st.gaps == 0 {
		return count, err // Nothing has ever been redriven or purged.
	}
	q.s.view(func(tx *Tx) {
		for position, end := st.next, st.next+count; position < end; position++ {
			if e, _ := tx.entry(q, position); e.fate == fateSkipped {
				count--
			}
		}
	})
	return count, err
}

// reviveDeadLetters removes some of the newest letters, while their messages are undelivered, and reports whether
// there may be more.
func (tx *Tx) reviveDeadLetters(q *Queue) (more bool) {
	for range tx.s.workLimit() {
		st := q.snapshot()
		if st.deadHead == st.deadTail {
			return false
		}
		l, ok := tx.deadLetter(q, st.deadTail)
		if !ok || l.origin < st.next || !tx.changeFate(q, l.origin, fateDead, fateOrdinary) {
			return false
		}
		q.change(func() { q.deadTail-- }) // This comes first, so that a reader does not take the letter for damaged.
		tx.Delete(deadTable, NumberKey(q.id, l.Position))
	}
	return true
}
