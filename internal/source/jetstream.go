package source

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
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/wakeup"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/subscribe"
)

const (
	// reissuedSeqs is how many sequence numbers a Jetstream server may issue again after it crashes.
	reissuedSeqs = 4096
	// refilterDelay lets a burst of changes to the subscriptions cost one reconnection.
	refilterDelay = 100 * time.Millisecond
	// maxOldFilters bounds the earlier filters that are remembered while the reader is behind.
	maxOldFilters = 64
)

// These end a connection on purpose.
var (
	errRefilter = errors.New("the subscriptions need another filter")
	errSilent   = errors.New("the socket has been silent")
)

// A jetstreamReader reads Jetstream's socket, and asks it for no more than the subscriptions need.
type jetstreamReader struct {
	Parts
	client  *jetstream.Client
	inbox   *inbox
	changed chan struct{}
	// quietTime is how long the socket may be silent before the cursor is brought up to date.
	quietTime time.Duration
	goal      *jetstream.Event // After a silence, the connection is widened to include this row, and ends there.

	filterMu sync.Mutex // It is taken before mu.
	filter   jetstream.Filter
	outdated bool // The connection was made with an earlier filter.

	mu         sync.Mutex
	position   subscribe.Position // Its Time is when Jetstream witnessed its Seq.
	changedAt  time.Time          // This is the time of the first change that filter does not reflect, or zero.
	oldFilters []oldFilter
	upstream   wire.Upstream
	downSince  time.Time // This is when the last connection that worked ended, or the reader began.
	rows       uint64
}

// An oldFilter still applies to the rows from before it was replaced. A wider filter resumes from the same cursor,
// and would otherwise bring a new subscription events from before it existed.
type oldFilter struct {
	until  time.Time
	passes func(*jetstream.Event) bool
}

func newJetstreamReader(parts Parts, client *jetstream.Client, inbox *inbox, from subscribe.Position) *jetstreamReader {
	j := &jetstreamReader{
		Parts: parts, client: client, inbox: inbox, changed: make(chan struct{}, 1), quietTime: 10 * time.Minute,
		downSince: time.Now(), position: from, upstream: wire.Upstream{Kind: "jetstream", URL: client.URL},
	}
	j.filter = j.neededFilter()
	return j
}

func (j *jetstreamReader) status() wire.Upstream {
	j.mu.Lock()
	defer j.mu.Unlock()
	u := j.upstream
	u.Cursor = j.position.Seq
	if !u.Connected {
		u.LagMs += timeDown(j.downSince).Milliseconds()
	}
	return u
}

func (j *jetstreamReader) framesRead() uint64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.rows
}

func (j *jetstreamReader) subscriptionsChanged() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.changedAt.IsZero() {
		j.changedAt = time.Now()
	}
	wakeup.Send(j.changed)
}

func (j *jetstreamReader) neededFilter() jetstream.Filter {
	filters := j.Engine.PreviewedFilters()
	for s := range j.Registry.All() {
		if s.Live() {
			filters = append(filters, s.Filters...)
		}
	}
	f, needed := JetstreamFilter(append(filters, filtersOfSets(j.Registry.Sets.All())...))
	if !needed {
		return jetstream.Filter{Kinds: []string{event.KindSync}} // The rarest kind keeps the socket open at little cost.
	}
	// The engine needs these whatever the filters say. Without syncs, restated records would look new.
	return f.Including(&jetstream.Event{Kind: event.KindSync}).Including(&jetstream.Event{Kind: event.KindAccount})
}

func (j *jetstreamReader) run(ctx context.Context) error {
	for failures := 0; ctx.Err() == nil; {
		start, rows := time.Now(), j.framesRead()
		err := j.readUntilOutdated(ctx)
		j.goal = nil
		if errors.Is(err, errSilent) {
			j.goal = j.nextRow(ctx)
		}
		if ctx.Err() != nil || errors.Is(err, errRefilter) || errors.Is(err, errSilent) {
			continue
		}
		j.mu.Lock()
		if j.upstream.Connected && (j.rows > rows || time.Since(start) > 10*time.Second) {
			j.downSince = time.Now()
		}
		j.upstream.Connected, j.upstream.LastError = false, err.Error()
		j.mu.Unlock()
		failures++
		if time.Since(start) > 10*time.Second {
			failures = 1
		}
		j.Log.Warn("disconnected from Jetstream", "error", err)
		_ = backoff.Sleep(ctx, backoff.Wait(failures, 250*time.Millisecond, 30*time.Second))
	}
	return nil
}

// readUntilOutdated follows one connection, until it fails or the subscriptions need another filter.
func (j *jetstreamReader) readUntilOutdated(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	_ = j.refilter(ctx) // There is no connection to end yet.
	j.outdated = false
	filter := j.filter
	if j.goal != nil {
		filter = filter.Including(j.goal)
	}
	var watchers sync.WaitGroup
	watchers.Go(func() { cancel(j.watchForSilence(ctx)) })
	watchers.Go(func() {
		for ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case <-j.changed:
				if err := j.refilter(ctx); err != nil {
					cancel(err)
				}
			}
		}
	})
	cancel(j.read(ctx, filter))
	watchers.Wait()
	return context.Cause(ctx)
}

