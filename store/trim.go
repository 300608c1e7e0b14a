package store

import "math"

// expire drops some of what is past retention or belongs to a removed queue, and reports whether there may be more.
func (tx *Tx) expire() (more bool) {
	s := tx.s
	cutoff := uint64(max(tx.now.Add(-s.opts.Retention).UnixMilli(), 0))
	budget := s.workLimit() - tx.emptyRemoved()
	budget -= tx.dropOldestDelivered(cutoff, budget)
	if budget <= 0 {
		return true
	}
	for _, q := range s.selectQueues(s.index.undelivered, -1, func(q *Queue) bool { return q.headAt < cutoff }) {
		if budget -= tx.dropOldest(q, cutoff, budget); budget <= 0 {
			return true
		}
	}
	return false
}

// makeRoom drops a little of the least valuable data there is, and reports whether it found any.
func (tx *Tx) makeRoom() bool {
	if tx.emptyRemoved() > 0 || tx.evict(tx.s.opts.MaxBytes/4) {
		return true
	}
	// Healthy queues deliver a few messages between any two calls. If dropping those few counted as making room,
	// the backlogs would never be trimmed.
	work := tx.trimDelivered()
	return work >= tx.s.workLimit()/4 || tx.trimBacklogs() || work > 0 || tx.evict(0)
}

func (tx *Tx) emptyRemoved() (work int) {
	s := tx.s
	for _, q := range s.selectQueues(s.index.removed, s.workLimit(), anyQueue) {
		work += 1 + tx.dropDelivered(q, math.MaxUint64, s.workLimit()-work)
		if st := q.snapshot(); st.head < st.tail {
			break
		}
		tx.Delete(noteTable, NumberKey(q.id))
		tx.Delete(queueTable, NumberKey(q.id))
		s.mu.Lock()
		delete(s.queues, q.id)
		delete(s.index.removed, q)
		s.mu.Unlock()
	}
	return work
}

// trimDelivered drops the oldest delivered messages, and returns the work done. Each round takes the oldest
// sixteenth of the time that they span, so that a queue drops several neighbours together.
func (tx *Tx) trimDelivered() (work int) {
	for work < tx.s.workLimit() {
		_, oldest := tx.s.oldestDelivered()
		span := max(uint64(tx.now.UnixMilli()), oldest) - oldest
		done := tx.dropOldestDelivered(oldest+1+span/16, tx.s.workLimit()-work)
		if done == 0 {
			break
		}
		work += done
	}
	return work
}

// dropOldestDelivered releases delivered messages queued before cutoff, from any queue, and returns the work done.
func (tx *Tx) dropOldestDelivered(cutoff uint64, budget int) (work int) {
	for work < budget {
		q, _ := tx.s.oldestDelivered()
		if q == nil {
			break
		}
		done := tx.dropDelivered(q, cutoff, budget-work)
		if done == 0 {
			break
		}
		work += done
	}
	return work
}

// dropOldest releases a queue's messages from before cutoff, delivered or not, and returns the work done.
func (tx *Tx) dropOldest(q *Queue, cutoff uint64, budget int) int {
	work := tx.dropDelivered(q, cutoff, budget)
	return work + tx.dropUndelivered(q, cutoff, budget-work)
}

// dropDelivered releases delivered messages queued before cutoff, and returns the work done.
func (tx *Tx) dropDelivered(q *Queue, cutoff uint64, budget int) (work int) {
	st := q.snapshot()
	if st.headAt >= cutoff {
		return 0
	}
	head, headAt := st.head, st.headAt
	for ; head < st.tail; head++ {
		e := tx.entryOrGap(q, st, head)
		headAt = e.at
		if head >= st.next || e.at >= cutoff || work >= budget {
			break
		}
		work += tx.release(e)
	}
	if work == 0 {
		return 0
	}
	tx.s.mu.Lock()
	q.head, q.headAt = head, headAt
	q.setDirtyLocked()
	tx.s.mu.Unlock()
	tx.deleteEntries(q, st.head, head)
	return work
}

// deleteEntries must come after the change to the queue's head. See trimmedSince.
func (tx *Tx) deleteEntries(q *Queue, first, end uint64) {
	for position := first; position < end; position++ {
		tx.Delete(entryTable, NumberKey(q.id, position))
	}
}

// dropUndelivered releases undelivered messages queued before cutoff, and returns the work done.
// A gap takes the position of the last, so it is the next thing delivered, and absorbs any gap before it.
func (tx *Tx) dropUndelivered(q *Queue, cutoff uint64, budget int) (work int) {
	st := q.snapshot()
	if st.head != st.next {
		return 0
	}
	g := &headGap{first: st.next}
	var events uint64
	end := st.next
	for ; end < st.tail && work < budget; end++ {
		e := tx.entryOrGap(q, st, end)
		// A gap that is already at the head frees nothing, so it is no work, and is absorbed whatever its age.
		if e.event != 0 || end > st.next {
			if e.at >= cutoff {
				break
			}
			work += tx.release(e)
		}
		var lost gap
		if e.fate != fateSkipped { // A later entry stands for a skipped one.
			lost = e.orMessage(e.at)
			g.add(lost)
			if e.dropped == 0 {
				events++
			}
		}
		if lost.dropped != 1 && end > st.next {
			g.extras = append(g.extras, extra{end, int64(lost.dropped) - 1})
		}
		g.at = e.at
	}
	if work == 0 {
		return 0
	}
	g.position, g.offset = end-1, tx.firstReadable(q, st, end).offset
	q.change(func() {
		q.setHeadGapLocked(g)
		q.head, q.headAt, q.next, q.changed = g.position, g.at, max(q.next, g.position), true
		q.trims++
		q.gaps++
		tx.s.dropped += events
	})
	tx.deleteEntries(q, st.next, g.position)
	return work
}
