package cluster

import (
	"sync"
	"time"

	"github.com/hookd/hookd/deliver"
)

// How a subscription's requests are going is known only to the dispatcher that makes them. Its node reports each
// change, so that the reader can answer the API and raise alerts without asking.

const breakerClosed = "closed"

// reportStats looks at the subscriptions that have lately had events, or are failing.
func (s *sender) reportStats() {
	s.mu.Lock()
	watched := s.watched
	s.watched = map[uint64]int{}
	for number, rounds := range watched {
		if rounds > 1 {
			s.watched[number] = rounds - 1
		}
	}
	s.mu.Unlock()
	openBreakers := s.dispatcher.Totals().OpenBreakers
	for number := range watched {
		q := s.queues[number]
		if q == nil {
			continue
		}
		stats := s.dispatcher.Stats(q.id)
		stats.LastSuccess = time.Time{} // The reader has it from the attempts.
		before, known := s.reported[number]
		if !known {
			before.Breaker = breakerClosed
		}
		if stats != before {
			s.reported[number] = stats
			s.outbox.addStats(number, stats, openBreakers)
		}
		if !stats.FailingSince.IsZero() || stats.Breaker != breakerClosed {
			s.watch(number)
		}
	}
}

// watch lasts a few rounds, because the dispatcher logs an attempt before it acts on the answer.
func (s *sender) watch(number uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watched[number] = 4
}

// reportStatsAgain is for a new reader, which knows none.
func (s *sender) reportStatsAgain() {
	for number := range s.reported {
		s.watch(number)
	}
	clear(s.reported)
}

// reportedStats are the reader's record of what the nodes have reported.
type reportedStats struct {
	mu           sync.Mutex
	byNumber     map[uint64]statsOfNode
	lastSuccess  map[uint64]int64 // in Unix ms
	openBreakers map[string]int   // by node
	delivered    uint64
}

type statsOfNode struct {
	deliver.Stats
	node string
}

func newReportedStats() *reportedStats {
	return &reportedStats{byNumber: map[uint64]statsOfNode{}, lastSuccess: map[uint64]int64{}, openBreakers: map[string]int{}}
}

func (s *reportedStats) add(r *report) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range r.Progress {
		s.delivered += uint64(p.Delivered)
		if a := p.Attempt; a != nil && a.OK {
			s.lastSuccess[p.Subscription] = a.UnixMilli + a.Duration.Milliseconds()
		}
	}
	for number, stats := range r.Stats {
		s.byNumber[number] = statsOfNode{stats, r.Node}
	}
	if s.openBreakers[r.Node] = r.OpenBreakers; r.OpenBreakers == 0 {
		delete(s.openBreakers, r.Node)
	}
}

// get leaves out what any other node has reported than the one that delivers the subscription now.
func (s *reportedStats) get(number uint64, node string) deliver.Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := deliver.Stats{Breaker: breakerClosed}
	if reported, known := s.byNumber[number]; known && reported.node == node {
		stats = reported.Stats
	}
	if at, known := s.lastSuccess[number]; known {
		stats.LastSuccess = time.UnixMilli(at)
	}
	return stats
}

// failing lists the subscriptions that any node has last reported as failing.
func (s *reportedStats) failing() (numbers []uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for number, stats := range s.byNumber {
		if !stats.FailingSince.IsZero() {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

func (s *reportedStats) forget(number uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byNumber, number)
	delete(s.lastSuccess, number)
}

func (s *reportedStats) totals() deliver.Totals {
	s.mu.Lock()
	defer s.mu.Unlock()
	totals := deliver.Totals{Delivered: s.delivered}
	for _, open := range s.openBreakers {
		totals.OpenBreakers += open
	}
	return totals
}
