package history

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hookd/hookd/internal/atproto/jetstream"
	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/engine"
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/source"
	"github.com/hookd/hookd/internal/state"
)

// A jetstreamReader is one attempt at a subscription's history from Jetstream: first its archive, and then its socket.
type jetstreamReader struct {
	*runner
	backfill engine.JetstreamBackfill
	client   *jetstream.Client
	filter   jetstream.Filter

	rows     []engine.Row // These have been read and not yet queued.
	bytes    int          // This is about the size of their events.
	through  int64        // Every row up to this sequence number is queued or in rows.
	tip      int64        // The archive ends at this one.
	queuedAt time.Time    // Progress was last recorded then.
}

// backfillFromJetstream returns when the subscription needs no more history from Jetstream, and the live events
// that were held behind it have been released. It returns only the database's errors.
func (r *runner) backfillFromJetstream(ctx context.Context) error {
	defer r.Engine.SetJetstreamError(r.number, "")
	for failures := 0; ctx.Err() == nil; {
		progress, err := r.DB.Progress(r.number)
		s := r.Registry.ByNumber(r.number)
		if err != nil || s == nil || progress.Phase == state.Passing {
			return err
		}
		if progress.Phase == state.Releasing {
			if err := r.release(ctx, state.Scope{Subscription: r.number}); err != nil {
				return err
			}
			continue
		}
		if !r.Engine.SetsReady(s) {
			return nil
		}
		reader := &jetstreamReader{runner: r, backfill: engine.JetstreamBackfill{Subscription: s, Progress: *progress}}
		err = reader.read(ctx)
		if reader.backfill.Progress.Cursor > progress.Cursor {
			failures = 0
		}
		if err == nil || errors.Is(err, engine.ErrStale) || ctx.Err() != nil {
			r.Engine.SetJetstreamError(r.number, "")
			continue
		}
		failures++
		// It is routine for the socket to have moved on while the archive was read. The next attempt reads the new part.
		if failures > 1 || !errors.Is(err, jetstream.ErrCursorTooOld) {
			r.showError(err)
			r.Log.Warn("history from Jetstream is held up", "subscription", s.ID, "error", err)
			r.sleep(ctx, time.Now().Add(backoff.Wait(failures, 250*time.Millisecond, 5*time.Minute)))
		}
	}
	return nil
}

func (r *runner) showError(err error) { r.Engine.SetJetstreamError(r.number, err.Error()) }

func (j *jetstreamReader) read(ctx context.Context) error {
	s := j.backfill.Subscription
	if s.Backfill == nil {
		return engine.ErrStale
	}
	j.client = j.Jetstream()
	j.client.OnRetry = j.showError
	j.filter, _ = source.JetstreamFilter(s.Filters)
	if !j.backfill.Progress.Planned {
		if err := j.findFirstRow(ctx); err != nil {
			return err
		}
	}
	j.through, j.queuedAt = j.backfill.Progress.Cursor, time.Now()
	if s.Backfill.BeforeSeq == 0 || j.through < s.Backfill.BeforeSeq {
		if err := j.readArchive(ctx, s.Backfill.BeforeSeq); err != nil {
			return err
		}
	}
	if s.BackfillReachesPresent() {
		return j.catchUp(ctx)
	}
	return j.Engine.EndBackfill(&j.backfill)
}

func (j *jetstreamReader) findFirstRow(ctx context.Context) (err error) {
	asked, after := j.backfill.Subscription.Backfill, int64(0)
	if !asked.Since.IsZero() {
		if after, err = j.client.SeqBefore(ctx, asked.Since); err != nil {
			return err
		}
	}
	return j.Engine.SetFirstRow(&j.backfill, max(after, asked.AfterSeq))
}

func (j *jetstreamReader) readArchive(ctx context.Context, before int64) error {
	end, err := j.client.Archive(ctx, j.filter, j.through, before,
		func(row *jetstream.Event) error { return j.add(ctx, row) },
		func(through, tip int64) error {
			j.through, j.tip = max(j.through, through), tip
			if time.Since(j.queuedAt) < time.Second {
				return nil
			}
			return j.queue(ctx)
		})
	if err != nil {
		return err
	}
	j.through = max(j.through, end)
	return j.queue(ctx)
}

func (j *jetstreamReader) add(ctx context.Context, row *jetstream.Event) (err error) {
	s := j.backfill.Subscription
	if row.Witnessed.Before(s.Backfill.Since) {
		j.through = row.Seq
		return nil
	}
	m := engine.Match{Event: source.JetstreamEvent(row, false)}
	if row.Kind != event.KindIdentity { // An identity event is matched once it has its handle.
		if m, err = j.Engine.Match(ctx, s, m.Event); err != nil {
			return err
		}
	}
	j.through = row.Seq
	if !m.Matches && row.Operation == event.Create { // Anything else may be a follow-up.
		return nil
	}
	j.rows = append(j.rows, engine.Row{Match: m, Seq: row.Seq, Witnessed: row.Witnessed, Restated: row.Resync})
	j.bytes += len(row.Record) + eventOverhead
	if j.bytes < engine.ChunkBytes {
		return nil
	}
	return j.queue(ctx)
}

// queue hands the rows that have been read to the engine.
func (j *jetstreamReader) queue(ctx context.Context) error {
	if err := j.waitForReceiver(ctx, 0); err != nil {
		return err
	}
	if err := j.matchIdentityRows(ctx); err != nil {
		return err
	}
	err := j.Engine.QueueRows(&j.backfill, j.rows, j.through, j.tip)
	clear(j.rows)
	j.rows, j.bytes, j.queuedAt = j.rows[:0], 0, time.Now()
	j.Engine.SetJetstreamError(j.number, "")
	return err
}

// matchIdentityRows gives each identity event that the subscription may get its account's present handle.
func (j *jetstreamReader) matchIdentityRows(ctx context.Context) error {
	s := j.backfill.Subscription
	var lookups errgroup.Group
	lookups.SetLimit(16)
	authors := map[string]bool{} // An earlier row of this chunk may make the identity event a follow-up.
	for i := range j.rows {
		row, did := &j.rows[i], string(j.rows[i].Event.DID)
		if row.Event.Kind == event.KindCommit {
			authors[did] = true
		}
		if row.Event.Kind != event.KindIdentity {
			continue
		}
		isAuthor := authors[did]
		lookups.Go(func() error {
			row.Event.Handle = syntax.InvalidHandle
			gets, err := j.Engine.Gets(s, row.Event)
			if gets || isAuthor {
				if id, err := j.Resolver.Resolve(ctx, did, false); err == nil {
					row.Event.Handle = j.Resolver.VerifiedHandle(ctx, id)
				}
			}
			if err == nil {
				row.Match, err = j.Engine.Match(ctx, s, row.Event)
			}
			return err
		})
	}
	return errors.Join(lookups.Wait(), ctx.Err())
}
