package store

import "container/heap"

// A roster files the queues by what they hold, so that upkeep never visits an idle one. Guarded by s.mu.
type roster struct {
	delivered                 byAge // those that keep delivered messages
	owing, removed, forgetful queueSet
	queued                    uint64 // undelivered messages in all of them
}

type queueSet map[*Queue]struct{}

// A filing is how the roster last saw a queue.
type filing struct {
	owed  uint64
	place int // in roster.delivered, counting from 1
}

func newRoster() roster { return roster{owing: queueSet{}, removed: queueSet{}, forgetful: queueSet{}} }

// file must follow every change to a queue's state.
func (r *roster) file(q *Queue) {
	owed := q.tail - q.next
	if owed == 0 {
		delete(r.owing, q)
	} else if q.filed.owed == 0 {
		r.owing[q] = struct{}{}
	}
	r.queued, q.filed.owed = r.queued+owed-q.filed.owed, owed

	switch keeps, listed := q.head < q.next, q.filed.place > 0; {
	case keeps && listed:
		heap.Fix(&r.delivered, q.filed.place-1)
	case keeps:
		heap.Push(&r.delivered, q)
	case listed:
		heap.Remove(&r.delivered, q.filed.place-1)
	}

	if q.flags&flagRemoved != 0 {
		r.removed[q] = struct{}{}
		delete(r.forgetful, q)
	} else if q.flags != 0 {
		r.forgetful[q] = struct{}{}
	}
}

// byAge is a heap with the queue whose first message is oldest on top.
type byAge []*Queue

func (h byAge) Len() int           { return len(h) }
func (h byAge) Less(i, j int) bool { return h[i].headAt < h[j].headAt }

func (h byAge) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].filed.place, h[j].filed.place = i+1, j+1
}

func (h *byAge) Push(q any) {
	*h = append(*h, q.(*Queue))
	q.(*Queue).filed.place = len(*h)
}

func (h *byAge) Pop() any {
	last := len(*h) - 1
	q := (*h)[last]
	(*h)[last], *h, q.filed.place = nil, (*h)[:last], 0
	return q
}

// oldestDelivered returns the queue that keeps the oldest delivered message, or nil, and that message's time.
func (s *Store) oldestDelivered() (q *Queue, at uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.roster.delivered) == 0 {
		return nil, 0
	}
	q = s.roster.delivered[0]
	return q, q.headAt
}

// pick returns up to limit queues of a set that pass a test, which runs under the lock.
func (s *Store) pick(set queueSet, limit int, test func(*Queue) bool) (picked []*Queue) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for q := range set {
		if test(q) {
			if picked = append(picked, q); len(picked) == limit {
				break
			}
		}
	}
	return picked
}

func anyQueue(*Queue) bool { return true }
