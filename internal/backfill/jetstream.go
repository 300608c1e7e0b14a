package backfill

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hookd/hookd/internal/atproto/jetstream"
	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/source"
	"github.com/hookd/hookd/internal/subs"
	"github.com/hookd/hookd/store"
)

// seamWidth is how recent a row must be for the firehose to bring it too.
const seamWidth = holdFor + 10*time.Minute

// A replay is one attempt at a subscription's history from Jetstream.
type replay struct {
	*runner
	client *jetstream.Client
	sub    *subs.Subscription
	filter jetstream.Filter
	saved  history

	rows      []*jetstream.Event // read and not yet queued
	bytes     int
	through   int64 // the seq through which everything is queued or in rows
	tip       int64
	flushedAt time.Time
}

// followHistory returns when the subscription has no history from Jetstream left to get.
func (r *runner) followHistory(ctx context.Context) {
	for failures := 0; ctx.Err() == nil && r.Store.Err() == nil; {
		y := &replay{runner: r}
		r.Store.View(func(tx *store.Tx) { y.saved = *loadHistory(tx, r.number) })
		if y.sub = r.Registry.ByNumber(r.number); y.sub == nil || y.saved.Phase == flowing {
			return
		}
		start := y.saved.Cursor
		err := y.advance(ctx)
		if y.saved.Cursor > start {
			failures = 0
		}
		if err == nil || errors.Is(err, errCalledOff) || ctx.Err() != nil {
			r.problem.Store(nil)
			continue
		}
		if failures++; failures > 1 || !errors.Is(err, jetstream.ErrCursorTooOld) { // which calls for a new plan, and is routine
			r.report(err)
			r.Log.Warn("history from Jetstream is held up", "subscription", y.sub.ID, "error", err)
			await(ctx, r.nudged, time.Now().Add(backoff.Wait(failures, 250*time.Millisecond, 5*time.Minute)))
		}
	}
}

func (r *runner) report(err error) { r.problem.Store(new(syntax.Clean(err.Error(), 300))) }

func (y *replay) advance(ctx context.Context) (err error) {
	if y.saved.Phase == releasing {
		return y.change(y.releaseHeld)
	}
	asked := y.sub.Backfill
	if asked == nil {
		return errCalledOff
	}
	y.client = &jetstream.Client{URL: y.Jetstream, Key: y.JetstreamKey, Log: y.Log, OnReject: y.Reject, OnRetry: y.report}
	y.filter, _ = source.JetstreamFilter(y.sub.Filters)
	if !y.saved.Planned {
		var first int64
		if !asked.Since.IsZero() {
			if first, err = y.client.SeqBefore(ctx, asked.Since); err != nil {
				return err
			}
		}
		first = max(first, asked.AfterSeq)
		if err := y.change(func(_ *store.Tx, h *history) { h.Planned, h.First, h.Cursor = true, first, first }); err != nil {
			return err
		}
	}
	y.through, y.flushedAt = y.saved.Cursor, time.Now()
	if asked.BeforeSeq == 0 || y.through < asked.BeforeSeq {
		if err := y.readArchive(ctx, asked.BeforeSeq); err != nil {
			return err
		}
	}
	if reachesPresent(asked) {
		return y.handOver(ctx)
	}
	return y.change(func(_ *store.Tx, h *history) { h.Phase = releasing })
}

func (y *replay) readArchive(ctx context.Context, before int64) error {
	sealed, err := y.client.Archive(ctx, y.filter, y.through, before,
		func(row *jetstream.Event) error { return y.add(ctx, row) },
		func(through, tip int64) error {
			if y.through, y.tip = max(y.through, through), tip; time.Since(y.flushedAt) < time.Second {
				return nil
			}
			return y.flush(ctx)
		})
	if err != nil {
		return err
	}
	y.through = max(y.through, sealed)
	return y.flush(ctx)
}

// change edits the progress in a transaction, unless the subscription has asked for something else since.
func (y *replay) change(edit func(*store.Tx, *history)) error {
	result := errCalledOff
	err := y.Store.Update(func(tx *store.Tx) {
		s, h := y.Registry.ByNumber(y.number), loadHistory(tx, y.number)
		if s != nil && h.Serial == y.saved.Serial && s.Set() == y.sub.Set() && !subs.RestartsHistory(y.sub, s) {
			edit(tx, h)
			saveHistory(tx, y.number, h)
			y.saved, result = *h, nil
		}
	})
	return errors.Join(err, result)
}

