package ingest

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/hookd/hookd/internal/atproto/jetstream"
	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/source"
	"github.com/hookd/hookd/internal/subs"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
	"github.com/hookd/hookd/store"
	"github.com/hookd/hookd/subscribe"
)

const (
	// rewind covers the seqs that a Jetstream server may issue again after it crashes.
	rewind = 4096
	// refilterAfter lets a burst of changes to the subscriptions cost one reconnection.
	refilterAfter = 100 * time.Millisecond
	// quietFor is how long a socket must be silent for it to have nothing left to replay.
	quietFor = 10 * time.Minute
)

var errRefilter = errors.New("the subscriptions need another filter")

// A tail reads Jetstream's socket, asking for no more than the subscriptions need.
type tail struct {
	p       *Pipeline
	changes chan struct{}

	filtering sync.Mutex // taken before mu
	filter    jetstream.Filter
	stale     bool // the connection was made with an earlier filter

	mu        sync.Mutex
	position  subscribe.Position // Time is when Jetstream witnessed Seq
	changedAt time.Time          // of the first change that the filter does not yet reflect
	epochs    []epoch
	upstream  wire.Upstream
	rows      uint64
}

// An epoch is an earlier filter. A wider one resumes from the same cursor, and must not bring up the past.
type epoch struct {
	until  time.Time
	passes func(*jetstream.Event) bool
}

func newTail(p *Pipeline) *tail {
	t := &tail{p: p, changes: make(chan struct{}, 1), position: p.saved, upstream: wire.Upstream{Kind: "jetstream", URL: p.Jetstream.URL}}
	t.filter = t.needed()
	return t
}

func (t *tail) status() (wire.Upstream, uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	u := t.upstream
	u.Cursor = t.position.Seq
	return u, t.rows
}

func (t *tail) changed(tx *store.Tx, _, _ *subs.Subscription) {
	tx.AfterCommit(func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.changedAt.IsZero() {
			t.changedAt = time.Now()
		}
		select {
		case t.changes <- struct{}{}:
		default:
		}
	})
}

func (t *tail) needed() jetstream.Filter {
	var filters []match.Filter
	for _, s := range t.p.Registry.All() {
		if s.Live() {
			filters = append(filters, s.Filters...)
		}
	}
	f, needed := source.JetstreamFilter(filters)
	if !needed {
		return jetstream.Filter{Kinds: []string{event.KindSync}} // the rarest kind keeps the socket open for next to nothing
	}
	// Without syncs, the creates that restate a repository would look new.
	return f.Including(&jetstream.Event{Kind: event.KindSync}).Including(&jetstream.Event{Kind: event.KindAccount})
}

func (t *tail) run(ctx context.Context) error {
	for failures := 0; ctx.Err() == nil; {
		start := time.Now()
		err := t.readUntilStale(ctx)
		if ctx.Err() != nil || errors.Is(err, errRefilter) {
			continue
		}
		t.mu.Lock()
		t.upstream.Connected, t.upstream.LastError = false, err.Error()
		t.mu.Unlock()
		if failures++; time.Since(start) > 10*time.Second {
			failures = 1
		}
		t.p.Log.Warn("disconnected from Jetstream", "error", err)
		_ = backoff.Sleep(ctx, backoff.Wait(failures, 250*time.Millisecond, 30*time.Second))
	}
	return nil
}

func (t *tail) readUntilStale(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	_ = t.refilter(ctx) // there is no connection to end yet
	t.stale = false
	filter := t.filter
	var helpers sync.WaitGroup
	helpers.Go(func() { t.keepCursorFresh(ctx) })
	helpers.Go(func() {
		for ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case <-t.changes:
				if err := t.refilter(ctx); err != nil {
					cancel(err)
				}
			}
		}
	})
	cancel(t.read(ctx, filter))
	helpers.Wait()
	return context.Cause(ctx)
}

// refilter takes in changes to the subscriptions, and returns errRefilter if the connection no longer suits them.
func (t *tail) refilter(ctx context.Context) error {
	t.filtering.Lock()
	defer t.filtering.Unlock()
	t.mu.Lock()
	since := t.changedAt
	t.mu.Unlock()
	if !since.IsZero() {
		_ = backoff.Sleep(ctx, refilterAfter)
		t.mu.Lock()
		t.changedAt = time.Time{}
		t.mu.Unlock()
		if next := t.needed(); !reflect.DeepEqual(next, t.filter) {
			t.mu.Lock()
			t.epochs = append(t.epochs[max(len(t.epochs)-63, 0):], epoch{since, t.filter.Matcher()})
			t.mu.Unlock()
			t.filter, t.stale = next, true
		}
	}
	if t.stale {
		return errRefilter
	}
	return nil
}

