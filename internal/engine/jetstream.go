package engine

import (
	"errors"
	"time"

	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/wire"
)

// overlapWindow is how recent a row of history must be for the live stream to bring the same event too.
const overlapWindow = maxJetstreamHold + 10*time.Minute

// A JetstreamBackfill is one attempt at a subscription's history from Jetstream. Package history passes it to the
// methods in this file, which keep its Progress current. They return ErrStale once the subscription has changed.
type JetstreamBackfill struct {
	Subscription *subscription.Subscription
	Progress     state.Progress
}

func (e *Engine) updateBackfill(b *JetstreamBackfill, edit func(*state.Change, *state.Progress)) error {
	number, stale := b.Subscription.Number, ErrStale
	err := e.db.Update(func(c *state.Change) {
		s, p := e.registry.ByNumber(number), c.Progress(number)
		if s != nil && p.Serial == b.Progress.Serial && s.Compiled == b.Subscription.Compiled && subscription.SameBackfill(s, b.Subscription) {
			edit(c, p)
			c.SetProgress(number, p)
			b.Progress, stale = *p, nil
		}
	})
	return errors.Join(err, stale)
}

// SetFirstRow records the sequence number after which history starts.
func (e *Engine) SetFirstRow(b *JetstreamBackfill, after int64) error {
	return e.updateBackfill(b, func(_ *state.Change, p *state.Progress) { p.Planned, p.First, p.Cursor = true, after, after })
}

// A Row is one event of Jetstream's history.
type Row struct {
	Match
	Seq       int64
	Witnessed time.Time // Jetstream saw it then.
	Restated  bool      // The archive says that it is a record sent again after a sync.
}

// QueueRows queues rows and records that history is complete through a sequence number. The archive ends at tip.
func (e *Engine) QueueRows(b *JetstreamBackfill, rows []Row, through, tip int64) error {
	return e.updateBackfill(b, func(c *state.Change, p *state.Progress) {
		for _, row := range rows {
			if e.queueRow(c, b.Subscription, row, tip) && row.Event.Kind == event.KindCommit {
				p.Records++
			}
		}
		p.Cursor, p.Tip = through, max(p.Tip, tip)
	})
}

// queueRow also leaves the notes by which passUnlessCovered recognises the same event when it arrives live.
func (e *Engine) queueRow(c *state.Change, s *subscription.Subscription, row Row, tip int64) (queued bool) {
	ev := row.Event
	scope, rev := scopeOf(s, ev), string(ev.Rev)
	if ev.Kind == event.KindAccount && !noteStatus(c, scope, ev, row.Witnessed) {
		return false
	}
	// Unlike the archive, the socket does not say which creates are restated, but they have the rev of the sync.
	if row.Restated || ev.Operation == event.Create && row.Seq > tip && c.HistorySync(scope) == rev {
		ev.Salt = rev
	}
	queued = e.routeTo(c, s, row.Match)
	if queued && ev.Kind == event.KindSync {
		c.SetHistorySync(scope, rev)
	}
	if !s.Live() {
		return queued
	}
	mayArriveLive := time.Since(row.Witnessed) < overlapWindow && (queued || ev.Kind == event.KindSync)
	switch {
	case rev == "" && mayArriveLive:
		c.SetHistoryMarker(s.Number, ev.ID(), false)
		if ev.IsAccountDeletion() {
			c.SetHistoryDeletion(scope, ev.ID())
		}
	case rev != "" && (mayArriveLive || e.registry.Index.Named(ev.DID)):
		if covered := c.Coverage(scope); covered.Extend(rev) {
			covered.Source = wire.FromJetstream
			c.SetCoverage(scope, covered)
		}
	}
	return queued
}

// EndBackfill has the held events released, for a backfill that stops short of the present.
func (e *Engine) EndBackfill(b *JetstreamBackfill) error {
	return e.updateBackfill(b, func(_ *state.Change, p *state.Progress) { p.Phase = state.Releasing })
}

// CaughtUp reports that history has just reached Jetstream's live end, which has the network's commits up to a time.
//
// If live events have been held since before that time, nothing is missing between the two, and the phase becomes
// Releasing. If they are being skipped, holding starts again, and history must catch up once more.
func (e *Engine) CaughtUp(b *JetstreamBackfill, upTo time.Time) error {
	all := state.Scope{Subscription: b.Subscription.Number}
	for {
		err := e.updateBackfill(b, func(c *state.Change, p *state.Progress) {
			switch {
			case p.Phase == state.Holding && upTo.After(p.HeldFrom):
				p.Phase, p.SkippedFrom = state.Releasing, time.Time{}
			case p.Phase == state.Skipping:
				// What was held before skipping began has come from Jetstream by now.
				for _, h := range c.OldestHeld(all, chunkEvents, ChunkBytes) {
					if c.RemoveHeld(h); h.Event != nil && h.Event.Kind == event.KindMember {
						e.routeTo(c, b.Subscription, e.matchWithinBudget(b.Subscription, h.Event))
					}
				}
				if !c.HasHeld(all) {
					p.Phase, p.HeldFrom = state.Holding, time.Now()
				}
			}
		})
		if err != nil || b.Progress.Phase != state.Skipping {
			return err
		}
	}
}
