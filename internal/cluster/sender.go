package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/wakeup"
)

const (
	// releaseEvery is how often a subscription that is being handed over is checked for requests in flight.
	releaseEvery = 20 * time.Millisecond
	statsEvery   = 250 * time.Millisecond
)

var errExpired = errors.New("the other nodes have taken this one for dead")

// A sender delivers a node's share of the subscriptions. It is the [state.Watcher] of the node's database.
type sender struct {
	// These are set before run.
	node       string
	db         *state.DB
	dispatcher *deliver.Dispatcher
	outbox     *outbox
	target     func(*subscription.Subscription, deliver.Queue) deliver.Target

	woken  chan struct{}
	asks   chan chan struct{} // run closes each once it has acted on all the commits so far.
	joined chan struct{}
	sizes  [state.Partitions]atomic.Int64 // how many subscriptions each partition has

	mu            sync.Mutex
	queues        map[uint64]*queue // Only run changes it, so run may read it without the lock.
	written       map[uint64]bool   // subscriptions to read again
	sharesWritten bool
	watched       map[uint64]int // for how many more rounds reportStats looks at a subscription

	// Only run uses these.
	shares     *state.Shares
	partitions map[uint64]uint8         // of every subscription in the cluster
	released   [state.Partitions]uint64 // the last turn that it gave up, for each partition
	releasing  map[uint64]bool          // subscriptions that it keeps until their requests have ended
	leaving    bool
	reported   map[uint64]deliver.Stats
}

func newSender(node string, outbox *outbox) *sender {
	return &sender{
		node: node, outbox: outbox, woken: make(chan struct{}, 1), asks: make(chan chan struct{}), joined: make(chan struct{}),
		queues: map[uint64]*queue{}, written: map[uint64]bool{}, watched: map[uint64]int{},
		shares: &state.Shares{}, partitions: map[uint64]uint8{}, releasing: map[uint64]bool{}, reported: map[uint64]deliver.Stats{},
	}
}

func (s *sender) SubscriptionWritten(number uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.written[number] = true
	wakeup.Send(s.woken)
}

func (s *sender) SharesWritten() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sharesWritten = true
	wakeup.Send(s.woken)
}

// queued is called for every queue in the cluster that has grown.
func (s *sender) queued(number uint64) {
	s.mu.Lock()
	q := s.queues[number]
	if q != nil {
		s.watched[number] = max(s.watched[number], 1)
	}
	s.mu.Unlock()
	if q != nil {
		s.dispatcher.Notify(q.id)
	}
}

// run delivers until ctx ends, which abandons the requests in flight. If stop is closed first, it hands its
// subscriptions over, and returns when their requests have ended.
func (s *sender) run(ctx context.Context, stop <-chan struct{}) error {
	defer func() {
		abandon, cancel := context.WithCancel(ctx)
		cancel()
		s.dispatcher.Close(abandon)
	}()
	if err := s.db.VisitStoredSubscriptions(func(sub *subscription.Subscription) { s.setPartition(sub.Number, sub) }); err != nil {
		return fatal(err)
	}
	s.outbox.addMove(move{Join: true})
	stats := time.NewTicker(statsEvery)
	defer stats.Stop()
	var giveUp <-chan time.Time
	for !s.leaving || len(s.releasing) > 0 {
		var caughtUp chan struct{}
		var release <-chan time.Time
		if len(s.releasing) > 0 {
			release = time.After(releaseEvery)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-giveUp:
			return nil
		case <-stop:
			stop, giveUp = nil, time.After(s.leave(ctx))
		case <-stats.C:
			s.reportStats()
		case <-release:
		case <-s.woken:
		case caughtUp = <-s.asks:
		}
		if err := s.catchUp(ctx); err != nil {
			return err
		}
		if caughtUp != nil {
			close(caughtUp)
		}
		if finished := s.finishReleasing(); finished != nil {
			s.outbox.addMove(move{Finished: finished})
		}
	}
	return nil
}

// awaitCatchUp returns when run has acted on all the commits so far, or ctx has ended.
func (s *sender) awaitCatchUp(ctx context.Context) {
	caughtUp := make(chan struct{})
	select {
	case s.asks <- caughtUp:
	case <-ctx.Done():
	}
	select {
	case <-caughtUp:
	case <-ctx.Done():
	}
}

// catchUp brings the dispatcher into line with the database.
func (s *sender) catchUp(ctx context.Context) error {
	s.mu.Lock()
	written, sharesWritten := s.written, s.sharesWritten
	s.written, s.sharesWritten = map[uint64]bool{}, false
	s.mu.Unlock()
	if sharesWritten {
		shares, err := s.db.Shares()
		if err != nil {
			return fatal(err)
		}
		if err := s.setShares(ctx, shares, written); err != nil {
			return err
		}
	}
	for number := range written {
		if err := s.update(number); err != nil {
			return fatal(err)
		}
	}
	return nil
}

