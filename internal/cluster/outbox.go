package cluster

import (
	"context"
	"sync"
	"time"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/internal/cluster/stream"
	"github.com/hookd/hookd/internal/wakeup"
)

// reportEvery is about how much delivering is repeated when a node is killed.
const reportEvery = 100 * time.Millisecond

// An outbox collects a node's reports, and publishes them in order.
type outbox struct {
	*shared
	node  string
	moved chan struct{} // A move is published without waiting for the next tick.

	flushing sync.Mutex // It is taken before mu, and guards lastSeq.
	lastSeq  uint64

	mu           sync.Mutex
	waiting      []*report
	room         int // bytes that the last of those can still take
	count        uint64
	openBreakers int
}

func newOutbox(s *shared, node string) *outbox {
	return &outbox{shared: s, node: node, moved: make(chan struct{}, 1)}
}

// withRoom calls add with a report that has room for some more bytes.
func (o *outbox) withRoom(size int, add func(*report)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.waiting) == 0 || size > o.room {
		o.count++
		o.waiting, o.room = append(o.waiting, &report{Node: o.node, Number: o.count}), stream.MaxData
	}
	last := o.waiting[len(o.waiting)-1]
	o.room -= size
	add(last)
	last.OpenBreakers = o.openBreakers
}

func (o *outbox) addProgress(p progress) {
	o.withRoom(p.size(), func(r *report) { r.Progress = append(r.Progress, p) })
}

func (o *outbox) addStats(number uint64, stats deliver.Stats, openBreakers int) {
	o.withRoom(300+len(stats.LastError), func(r *report) {
		if r.Stats == nil {
			r.Stats = map[uint64]deliver.Stats{}
		}
		r.Stats[number], o.openBreakers = stats, openBreakers
	})
}

func (o *outbox) addMove(m move) {
	o.withRoom(9*(len(m.Released)+len(m.Kept)+len(m.Finished))+1, func(r *report) { r.Move, o.room = &m, 0 })
	wakeup.Send(o.moved)
}

// run publishes until ctx ends.
func (o *outbox) run(ctx context.Context) error {
	tick := time.NewTicker(reportEvery)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-tick.C:
		case <-o.moved:
		}
		if _, err := o.flush(ctx); err != nil && ctx.Err() == nil {
			return err
		}
	}
}

// flush publishes what has been added so far, and returns the number in the stream of the node's last report.
func (o *outbox) flush(ctx context.Context) (lastSeq uint64, err error) {
	o.flushing.Lock()
	defer o.flushing.Unlock()
	o.mu.Lock()
	reports := o.waiting
	o.room = 0
	o.mu.Unlock()
	for _, r := range reports {
		ctx, cancel := context.WithTimeout(ctx, writeTimeout)
		seq, err := o.reports.Append(ctx, o.subject(reportsSubject), encode(r))
		cancel()
		if err != nil {
			return 0, err
		}
		o.mu.Lock()
		o.lastSeq, o.waiting[0], o.waiting = seq, nil, o.waiting[1:]
		o.mu.Unlock()
	}
	return o.lastSeq, nil
}
