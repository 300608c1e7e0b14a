package ingest

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/hookd/hookd/internal/subs"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/store"
)

// settleFor bounds how long an API call waits for a stream that its subscription needs.
const settleFor = 3 * time.Second

// Labelers keeps one stream open to each labeler for as long as a subscription names it.
type Labelers struct {
	Services
	client  *http.Client
	running sync.WaitGroup

	mu      sync.Mutex
	ctx     context.Context // nil unless Run is running
	streams map[string]*labeler
}

// NewLabelers must be called before the registry is shared. Labelers' hosts are strangers', so client must be guarded.
func NewLabelers(s Services, client *http.Client) *Labelers {
	m := &Labelers{Services: s, client: client, streams: map[string]*labeler{}}
	for _, sub := range s.Registry.All() {
		m.changed(nil, nil, sub)
	}
	s.Registry.Follow(subs.Follower{Changed: m.changed, Settle: m.settle, Describe: m.describe})
	return m
}

// Run reads until ctx ends.
func (m *Labelers) Run(ctx context.Context) {
	m.mu.Lock()
	m.ctx = ctx
	for _, l := range m.streams {
		m.startLocked(l)
	}
	m.mu.Unlock()
	<-ctx.Done()
	m.mu.Lock()
	m.ctx = nil
	m.mu.Unlock()
	m.running.Wait()
}

func (m *Labelers) startLocked(l *labeler) {
	if m.ctx != nil {
		var ctx context.Context
		ctx, l.stop = context.WithCancel(m.ctx)
		m.running.Go(func() { l.run(ctx) })
	}
}

func (m *Labelers) changed(tx *store.Tx, before, after *subs.Subscription) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for did := range before.Labelers() {
		if l := m.streams[did]; l != nil {
			delete(l.vouchers, before.Number())
		}
	}
	wanted := map[string]bool{}
	for did := range after.Labelers() {
		if wanted[did] = after.Live(); !wanted[did] {
			continue
		}
		l := m.streams[did]
		if l == nil {
			l = &labeler{
				Labelers: m, did: did, pace: rate.NewLimiter(guestLabelRate, guestLabelRate),
				subscribers: map[uint64]bool{}, vouchers: map[uint64]bool{}, stop: func() {},
			}
			m.streams[did] = l
			m.startLocked(l)
		}
		if l.subscribers[after.Number()] = true; !after.Guest {
			l.vouchers[after.Number()] = true
		}
	}
	for did := range before.Labelers() {
		if l := m.streams[did]; l != nil && !wanted[did] {
			if delete(l.subscribers, before.Number()); len(l.subscribers) == 0 {
				l.stop()
				delete(m.streams, did)
				tx.Delete(store.Cursors, l.cursorKey()) // the next subscriber starts live
			}
		}
	}
}

func (m *Labelers) settle(s *subs.Subscription) {
	awaitBriefly(func() bool {
		var stats wire.Stats
		m.describe(s, &stats)
		return !slices.ContainsFunc(stats.Upstreams, isConnecting)
	})
}

func isConnecting(u wire.Upstream) bool { return !u.Connected && u.LastError == "" }

func awaitBriefly(done func() bool) {
	for deadline := time.Now().Add(settleFor); !done() && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
}

func (m *Labelers) describe(s *subs.Subscription, stats *wire.Stats) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, did := range slices.Compact(slices.Sorted(s.Labelers())) {
		if l := m.streams[did]; l != nil {
			stats.Upstreams = append(stats.Upstreams, l.statusLocked())
		}
	}
}

// Status describes every labeler's stream.
func (m *Labelers) Status() (all []wire.Upstream) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for l := range maps.Values(m.streams) {
		all = append(all, l.statusLocked())
	}
	slices.SortFunc(all, func(a, b wire.Upstream) int { return cmp.Compare(a.DID, b.DID) })
	return all
}