func (y *replay) releaseHeld(tx *store.Tx, h *history) {
	if y.takeHeld(tx, pair{number: y.number}, func(e *event.Event) bool {
		if y.gateAccount(tx, y.sub, e) {
			y.Router.Only(tx, y.sub, e)
		}
		return true
	}) {
		h.Phase = flowing
	}
}

func (y *replay) add(ctx context.Context, row *jetstream.Event) error {
	if y.through = row.Seq; row.Witnessed.Before(y.sub.Backfill.Since) {
		return nil
	}
	// Anything but a create may be owed because of an earlier row.
	if row.Operation == event.Create {
		if _, matches := y.sub.Set().Match(&source.JetstreamEvent(row, false).Event); !matches {
			return nil
		}
	}
	if y.rows, y.bytes = append(y.rows, row), y.bytes+len(row.Record)+envelopeBytes; y.bytes < chunkBytes {
		return nil
	}
	return y.flush(ctx)
}

// flush queues the rows that have been read, with the cursor.
func (y *replay) flush(ctx context.Context) error {
	if err := y.awaitRoom(ctx, 0); err != nil {
		return err
	}
	events := make([]*event.Event, len(y.rows))
	for i, row := range y.rows {
		events[i] = source.JetstreamEvent(row, false)
	}
	if y.resolveHandles(ctx, events); ctx.Err() != nil {
		return ctx.Err()
	}
	err := y.change(func(tx *store.Tx, h *history) {
		for i, e := range events {
			if y.queueRow(tx, y.rows[i], e) && e.Kind == event.KindCommit {
				h.Records++
			}
		}
		h.Cursor, h.Tip = y.through, max(h.Tip, y.tip)
	})
	clear(y.rows)
	y.rows, y.bytes, y.flushedAt = y.rows[:0], 0, time.Now()
	y.problem.Store(nil)
	return err
}

// resolveHandles gives the identity events that may be owed their accounts' handles as they are now.
func (y *replay) resolveHandles(ctx context.Context, events []*event.Event) {
	var owed []*event.Event
	writers := map[string]bool{}
	y.Store.View(func(tx *store.Tx) {
		for _, e := range events {
			switch e.Kind {
			case event.KindCommit:
				writers[string(e.DID)] = true
			case event.KindIdentity:
				if e.Handle = event.InvalidHandle; writers[string(e.DID)] || y.Router.Owes(tx, y.sub, e) {
					owed = append(owed, e)
				}
			}
		}
	})
	var g errgroup.Group
	g.SetLimit(16)
	for _, e := range owed {
		g.Go(func() error {
			if id, err := y.Resolver.Resolve(ctx, string(e.DID), false); err == nil {
				e.Handle = y.Resolver.VerifiedHandle(ctx, id)
			}
			return nil
		})
	}
	_ = g.Wait()
}

// queueRow leaves behind what the gate needs to recognise the same event from the firehose.
func (y *replay) queueRow(tx *store.Tx, row *jetstream.Event, e *event.Event) (owed bool) {
	p, syncKey := pair{y.number, row.DID}, recentKey(y.number, "sync "+row.DID)
	recent := time.Since(row.Witnessed) < seamWidth
	// The socket does not say which creates restate a record, but they carry the rev of the sync before them.
	if row.Resync || row.Operation == event.Create && row.Seq > y.tip && string(tx.Get(store.Recent, syncKey)) == row.Rev {
		e.Salt = row.Rev
	}
	if owed = y.Router.Only(tx, y.sub, e); owed && row.Kind == event.KindSync {
		tx.Put(store.Recent, syncKey, e.Rev)
	}
	switch {
	case !y.sub.Live():
	case row.Rev == "" && owed && recent:
		if tx.Put(store.Recent, recentKey(y.number, e.ID()), nil); isDeletion(e) {
			tx.Put(store.Recent, deletionKey(p), []byte(e.ID()))
		}
	case row.Rev != "" && (recent && (owed || row.Kind == event.KindSync) || y.Registry.Index.Named(e.DID)):
		if row.Rev > y.floor(tx, p).rev {
			y.setFloor(tx, p, floor{rev: row.Rev})
		}
	}
	return owed
}
