package store

import (
	"context"
	"math"
	"time"
)

// softLimit is the percentage of MaxBytes at which Maintain starts to make room.
const softLimit = 90

// Maintain commits staged writes and keeps the store within its limits, until ctx ends or a write fails.
// pinned says whether an entry of Accounts must be kept, however old.
func (s *Store) Maintain(ctx context.Context, pinned func(key string) bool) error {
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	s.mu.Lock()
	s.pinned = pinned
	s.mu.Unlock()
	var expired time.Time
	crowded := s.crowded
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-s.failed:
			return s.Err()
		case <-crowded:
		case <-tick.C:
			crowded = s.crowded
		}
		if time.Since(expired) >= min(s.opts.Retention/10, time.Minute) {
			expired = time.Now()
			s.repeat(ctx, (*Tx).expire)
			s.sweepAll(ctx)
		}
		if s.usedOver(softLimit) {
			s.repeat(ctx, func(tx *Tx) bool { return s.usedOver(softLimit-3) && tx.shed() })
			if s.usedOver(softLimit) {
				crowded = nil // nothing more can go, and trying again at once would spin
			}
		}
		if s.hasStaged() {
			_ = s.Update(func(*Tx) {}) // a failure closes s.failed
		}
	}
}

// repeat runs step in one short transaction after another, so that other writers get their turns.
func (s *Store) repeat(ctx context.Context, step func(*Tx) (more bool)) {
	for more := true; more && ctx.Err() == nil; {
		if s.Update(func(tx *Tx) { more = step(tx) }) != nil {
			return
		}
	}
}

// step is how many small events one transaction trims.
func (s *Store) step() int { return int(min(max(s.opts.MaxBytes>>15, 32), 2048)) }

func (s *Store) hasStaged() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.journal.pending) > 0 || len(s.dirty) > 0 || s.journal.frozen != nil
}

func (s *Store) usedOver(percent int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.used > s.opts.MaxBytes/100*percent
}

// pickQueues returns up to limit queues that pass a test, which runs under the lock.
func (s *Store) pickQueues(limit int, test func(*Queue) bool) (picked []*Queue) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, q := range s.queues {
		if test(q) {
			if picked = append(picked, q); len(picked) == limit {
				break
			}
		}
	}
	return picked
}

// expire drops some of what is past retention or belongs to a removed queue, and reports whether there may be more.
func (tx *Tx) expire() (more bool) {
	cutoff := uint64(max(tx.now.Add(-tx.s.opts.Retention).UnixMilli(), 0))
	budget := tx.s.step() - tx.emptyRemoved()
	for _, q := range tx.s.pickQueues(-1, func(q *Queue) bool { return q.head < q.tail && q.headAt < cutoff }) {
		if budget -= tx.dropDelivered(q, cutoff, budget); budget > 0 {
			budget -= tx.dropOwed(q, cutoff, budget)
		}
		if budget <= 0 {
			break
		}
	}
	return budget <= 0
}

// shed makes some room, from the least valuable thing there is, and reports whether it found any.
func (tx *Tx) shed() bool {
	return tx.emptyRemoved() > 0 || tx.evict(tx.s.opts.MaxBytes/4) || tx.shedDelivered() || tx.shedBacklog() || tx.evict(0)
}

func (tx *Tx) emptyRemoved() (work int) {
	s := tx.s
	for _, q := range s.pickQueues(s.step(), func(q *Queue) bool { return q.flags&flagRemoved != 0 }) {
		work += 1 + tx.dropDelivered(q, math.MaxUint64, s.step()-work)
		if st, _ := q.snapshot(); st.head < st.tail {
			break
		}
		tx.Delete(noteTable, NumberKey(q.id))
		tx.Delete(queueTable, NumberKey(q.id))
		s.mu.Lock()
		delete(s.queues, q.id)
		s.mu.Unlock()
	}
	return work
}

// shedDelivered takes from the oldest sixteenth, by time, of all delivered messages.
func (tx *Tx) shedDelivered() bool {
	oldest := uint64(math.MaxUint64)
	queues := tx.s.pickQueues(-1, func(q *Queue) bool {
		if q.head < q.next {
			oldest = min(oldest, q.headAt)
		}
		return q.head < q.next
	})
	cutoff := oldest + 1 + (max(uint64(tx.now.UnixMilli()), oldest)-oldest)/16
	budget := tx.s.step()
	for _, q := range queues {
		if budget -= tx.dropDelivered(q, cutoff, budget); budget <= 0 {
			break
		}
	}
	return len(queues) > 0
}

func (tx *Tx) shedBacklog() bool {
	var largest *Queue
	var size, count uint64
	for _, q := range tx.s.pickQueues(-1, func(q *Queue) bool { return q.next < q.tail }) {
		st, _ := q.snapshot()
		if e, ok := tx.entry(q, st.next); ok && st.bytes-e.offset > size {
			largest, size, count = q, st.bytes-e.offset, st.tail-st.next
		}
	}
	// Never all at once, since another backlog may be the largest by then.
	return largest != nil && tx.dropDelivered(largest, math.MaxUint64, tx.s.step())+
		tx.dropOwed(largest, math.MaxUint64, min(tx.s.step(), int(count/2+1))) > 0
}

// dropDelivered releases delivered messages queued before cutoff, and returns the work done.
func (tx *Tx) dropDelivered(q *Queue, cutoff uint64, budget int) (work int) {
	st, _ := q.snapshot()
	if st.headAt >= cutoff {
		return 0
	}
	for st.head < st.tail {
		e, _ := tx.entry(q, st.head)
		if st.headAt = e.at; st.head >= st.next || e.at >= cutoff || work >= budget {
			break
		}
		tx.Delete(entryTable, NumberKey(q.id, st.head))
		work += tx.release(e)
		st.head++
	}
	tx.s.mu.Lock()
	defer tx.s.mu.Unlock()
	if work > 0 {
		q.head, q.headAt = st.head, st.headAt
		q.touchLocked()
	}
	return work
}

// dropOwed releases undelivered messages queued before cutoff, and returns the work done.
// A gap takes the position of the last, so it is the next thing delivered, and absorbs any gap before it.
func (tx *Tx) dropOwed(q *Queue, cutoff uint64, budget int) (work int) {
	st, _ := q.snapshot()
	if st.head != st.next {
		return 0
	}
	var gap, earlier entry
	end := st.next
	for ; end < st.tail && work < budget; end++ {
		e, _ := tx.entry(q, end)
		if e.dropped != 0 && end == st.next {
			gap, earlier = e, e
			continue
		}
		if e.at >= cutoff {
			break
		}
		work += tx.release(e)
		if gap.dropped == 0 {
			gap.from = e.at
		}
		gap.dropped, gap.at = gap.dropped+max(e.dropped, 1), e.at
	}
	if work == 0 {
		return 0
	}
	gap.offset = st.bytes
	if following, ok := tx.entry(q, end); ok {
		gap.offset = following.offset
	}
	tx.Put(entryTable, NumberKey(q.id, end-1), gap.encode())
	q.change(func() {
		q.head, q.headAt, q.next, q.changed = end-1, gap.at, max(q.next, end-1), true
		tx.s.dropped += gap.dropped - earlier.dropped
	})
	// Last, so that a reader which finds an entry gone also finds that the queue has moved on.
	for position := st.next; position < end-1; position++ {
		tx.Delete(entryTable, NumberKey(q.id, position))
	}
	return work
}
