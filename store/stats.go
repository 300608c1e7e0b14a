package store

import (
	"os"
	"time"
)

// Usage describes the whole store.
type Usage struct {
	File, Used, Limit int64  // bytes
	Queued            uint64 // undelivered messages in all queues
	Dropped           uint64 // undelivered messages and dead letters lost to the limits since Open
	Damaged           uint64 // damaged values that have been found since Open
}

// Usage measures the store now.
func (s *Store) Usage() Usage {
	u := Usage{Limit: s.opts.MaxBytes, Damaged: s.damage.total()}
	if info, err := os.Stat(s.path); err == nil {
		u.File = info.Size()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	u.Used, u.Queued, u.Dropped = s.used, s.index.queued, s.dropped
	return u
}

// QueueStats count a queue's messages. A time is zero where there is no such message.
type QueueStats struct {
	Queued, QueuedBytes, Delivered, Dead    uint64
	OldestQueued, LastQueued, LastDelivered time.Time
}

// Stats counts what is committed.
func (q *Queue) Stats() QueueStats {
	st := q.snapshot()
	stats := QueueStats{Delivered: st.delivered, Dead: st.deadTail - st.deadHead, LastQueued: timeOrZero(st.tailAt), LastDelivered: timeOrZero(st.deliveredAt)}
	if st.next < st.durable {
		stats.Queued = st.durable - st.next
		q.s.view(func(tx *Tx) {
			e := tx.firstReadable(q, st, st.next)
			stats.QueuedBytes, stats.OldestQueued = st.bytes-min(e.offset, st.bytes), time.UnixMilli(int64(e.at)).UTC()
		})
	}
	return stats
}

// Backlog returns the Queued and LastQueued of Stats, without reading the file.
func (q *Queue) Backlog() (queued uint64, lastQueued time.Time) {
	st := q.snapshot()
	return st.durable - min(st.next, st.durable), timeOrZero(st.tailAt)
}

// Troubles counts how often the queue has had a gap added or widened, and the dead letters that it has ever had,
// less those that a replay has taken back.
func (q *Queue) Troubles() (gaps, deadLetters uint64) {
	st := q.snapshot()
	return st.gaps, st.deadTail
}

// Outcome says whether the message at a position has been acknowledged, and whether it became a dead letter.
func (q *Queue) Outcome(position uint64) (acknowledged, dead bool) {
	q.s.view(func(tx *Tx) {
		e, _ := tx.entry(q, position)
		acknowledged, dead = position < q.snapshot().next, e.fate == fateDead
	})
	return acknowledged, dead
}

func timeOrZero(unixMs uint64) time.Time {
	if unixMs == 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(unixMs)).UTC()
}