// refilter takes in changes to the subscriptions, and returns errRefilter if the connection no longer suits them.
func (j *jetstreamReader) refilter(ctx context.Context) error {
	j.filterMu.Lock()
	defer j.filterMu.Unlock()
	j.mu.Lock()
	changedAt := j.changedAt
	j.mu.Unlock()
	if !changedAt.IsZero() {
		_ = backoff.Sleep(ctx, refilterDelay)
		j.mu.Lock()
		j.changedAt = time.Time{}
		j.mu.Unlock()
		if next := j.neededFilter(); !reflect.DeepEqual(next, j.filter) {
			j.mu.Lock()
			j.oldFilters = append(j.oldFilters[max(len(j.oldFilters)+1-maxOldFilters, 0):], oldFilter{changedAt, j.filter.Matcher()})
			j.mu.Unlock()
			j.filter, j.outdated = next, true
		}
	}
	if j.outdated {
		return errRefilter
	}
	return nil
}

// read resumes a little before the cursor if the server allows it, else at the cursor, and else from now with a gap.
func (j *jetstreamReader) read(ctx context.Context, filter jetstream.Filter) error {
	j.mu.Lock()
	from := j.position
	j.mu.Unlock()
	if from == (subscribe.Position{}) {
		return j.readFromNow(ctx, filter, nil)
	}
	for _, after := range slices.Compact([]int64{max(from.Seq-reissuedSeqs, 0), from.Seq}) {
		err := j.client.Tail(ctx, filter, after, j.connected, func(row *jetstream.Event) error {
			if row.Seq > from.Seq && from.Seq > 0 || row.Witnessed.After(from.Time) {
				return j.readRow(ctx, row)
			}
			return nil
		})
		if !errors.Is(err, jetstream.ErrCursorTooOld) {
			return err
		}
	}
	return j.readFromNow(ctx, filter, &subscribe.Gap{From: from.Time, To: time.Now(), Cause: "Jetstream no longer has the cursor"})
}

func (j *jetstreamReader) readFromNow(ctx context.Context, filter jetstream.Filter, gap *subscribe.Gap) error {
	now, after := subscribe.Position{Time: time.Now()}, int64(-1)
	if next := j.nextRow(ctx); next != nil && next.Seq > 1 {
		now, after = subscribe.Position{Seq: next.Seq - 1, Time: next.Witnessed.Add(-time.Microsecond)}, next.Seq-1
	}
	return j.client.Tail(ctx, filter, after, func() {
		j.mu.Lock()
		j.position = now
		j.mu.Unlock()
		j.inbox.start(now, gap)
		j.connected()
	}, func(row *jetstream.Event) error { return j.readRow(ctx, row) })
}

func (j *jetstreamReader) connected() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !j.upstream.Connected {
		j.Log.Info("connected to Jetstream", "url", j.upstream.URL)
	}
	j.upstream.Connected, j.upstream.LastError = true, ""
}

func (j *jetstreamReader) readRow(ctx context.Context, row *jetstream.Event) error {
	// A row from an outdated filter would move the cursor past rows that only the new filter passes.
	if err := j.refilter(ctx); err != nil {
		return err
	}
	now := time.Now()
	j.mu.Lock()
	j.rows++
	j.position.Seq = row.Seq
	if row.Witnessed.After(j.position.Time) { // An imported record has its original time, which may be long ago.
		j.position.Time = row.Witnessed
	}
	j.upstream.LastEvent, j.upstream.LagMs = wire.Time(now), max(now.Sub(j.position.Time).Milliseconds(), 0)
	j.oldFilters = slices.DeleteFunc(j.oldFilters, func(f oldFilter) bool { return j.position.Time.After(f.until) })
	position, wanted := j.position, len(j.oldFilters) == 0 || j.oldFilters[0].passes(row)
	j.mu.Unlock()
	if wanted {
		j.inbox.add(&item{WaitingEvent: state.WaitingEvent{Row: row, DID: row.DID, ReadAt: now}}, len(row.Record)+256, position)
	} else {
		j.inbox.moveTo(position)
	}
	if j.goal != nil && row.Seq >= j.goal.Seq {
		return errRefilter
	}
	return nil
}

// watchForSilence returns errSilent once the socket has brought nothing for quietTime.
//
// The cursor has to move under a quiet filter too, or it would leave the server's window. But a stalled socket is just
// as silent, so silence never moves it. The next connection asks for one new row of the network as well, and reading up
// to that row shows that nothing was missed.
func (j *jetstreamReader) watchForSilence(ctx context.Context) error {
	for {
		before := j.framesRead()
		if err := backoff.Sleep(ctx, j.quietTime); err != nil {
			return err
		}
		if j.framesRead() == before {
			return errSilent
		}
	}
}

// nextRow returns the network's next event, or nil if none comes soon.
func (j *jetstreamReader) nextRow(ctx context.Context) (next *jetstream.Event) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	_ = j.client.Tail(ctx, jetstream.Filter{}, -1, func() { time.AfterFunc(250*time.Millisecond, cancel) }, func(row *jetstream.Event) error {
		next = row
		return context.Canceled
	})
	return next
}
