package store

import "container/heap"

// A queueIndex groups the queues by what they hold, so that maintenance never visits an idle one.
// It is guarded by Store.mu.
type queueIndex struct {
	delivered   byAge    // queues that keep delivered messages for replay
	undelivered queueSet // queues that have messages to deliver
	removed     queueSet // queues that are being emptied and will then be deleted
	lostMarks   queueSet // queues that have lost a mark of any kind
	queued      uint64   // undelivered messages in all queues
}

type queueSet map[*Queue]struct{}

// indexed is what the index recorded about a queue at its last update.
type indexed struct {
	undelivered uint64 // messages
	heapSlot    int    // its index in queueIndex.delivered plus 1; 0 if it is not there
}

func newQueueIndex() queueIndex {
	return queueIndex{undelivered: queueSet{}, removed: queueSet{}, lostMarks: queueSet{}}
}

// update must be called after every change to a queue's state.
func (x *queueIndex) update(q *Queue) {
	undelivered := q.tail - q.next
	if undelivered == 0 {
		delete(x.undelivered, q)
	} else if q.indexed.undelivered == 0 {
		x.undelivered[q] = struct{}{}
	}
	x.queued, q.indexed.undelivered = x.queued+undelivered-q.indexed.undelivered, undelivered

	switch keeps, listed := q.head < q.next, q.indexed.heapSlot > 0; {
	case keeps && listed:
		heap.Fix(&x.delivered, q.indexed.heapSlot-1)
	case keeps:
		heap.Push(&x.delivered, q)
	case listed:
		heap.Remove(&x.delivered, q.indexed.heapSlot-1)
	}

	if q.flags&flagRemoved != 0 {
		x.removed[q] = struct{}{}
		delete(x.lostMarks, q)
	} else if q.flags != 0 {
		x.lostMarks[q] = struct{}{}
	}
}

// byAge is a heap with the queue whose first message is oldest on top.
type byAge []*Queue

func (h byAge) Len() int           { return len(h) }
func (h byAge) Less(i, j int) bool { return h[i].headAt < h[j].headAt }

func (h byAge) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].indexed.heapSlot, h[j].indexed.heapSlot = i+1, j+1
}

func (h *byAge) Push(q any) {
	*h = append(*h, q.(*Queue))
	q.(*Queue).indexed.heapSlot = len(*h)
}

func (h *byAge) Pop() any {
	last := len(*h) - 1
	q := (*h)[last]
	(*h)[last], *h, q.indexed.heapSlot = nil, (*h)[:last], 0
	return q
}

// oldestDelivered returns the queue that keeps the oldest delivered message, or nil, and that message's time.
func (s *Store) oldestDelivered() (q *Queue, at uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.index.delivered) == 0 {
		return nil, 0
	}
	q = s.index.delivered[0]
	return q, q.headAt
}

// selectQueues returns the queues of a set that pass a test: at most limit, or all if limit is negative.
// The test runs with s.mu held.
func (s *Store) selectQueues(set queueSet, limit int, test func(*Queue) bool) (picked []*Queue) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for q := range set {
		if test(q) {
			picked = append(picked, q)
			if len(picked) == limit {
				break
			}
		}
	}
	return picked
}

func anyQueue(*Queue) bool { return true }
