// Package ingest turns upstream streams into queued events.
//
// The goroutine that reads the stream drops what nobody could want, and adds the rest to a batch. A second
// goroutine takes the batch, verifies it on all cores, then applies it in stream order and commits it with the
// cursor in one transaction. So the cursor cannot pass an event that is not durable, and each account's events
// keep their order without any bookkeeping.
//
// Nothing in a batch waits for the network. An event whose account must first be looked up is parked on
// disk, with every later event of that account behind it, and rejoins a batch when the look-up ends.
package ingest

import (
	"cmp"
	"context"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/atproto/jetstream"
	"github.com/hookd/hookd/internal/backfill"
	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/route"
	"github.com/hookd/hookd/internal/subs"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/store"
	"github.com/hookd/hookd/subscribe"
	"github.com/hookd/hookd/verify"
)

const (
	// commitEvery spaces commits under a steady stream. Each costs two syncs, however little it holds.
	commitEvery = 25 * time.Millisecond
	// parallelFrom is the batch size at which other cores save more than waking them costs.
	parallelFrom = 32
)

// Services are the parts that every stream feeds or relies on.
type Services struct {
	Store    *store.Store
	Registry *subs.Registry
	Router   *route.Router
	Resolver *identity.Resolver
	Reject   func(reason string) // counts something that was passed over
	Log      *slog.Logger
}

// Options configure a Pipeline.
type Options struct {
	Services
	History   *backfill.Backfiller
	Relay     string
	Jetstream *jetstream.Client // if set, its live tail is read in place of Relay
	VerifyAll bool
	Cores     int // that verify at once; 0 is GOMAXPROCS
}

// A source reads one upstream into the pipeline's inbox.
type upstream interface {
	run(ctx context.Context) error
	status() (upstream wire.Upstream, frames uint64)
}

// A Pipeline follows the repositories of the network.
type Pipeline struct {
	Options
	source    upstream
	cursorKey string
	inbox     *inbox
	lookups   *lookups

	// Only the goroutine that applies batches uses these.
	verifiers []verify.Verifier
	saved     subscribe.Position
	lastHost  string          // the key of the cursor that was saved last
	blocked   map[string]bool // accounts with an event that had to wait, in this batch
	sideScan  string          // where lookUpPastCrowd stopped
}

// An item is one thing from upstream on its way through a batch. At most one of frame, row and gap is set.
type item struct {
	frame *subscribe.Frame
	row   *jetstream.Event
	gap   *subscribe.Gap

	did    string
	readAt time.Time
	wanted bool   // its envelope or record says so; else apply decides
	parked uint64 // its number in store.Waiting, if it comes from there
	lookup *lookup

	identity *identity.Identity // nil if it is not at hand
	checked  bool
	result   verify.Result
	err      error
}

// New must be called before the registry is shared.
func New(o Options) *Pipeline {
	p := &Pipeline{Options: o, verifiers: make([]verify.Verifier, cmp.Or(o.Cores, runtime.GOMAXPROCS(0))), blocked: map[string]bool{}}
	p.cursorKey = "firehose " + o.Relay
	if o.Jetstream != nil {
		p.cursorKey = "jetstream " + o.Jetstream.URL
	}
	p.saved = loadPosition(o.Store, p.cursorKey)
	o.Store.View(func(tx *store.Tx) { p.lastHost = string(tx.Get(store.Cursors, lastHostKey)) })
	p.inbox = newInbox(p.saved, int(min(o.Store.Limits().MaxBytes/32, 2<<20)))
	p.lookups = newLookups(o.Resolver, p.inbox.nudge)
	if o.Jetstream != nil {
		tail := newTail(p)
		p.source = tail
		o.Registry.Follow(subs.Follower{Changed: tail.changed})
	} else {
		p.source = newFirehose(p)
	}
	o.Registry.Follow(subs.Follower{Changed: p.unlinkNewlyNamed, Describe: p.describe})
	return p
}

// Status describes the upstream, and counts the frames read from it.
func (p *Pipeline) Status() (upstream wire.Upstream, frames uint64) { return p.source.status() }

func (p *Pipeline) describe(s *subs.Subscription, stats *wire.Stats) {
	if s.ReadsRepos() {
		upstream, _ := p.Status()
		stats.Upstreams = append(stats.Upstreams, upstream)
	}
}

