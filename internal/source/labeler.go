package source

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/engine"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/subscribe"
)

// guestLabelRate is how many labels a second are read from a labeler that only guests name, and that may be a guest's own.
const guestLabelRate = 200

var (
	errLabelerMoved = errors.New("the labeler's endpoint changed")
	errNoLabeler    = errors.New("its DID document lacks a labeler service or an #atproto_label key")
)

// A labelReader reads one labeler's stream. It has goroutines of its own, so waiting for its key delays nothing else.
type labelReader struct {
	*Labelers
	did       string
	guestRate *rate.Limiter
	check     labelCheck
	retryDue  chan struct{} // It holds a value while a label waits for a retry.

	// Labelers.mu guards these.
	subscribers map[uint64]bool
	nonGuests   map[uint64]bool // These are the subscribers that are not guests'.
	stop        context.CancelFunc
	stream      *subscribe.Stream // It is nil until the labeler's endpoint is known.
	problem     string            // This says why the labeler cannot be read, if that is not the stream's fault.
}

func newLabelReader(l *Labelers, did string) *labelReader {
	return &labelReader{
		Labelers: l, did: did, guestRate: rate.NewLimiter(guestLabelRate, guestLabelRate), retryDue: make(chan struct{}, 1),
		subscribers: map[uint64]bool{}, nonGuests: map[uint64]bool{}, stop: func() {},
	}
}

func (r *labelReader) statusLocked() wire.Upstream {
	u := wire.Upstream{Kind: "labeler"}
	if r.stream != nil {
		u = describeStream("labeler", r.stream)
	}
	u.DID = r.did
	if r.problem != "" {
		u.LastError = r.problem
	}
	return u
}

func (r *labelReader) run(ctx context.Context) {
	for ctx.Err() == nil {
		id, err := r.resolve(ctx)
		if err != nil {
			return
		}
		if err := r.read(ctx, id.Labeler); ctx.Err() == nil && !errors.Is(err, errLabelerMoved) {
			r.setProblem(err)
			_ = backoff.Sleep(ctx, time.Minute)
		}
	}
}

// findLabeler returns an identity that has both an endpoint and a key.
func (l *Labelers) findLabeler(ctx context.Context, did string) (*identity.Identity, error) {
	id, err := l.Resolver.Resolve(ctx, did, true)
	if err == nil && !id.IsLabeler() {
		l.Resolver.Invalidate(did) // The next attempt must not get the same document from the cache.
		return nil, errNoLabeler
	}
	return id, err
}

// resolve tries until the labeler has an endpoint and a key, or ctx ends.
func (r *labelReader) resolve(ctx context.Context) (*identity.Identity, error) {
	for failures := 1; ; failures++ {
		id, err := r.findLabeler(ctx, r.did)
		r.setProblem(err)
		if err == nil {
			return id, nil
		}
		if err := backoff.Sleep(ctx, backoff.Wait(failures, time.Second, time.Minute)); err != nil {
			return nil, err
		}
	}
}

func (r *labelReader) setProblem(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.problem = ""
	if err != nil {
		r.problem = fmt.Sprintf("find the labeler: %v", err)
	}
}

// read follows one endpoint. A labeler that moves keeps its cursor, and the stream reports a gap if that does not fit.
func (r *labelReader) read(ctx context.Context, endpoint string) error {
	from, err := r.DB.Cursor(state.Labeler(r.did))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	inbox := newInbox(from, labelBatchBytes)
	context.AfterFunc(ctx, inbox.close)
	applyInTurn := func(b *engine.Batch) error {
		if err := r.applyInbox(ctx, inbox); err != nil {
			return err
		}
		return r.apply(ctx, b)
	}
	stream := &subscribe.Stream{
		URL: endpoint, Labels: true, Client: r.client, From: from, Log: r.Log.With("labeler", r.did), OnReject: r.Reject,
		OnFrame: func(f *subscribe.Frame) error {
			r.readFrame(ctx, f, inbox)
			return nil
		},
		OnListen: func(at subscribe.Position) error {
			return applyInTurn(&engine.Batch{Position: at, StartsStream: true})
		},
		OnGap: func(gap subscribe.Gap) error {
			return applyInTurn(&engine.Batch{Inputs: []engine.Input{{Gap: &engine.Gap{Gap: gap, Labeler: r.did}}}})
		},
	}
	r.mu.Lock()
	r.stream = stream
	r.mu.Unlock()

	r.check = labelCheck{} // The labels that failed on the last connection lie after the cursor.
	var watcher sync.WaitGroup
	watcher.Go(func() { cancel(r.applyBatches(ctx, inbox)) })
	watcher.Go(func() { cancel(r.retryLabels(ctx)) })
	watcher.Go(func() {
		for backoff.Sleep(ctx, 30*time.Second) == nil {
			if id, err := r.Resolver.Resolve(ctx, r.did, true); err == nil && id.Labeler != endpoint {
				cancel(errLabelerMoved)
			}
		}
	})
	cancel(stream.Run(ctx))
	watcher.Wait()
	return context.Cause(ctx)
}

// apply does nothing once the reader has been stopped, because its cursor may have been deleted.
func (r *labelReader) apply(ctx context.Context, b *engine.Batch) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	b.Upstream = state.Labeler(r.did)
	return r.Engine.Apply(b)
}