// read follows one connection, from the best cursor that the server takes.
func (t *tail) read(ctx context.Context, filter jetstream.Filter) error {
	t.mu.Lock()
	from := t.position
	t.mu.Unlock()
	if from == (subscribe.Position{}) {
		return t.readFromNow(ctx, filter, nil)
	}
	for _, after := range slices.Compact([]int64{max(from.Seq-rewind, 0), from.Seq}) {
		err := t.p.Jetstream.Tail(ctx, filter, after, t.opened, func(row *jetstream.Event) error {
			if row.Seq > from.Seq && from.Seq > 0 || row.Witnessed.After(from.Time) {
				return t.take(ctx, row)
			}
			return nil
		})
		if !errors.Is(err, jetstream.ErrCursorTooOld) {
			return err
		}
	}
	return t.readFromNow(ctx, filter, &subscribe.Gap{From: from.Time, To: time.Now(), Cause: "Jetstream no longer has the cursor"})
}

func (t *tail) readFromNow(ctx context.Context, filter jetstream.Filter, gap *subscribe.Gap) error {
	now, after := subscribe.Position{Time: time.Now()}, int64(-1)
	if tip := t.findTip(ctx); tip.Seq > 0 {
		now, after = tip, tip.Seq
	}
	return t.p.Jetstream.Tail(ctx, filter, after, func() {
		t.mu.Lock()
		t.position = now
		t.mu.Unlock()
		t.p.inbox.add(&item{gap: gap}, 0, now)
		t.opened()
	}, func(row *jetstream.Event) error { return t.take(ctx, row) })
}

func (t *tail) opened() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.upstream.Connected {
		t.p.Log.Info("connected to Jetstream", "url", t.upstream.URL)
	}
	t.upstream.Connected, t.upstream.LastError = true, ""
}

func (t *tail) take(ctx context.Context, row *jetstream.Event) error {
	// A row from a stale filter would carry the cursor past those that the new one wants.
	if err := t.refilter(ctx); err != nil {
		return err
	}
	now := time.Now()
	t.mu.Lock()
	t.rows++
	// An imported record shows its original time, so the position's never goes back.
	t.position = subscribe.Position{Seq: row.Seq, Time: slices.MaxFunc([]time.Time{t.position.Time, row.Witnessed}, time.Time.Compare)}
	t.upstream.LastEvent, t.upstream.LagMs = now.UTC().Truncate(time.Millisecond), max(now.Sub(t.position.Time).Milliseconds(), 0)
	t.epochs = slices.DeleteFunc(t.epochs, func(e epoch) bool { return t.position.Time.After(e.until) })
	position, wanted := t.position, len(t.epochs) == 0 || t.epochs[0].passes(row)
	t.mu.Unlock()
	if wanted {
		t.p.inbox.add(&item{row: row, did: row.DID, readAt: now}, len(row.Record)+256, position)
	} else {
		t.p.inbox.moveTo(position)
	}
	return nil
}

// keepCursorFresh moves the cursor along under a quiet filter, where it would otherwise leave the server's window.
// It notes where the whole stream is, and takes that as the cursor if nothing comes for a good while after.
func (t *tail) keepCursorFresh(ctx context.Context) {
	var tip subscribe.Position
	for _, seen := t.status(); backoff.Sleep(ctx, quietFor) == nil && t.refilter(ctx) == nil; {
		t.mu.Lock()
		quiet := t.rows == seen
		if seen = t.rows; quiet && tip.Seq > t.position.Seq {
			t.position = tip
			t.p.inbox.moveTo(tip)
		}
		t.mu.Unlock()
		if quiet {
			tip = t.findTip(ctx)
		}
	}
}

// findTip returns the position just before the network's next event, or zero if none comes soon.
func (t *tail) findTip(ctx context.Context) (tip subscribe.Position) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	_ = t.p.Jetstream.Tail(ctx, jetstream.Filter{}, -1, func() { time.AfterFunc(250*time.Millisecond, cancel) }, func(row *jetstream.Event) error {
		tip = subscribe.Position{Seq: row.Seq - 1, Time: row.Witnessed.Add(-time.Microsecond)}
		return context.Canceled
	})
	return tip
}