// Run reads until ctx ends, and then commits what it has read.
func (p *Pipeline) Run(ctx context.Context) error {
	g, ctx := errgroup.WithContext(ctx)
	defer p.lookups.wait()
	stop := context.AfterFunc(ctx, p.inbox.close)
	defer stop()
	g.Go(func() error {
		if err := p.source.run(ctx); ctx.Err() == nil {
			return err
		}
		return nil
	})
	g.Go(func() error { return p.applyBatches(ctx) })
	if err := g.Wait(); err != nil {
		return err
	}
	return p.applyBatch(ctx)
}

func (p *Pipeline) applyBatches(ctx context.Context) error {
	tick := time.NewTicker(time.Second) // for the cursor, when no frame is wanted
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-p.inbox.ready:
		case <-tick.C:
			p.lookups.rescan()
			p.lookUpPastCrowd(ctx)
		}
		start := time.Now()
		if err := p.applyBatch(ctx); err != nil {
			return err
		}
		if !p.inbox.halfFull() && !p.lookups.behind() {
			_ = backoff.Sleep(ctx, commitEvery-time.Since(start))
		}
	}
}

func (p *Pipeline) applyBatch(ctx context.Context) error {
	items, leftOver := p.unpark()
	fresh, position := p.inbox.take()
	items = append(items, fresh...)
	defer p.inbox.done()
	for _, it := range items {
		p.prepare(it)
	}
	p.verifyAll(items)

	clear(p.blocked)
	newHost := p.lastHost != p.cursorKey && position != (subscribe.Position{})
	if len(items) == 0 && !newHost && !p.waitingOverdue() {
		if position != p.saved {
			p.savePosition(position)
		}
	} else if err := p.Store.Update(func(tx *store.Tx) {
		if newHost {
			p.noticeNewHost(tx)
		}
		for _, it := range items {
			p.apply(ctx, tx, it)
		}
		p.trimWaiting(tx)
		p.savePosition(position)
	}); err != nil {
		return err
	}
	recycle(fresh)
	for _, l := range leftOver {
		if !p.blocked[l.did] { // else it needs a new look-up, which this one would stand in the way of
			p.lookups.putBack(l)
		}
	}
	p.lookUpWaiting(ctx)
	return nil
}

// prepare finds the key for an item. It runs in stream order, so an #identity event affects only what follows it.
func (p *Pipeline) prepare(it *item) {
	switch {
	case it.isIdentity() && it.parked == 0:
		p.Resolver.Invalidate(it.did)
	case it.wanted:
		it.identity, it.err = p.Resolver.Cached(it.did)
	}
}

func (p *Pipeline) verifyAll(items []*item) {
	var next atomic.Int64
	work := func(v *verify.Verifier) {
		for i := int(next.Add(1)) - 1; i < len(items); i = int(next.Add(1)) - 1 {
			if it := items[i]; it.identity != nil {
				it.verify(v)
			}
		}
	}
	var helpers sync.WaitGroup
	for i := 1; i < len(p.verifiers) && len(items) >= parallelFrom; i++ {
		helpers.Go(func() { work(&p.verifiers[i]) })
	}
	work(&p.verifiers[0])
	helpers.Wait()
}

func (p *Pipeline) apply(ctx context.Context, tx *store.Tx, it *item) {
	if it.gap != nil {
		p.applyGap(tx, it.gap)
	}
	if it.did == "" {
		return
	}
	if waiting, _ := p.Store.Size(store.Waiting); !p.blocked[it.did] && (it.parked != 0 || waiting == 0 || !p.isWaiting(tx, it.did)) {
		if p.tryApply(tx, it) {
			p.removeParked(tx, it)
			return
		}
		p.lookups.start(ctx, it.did, p.Registry.Index.Named([]byte(it.did)), it.isIdentity())
	}
	p.blocked[it.did] = true
	if it.parked == 0 {
		p.park(tx, it)
	}
}

// tryApply returns false, having changed nothing, if the item must wait for a look-up.
func (p *Pipeline) tryApply(tx *store.Tx, it *item) bool {
	if it.frame != nil && (it.frame.Kind == subscribe.Commit || it.frame.Kind == subscribe.Sync) {
		return p.applySigned(tx, it)
	}
	return p.applyUnsigned(tx, it)
}
