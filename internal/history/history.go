// Package history downloads the records that subscriptions could not get live, for backfills, resyncs and repairs.
//
// The engine decides what is needed, and writes it down as jobs. Each subscription that has any gets a runner, a
// goroutine that downloads and verifies repositories (repository.go), reads Jetstream (jetstream.go) or replays labelers
// (labels.go), and hands the events to the engine a chunk at a time. The engine records progress together with each chunk,
// so nothing in this package has to survive a restart. Sets of accounts are loaded in the same way (sets.go).
//
// After an upstream gap, an audit finds the accounts that need a job (audit.go). In a cluster, other nodes do most of
// the downloading (remote.go).
package history

import (
	"context"
	"log/slog"
	"net/http"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/atproto/jetstream"
	"github.com/hookd/hookd/internal/atproto/pds"
	"github.com/hookd/hookd/internal/atproto/relay"
	"github.com/hookd/hookd/internal/engine"
	"github.com/hookd/hookd/internal/source"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/subscription/lifecycle"
)

// Options are the parts that history relies on. All but OtherNode are required.
type Options struct {
	DB        *state.DB
	Registry  *subscription.Registry
	Engine    *engine.Engine
	Lifecycle *lifecycle.Manager
	Repos     *source.Repos
	Labelers  *source.Labelers
	Relay     *relay.Client
	Resolver  *identity.Resolver
	Guarded   *http.Client             // for PDSes
	Jetstream func() *jetstream.Client // makes a new client
	Folder    string                   // holds repositories while they are read
	Log       *slog.Logger

	// OtherNode reaches the [Downloader] that is to fetch an account, or returns nil for this node. It is nil outside a cluster.
	OtherNode func(did string) http.RoundTripper
}

type service struct {
	Options
	pds       *pds.Client
	downloads *downloads

	mu      sync.Mutex
	runners map[uint64]*runner // by subscription
}

// Run does the engine's jobs, loads of sets and audits until ctx ends, or until the database cannot be read.
func Run(ctx context.Context, o Options) error {
	s := &service{Options: o, pds: pds.NewClient(o.Guarded), runners: map[uint64]*runner{}}
	s.downloads = newDownloads(s.pds, o.Resolver, o.Folder, downloadSpace(o.DB.MaxBytes()))
	s.downloads.removeLeftovers()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.runAudits(ctx) })
	group.Go(func() error { return (&setLoader{service: s, busy: map[uint32]attempt{}}).run(ctx, group) })
	for {
		select {
		case <-ctx.Done():
			return group.Wait()
		case <-o.Engine.WorkReady():
			for number, work := range o.Engine.TakeWork() {
				s.wake(ctx, group, number, work)
			}
		}
	}
}

// wake has a subscription's runner look at its jobs again, or starts one.
func (s *service) wake(ctx context.Context, group *errgroup.Group, number uint64, work engine.Work) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.runners[number]
	if r == nil {
		r = newRunner(s, number)
		s.runners[number] = r
		group.Go(func() error { return r.run(ctx) })
		return
	}
	if work.Stale {
		r.stopDownloads()
	}
	r.wake()
}
