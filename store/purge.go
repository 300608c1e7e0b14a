package store

// Purge replaces the undelivered messages by one gap, and returns how many there were that were not gaps themselves.
// Delivered messages and dead letters stay. It takes many commits for a long queue, and the gap is right after each.
func (q *Queue) Purge() (count uint64, err error) {
	end := q.snapshot().durable
	for more := true; more && err == nil; {
		err = q.s.Update(func(tx *Tx) {
			var dropped uint64
			dropped, more = tx.purge(q, end)
			count += dropped
		})
	}
	return count, err
}

// purge does some of Purge's work on the positions before limit. The gap takes the last position that it reaches,
// and the next step absorbs it.
func (tx *Tx) purge(q *Queue, limit uint64) (count uint64, more bool) {
	st := q.snapshot()
	g := gap{cause: causePurged}
	var entries []entry
	end := st.next
	for work := 0; end < limit && (work < tx.s.workLimit() || len(entries) < 2); end++ {
		e := tx.entryOrGap(q, st, end)
		if e.fate == fateOrdinary { // A dead letter, a redriven copy or another gap accounts for any other.
			g.add(e.orMessage(e.at))
			if e.dropped == 0 {
				count++
			}
		}
		if e.fate == fateDead {
			work++
		} else {
			work += tx.release(e)
			e = entry{at: e.at, offset: e.offset, fate: fateSkipped}
		}
		entries = append(entries, e)
	}
	if len(entries) == 0 {
		return 0, false
	}
	next := end
	if g.dropped > 0 {
		last := &entries[len(entries)-1]
		tx.release(*last)
		*last, next = entry{at: last.at, offset: tx.firstReadable(q, st, end).offset, gap: g}, end-1
	}
	q.change(func() {
		for i, e := range entries {
			tx.s.stageLocked(entryTable, NumberKey(q.id, st.next+uint64(i)), e.encode())
		}
		q.next, q.headGap, q.changed = max(q.next, next), nil, true
		q.trims++
		q.gaps++
	})
	return count, end < limit
}
