package source

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hookd/hookd/internal/atproto/jetstream"
	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/engine"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/subscribe"
	"github.com/hookd/hookd/verify"
)

// batchEvery spaces the batches of a steady stream. Each costs two syncs of the disk, however little it holds.
const batchEvery = 25 * time.Millisecond

// ReposOptions say where the events of repositories come from.
type ReposOptions struct {
	Relay     string
	Jetstream *jetstream.Client // If this is set, it is read in place of Relay.
	VerifyAll bool              // Commits that nobody wants are verified too.
	Cores     int               // This many verify at once. 0 is GOMAXPROCS.
}

// A reader puts one upstream's events into the inbox.
type reader interface {
	run(ctx context.Context) error
	status() wire.Upstream
	framesRead() uint64
	subscriptionsChanged()
}

// Repos follows the repositories of the network, through a relay or Jetstream.
type Repos struct {
	Parts
	verifyAll bool
	upstream  state.Upstream
	reader    reader
	inbox     *inbox
	lookups   *lookups

	// Only the goroutine that makes batches uses these.
	verifiers    []verify.Verifier
	retries      retries
	saved        subscribe.Position // The database has this cursor.
	lastUpstream state.Upstream     // The database says that this was read last.

	scanAfter, priorityScanAfter string // The two scans of the waiting accounts go on after these DIDs.
}

// NewRepos prepares to read from where the last run stopped.
func NewRepos(parts Parts, o ReposOptions) (r *Repos, err error) {
	r = &Repos{
		Parts: parts, verifyAll: o.VerifyAll, upstream: state.Relay(o.Relay), retries: newRetries(),
		verifiers: make([]verify.Verifier, cmp.Or(o.Cores, runtime.GOMAXPROCS(0))),
	}
	if o.Jetstream != nil {
		r.upstream = state.Jetstream(o.Jetstream.URL)
	}
	if r.saved, err = r.DB.Cursor(r.upstream); err != nil {
		return nil, err
	}
	if r.lastUpstream, err = r.DB.LastUpstream(); err != nil {
		return nil, err
	}
	if err := r.forgetStaleCursor(); err != nil {
		return nil, err
	}
	r.inbox = newInbox(r.saved, int(min(r.DB.MaxBytes()/32, 2<<20)))
	r.lookups = newLookups(r.Resolver, r.Registry.Named, r.inbox.wake)
	if o.Jetstream != nil {
		r.reader = newJetstreamReader(parts, o.Jetstream, r.inbox, r.saved)
	} else {
		r.reader = newRelayReader(parts, o, r.inbox, r.saved)
	}
	return r, nil
}

// forgetStaleCursor keeps hookd from going back over a time that it has read elsewhere, if either side is Jetstream.
// Only commits from relays have heads by which to recognise them, so the others would be delivered again.
func (r *Repos) forgetStaleCursor() error {
	if r.lastUpstream == r.upstream || r.lastUpstream == "" {
		return nil
	}
	leftJetstream, err := r.DB.LastJetstreamAt()
	if r.upstream.IsJetstream() || r.lastUpstream.IsJetstream() || r.saved.Time.Before(leftJetstream) {
		r.saved = subscribe.Position{}
	}
	return err
}

// Status describes the connection. Its lag includes the time that events spend in hookd before they are queued.
func (r *Repos) Status() wire.Upstream {
	u := r.reader.status()
	u.LagMs += r.inbox.delay().Milliseconds()
	return u
}

// FramesRead counts the frames or rows read so far.
func (r *Repos) FramesRead() uint64 { return r.reader.framesRead() }

// SubscriptionsChanged lets a source that filters upstream ask for what the subscriptions now need.
func (r *Repos) SubscriptionsChanged() { r.reader.subscriptionsChanged() }

// Run reads until ctx ends, and then applies what it has read.
func (r *Repos) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	defer r.lookups.wait()
	stop := context.AfterFunc(ctx, r.inbox.close)
	defer stop()
	group.Go(func() error {
		if err := r.reader.run(ctx); ctx.Err() == nil {
			return err
		}
		return nil
	})
	group.Go(func() error { return r.applyBatches(ctx) })
	if err := group.Wait(); err != nil {
		return err
	}
	return r.applyBatch(ctx)
}

func (r *Repos) applyBatches(ctx context.Context) error {
	tick := time.NewTicker(time.Second) // The cursor moves even while no frame is wanted.
	defer tick.Stop()
	for {
		var ticked bool
		select {
		case <-ctx.Done():
			return nil
		case <-r.inbox.ready:
		case <-tick.C:
			ticked = true
			if err := errors.Join(r.checkWaiting(ctx), r.Engine.SendDueGaps()); err != nil {
				return err
			}
		}
		start := time.Now()
		if err := r.applyBatch(ctx); err != nil {
			return err
		}
		if ticked {
			r.Registry.Sets.ForgetExpected()
		}
		if !r.inbox.halfFull() && !r.lookups.hasLeftovers() {
			_ = backoff.Sleep(ctx, batchEvery-time.Since(start))
		}
	}
}

// applyBatch takes what is in the inbox, and the waiting events whose look-ups have ended, to the engine.
func (r *Repos) applyBatch(ctx context.Context) error {
	items, loads, err := r.loadWaiting()
	if err != nil {
		return err
	}
	fresh, position := r.inbox.take()
	defer r.inbox.applied()
	items = append(items, fresh...)
	r.findKeys(items)
	r.forgetContext(fresh)
	r.verifyInParallel(items)
	if err := r.linkToVerified(items); err != nil {
		return err
	}

	b, err := r.newBatch(position)
	if err != nil {
		return err
	}
	for _, l := range loads {
		b.blocked[l.did] = l.after != 0
	}
	for _, it := range items {
		if err := r.sort(ctx, b, it); err != nil {
			return err
		}
	}
	if err := r.Engine.Apply(&b.Batch); err != nil {
		return err
	}
	r.saved = position
	if b.NewUpstream {
		r.lastUpstream = r.upstream
	}
	recycleFrames(fresh)
	for _, l := range loads {
		r.finishLoad(b, l)
	}
	if err := r.dropExpired(); err != nil {
		return err
	}
	return r.startMissingLookups(ctx)
}

// newBatch starts with a gap if this is the first batch from an upstream that hookd has no cursor for, after it has
// read another. The gap lasts until now, so it cannot be sent before the new upstream has been reached.
func (r *Repos) newBatch(position subscribe.Position) (*batch, error) {
	b := &batch{Batch: engine.Batch{Upstream: r.upstream}, blocked: map[string]bool{}, retried: map[string]bool{}, authors: map[string]bool{}}
	if position != r.saved {
		b.Position = position
	}
	b.NewUpstream = r.lastUpstream != r.upstream && position != subscribe.Position{}
	if !b.NewUpstream || r.lastUpstream == "" || r.saved != (subscribe.Position{}) {
		return b, nil
	}
	left, err := r.DB.Cursor(r.lastUpstream)
	if r.lastUpstream.IsJetstream() {
		b.LeftJetstream = left
	}
	if !left.Time.IsZero() {
		gap := subscribe.Gap{From: left.Time, To: time.Now(), Cause: "the upstream was changed"}
		b.Inputs = append(b.Inputs, engine.Input{Gap: &engine.Gap{Gap: gap}})
	}
	return b, err
}