func (s *sender) holds(partition uint8) bool {
	p := s.shares.Partitions[partition]
	return p.Node == s.node && p.Turn != s.released[partition] && !s.leaving
}

// setShares releases the partitions that are due to others. It adds the subscriptions that may come or go to toUpdate.
func (s *sender) setShares(ctx context.Context, shares *state.Shares, toUpdate map[uint64]bool) error {
	before := s.shares
	s.shares = shares
	switch was, is := hasNode(before, s.node), hasNode(shares, s.node); {
	case was && !is:
		return errExpired
	case is && !was:
		close(s.joined)
	}
	if shares.Reader != before.Reader {
		s.reportStatsAgain()
	}
	var m move
	staying := stayingNodes(shares)
	for i, p := range shares.Partitions {
		if s.holds(uint8(i)) && dueTo(staying, i) != s.node {
			s.released[i], m.Released = p.Turn, append(m.Released, i)
		}
	}
	if m.Released != nil {
		m.Kept = s.release(ctx)
		s.outbox.addMove(m)
	}
	if shares.Partitions != before.Partitions {
		for number, p := range s.partitions {
			if s.holds(p) && shares.Partitions[p] != before.Partitions[p] {
				toUpdate[number] = true
			}
		}
	}
	for number := range before.Kept {
		if _, still := shares.Kept[number]; !still {
			toUpdate[number] = true
		}
	}
	toUpdate[before.Rewinding], toUpdate[shares.Rewinding] = true, true
	return nil
}

// leave releases everything, and returns how long the requests in flight may take.
func (s *sender) leave(ctx context.Context) (wait time.Duration) {
	s.leaving = true
	s.outbox.addMove(move{Leave: true, Kept: s.release(ctx)})
	for number := range s.releasing {
		wait = max(wait, s.queues[number].stopWait)
	}
	return wait
}

// release stops delivering what lies outside the partitions that it holds. It returns the subscriptions that still have
// requests in flight. Those follow one by one, so that an endpoint which hangs delays no other.
func (s *sender) release(ctx context.Context) (kept []uint64) {
	for number := range s.queues {
		if !s.holds(s.partitions[number]) && !s.releasing[number] && !s.tryRelease(number) {
			kept = append(kept, number)
		}
	}
	// After a large commit nearly every subscription is about to send. Those stop within moments.
	for len(kept) > maxKept && backoff.Sleep(ctx, releaseEvery) == nil {
		kept = slices.DeleteFunc(kept, s.tryRelease)
	}
	for _, number := range kept {
		s.releasing[number] = true
	}
	return kept
}

// maxKept is more than a dispatcher has requests in flight, and keeps a move within one message.
const maxKept = 4096

func (s *sender) tryRelease(number uint64) bool {
	released := s.dispatcher.Release(s.queues[number].id)
	if released {
		s.forget(number)
	}
	return released
}

func (s *sender) finishReleasing() (finished []uint64) {
	maps.DeleteFunc(s.releasing, func(number uint64, _ bool) bool {
		released := s.tryRelease(number)
		if released {
			finished = append(finished, number)
		}
		return released
	})
	return finished
}

func (s *sender) forget(number uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.queues, number)
	delete(s.reported, number)
}

// setPartition is given nil for a subscription that has been deleted.
func (s *sender) setPartition(number uint64, sub *subscription.Subscription) {
	if p, known := s.partitions[number]; known {
		s.sizes[p].Add(-1)
		delete(s.partitions, number)
	}
	if sub != nil {
		s.partitions[number] = partitionOf(sub)
		s.sizes[partitionOf(sub)].Add(1)
	}
}

// update starts, changes or stops the delivery of one subscription.
func (s *sender) update(number uint64) error {
	var sub *subscription.Subscription
	var rewinds uint64
	if err := s.db.Read(func(v *state.View) { sub, rewinds = v.Subscription(number), v.Rewinds(number) }); err != nil {
		return err
	}
	stored, q := s.db.Queue(number), s.queues[number]
	exists := sub != nil && stored != nil
	s.setPartition(number, sub)
	_, kept := s.shares.Kept[number]
	delivers := exists && s.holds(s.partitions[number]) && !kept && number != s.shares.Rewinding
	void := q != nil && (!exists || q.rewinds != rewinds)
	if s.releasing[number] {
		if void {
			s.dispatcher.Remove(q.id)
		}
		return nil
	}
	if void || q != nil && !delivers {
		s.dispatcher.Remove(q.id)
		s.forget(number)
		q = nil
	}
	if !delivers {
		return nil
	}
	if q == nil {
		q = &queue{copy: stored, sender: s, id: sub.ID, number: number, rewinds: rewinds}
	}
	q.stopWait = sub.StopWait()
	s.mu.Lock()
	s.queues[number], s.watched[number] = q, 1
	s.mu.Unlock()
	s.dispatcher.Set(s.target(sub, q), q, stored.Saved())
	return nil
}
