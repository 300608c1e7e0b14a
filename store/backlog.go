package store

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// A queue's wait is how long it has had messages to deliver with none acknowledged. It is how the store tells a
// receiver that is dead or paused from one that is slow or is filling a batch.
const (
	failingWait = time.Minute      // is added to the wait of a queue whose last request failed
	maxWait     = 10 * time.Minute // waits beyond this are all alike; it is longer than a batch can take to fill
)

// SetFailing records that a request for the queue has failed. Until the next Ack, the queue is among the first
// to lose messages when room is short.
func (q *Queue) SetFailing() {
	q.change(func() { q.failing = 1 })
}

func (q *Queue) restartWaitLocked() { q.waitingSince, q.failing = q.s.uptime(), 0 }

// A backlog is the undelivered part of a queue.
type backlog struct {
	q           *Queue
	size, count uint64 // bytes and messages
	wait        time.Duration
}

// backlogs leaves out the queues that hold only gaps.
func (tx *Tx) backlogs() (backlogs []backlog) {
	now := tx.s.uptime()
	for _, q := range tx.s.selectQueues(tx.s.index.undelivered, -1, anyQueue) {
		st := q.snapshot()
		wait := time.Duration(now-min(st.waitingSince, now))*time.Millisecond + time.Duration(st.failing)*failingWait
		if e := tx.firstReadable(q, st, st.next); st.bytes > e.offset {
			backlogs = append(backlogs, backlog{q, st.bytes - e.offset, st.tail - st.next, min(wait, maxWait)})
		}
	}
	return backlogs
}

// longestWaiting returns the backlogs that have waited longest, and just enough of them to hold a sixteenth of
// the bytes. Without that minimum, one failed request would cost a small backlog everything, to make next to no
// room for a slow receiver that has filled the disk.
func longestWaiting(backlogs []backlog, maxBytes uint64) []backlog {
	var total, size uint64
	for _, b := range backlogs {
		total += b.size
	}
	total = min(total, maxBytes) // An event is counted in every queue that has it.
	slices.SortFunc(backlogs, func(a, b backlog) int { return cmp.Compare(b.wait, a.wait) })
	for i, b := range backlogs {
		if size > total/16 && b.wait < backlogs[i-1].wait {
			return backlogs[:i]
		}
		size += b.size
	}
	return backlogs
}

// trimBacklogs takes from the largest of the backlogs that have waited longest. It also takes from those nearly
// as large, so that many alike need one search.
func (tx *Tx) trimBacklogs() bool {
	backlogs := longestWaiting(tx.backlogs(), uint64(tx.s.opts.MaxBytes))
	slices.SortFunc(backlogs, func(a, b backlog) int { return cmp.Compare(b.size, a.size) })
	work := 0
	for _, b := range backlogs {
		if work >= tx.s.workLimit() || b.size < backlogs[0].size*3/4 {
			break
		}
		// Never all at once, since another backlog may be the largest by then.
		work += tx.dropOldest(b.q, math.MaxUint64, min(tx.s.workLimit()-work, int(b.count/2+1)))
	}
	return work > 0
}
