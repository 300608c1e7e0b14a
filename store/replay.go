package store

import "time"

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

// Outcome says whether the message at a position has been acknowledged, and whether it became a dead letter.
func (q *Queue) Outcome(position uint64) (acknowledged, dead bool) {
	q.s.view(func(tx *Tx) {
		e, _ := tx.entry(q, position)
		acknowledged, dead = position < q.snapshot().next, e.fate == fateDead
	})
	return acknowledged, dead
}
