package engine

import (
	"time"

	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/state"
)

// applyEvent handles an event that comes without a commit: a label, an identity or account event, or anything
// from Jetstream.
func (e *Engine) applyEvent(c *state.Change, in *Input) {
	ev, readAt := in.Event, in.ReadAt
	if ev.Kind == event.KindLabel {
		if e.isNew(c, ev) {
			e.updateLabelSets(c, ev)
			e.routeLive(c, ev, in)
		}
		return
	}
	if len(ev.Rev) > 0 && !e.advanceHead(c, ev, readAt) {
		return
	}
	if ev.Kind == event.KindCommit {
		e.updateSets(c, ev, in)
	}
	ev.Sets = e.setsAtPlace(ev.DID, in)
	if !e.concerns(&c.View, ev) || !e.isNew(c, ev) {
		return
	}
	if ev.Kind == event.KindAccount {
		if predatesHead(c, ev, readAt) || !noteStatus(c, state.Scope{DID: string(ev.DID)}, ev, readAt) {
			e.reject(rejectOldStatus)
			return
		}
		e.updateSetsOfAccount(c, ev)
	}
	e.route(c, ev)
}

// noteStatus reports whether an account event is the scope's latest, and if so records its time.
//
// A move between hosts sends a deactivation and an activation by different clocks, so an activation may be a little
// older than the event before it.
func noteStatus(c *state.Change, scope state.Scope, ev *event.Event, readAt time.Time) (isLatest bool) {
	const activationSkew = time.Minute
	sentAt, last := event.SentAt(ev.Time, readAt), c.StatusTime(scope)
	if sentAt.After(last) {
		c.SetStatusTime(scope, sentAt)
	}
	if ev.Active {
		sentAt = sentAt.Add(activationSkew)
	}
	return !sentAt.Before(last)
}

// predatesHead reports whether an account has committed since an event that says it is inactive.
func predatesHead(c *state.Change, ev *event.Event, readAt time.Time) bool {
	head := c.Head(string(ev.DID))
	return !ev.Active && head.Rev != "" && event.SentAt(ev.Time, readAt).Add(ClockSkew).Before(syntax.TIDTime(head.Rev))
}

// isNew recognises by its id an event that comes again under a new sequence number.
func (e *Engine) isNew(c *state.Change, ev *event.Event) bool {
	isNew := c.NoteEvent(ev.ID())
	if !isNew {
		e.reject(rejectRepeat)
	}
	return isNew
}

// advanceHead keeps an account's head for Jetstream's commits and syncs, and reports whether the event is to go on.
//
// After a sync, Jetstream sends the whole repository again as creates under the sync's rev. Those stop here: they
// must not reach a bot, and a subscription with a backfill downloads the repository for itself.
func (e *Engine) advanceHead(c *state.Change, ev *event.Event, readAt time.Time) bool {
	did, rev, isSync := string(ev.DID), string(ev.Rev), ev.Kind == event.KindSync
	head, named := c.Head(did), e.registry.Named(ev.DID)
	if rev < head.Rev || rev == head.Rev && head.FromSync {
		return false
	}
	// A delete does not show that all before it was read. Compaction keeps it, and drops the writes that a sync overrides.
	if isSync || named && rev > head.Rev && ev.Operation != event.Delete {
		c.SetHead(did, state.Head{Rev: rev, At: readAt, FromSync: isSync})
	}
	if isSync && named && rev > head.Rev {
		gap := chainGap{did: did, after: head.Rev, through: rev, from: head.At, to: readAt, certain: head.Rev != "", filtered: true}
		e.repair(c, gap, ClockSkew)
	}
	return !isSync || rev > head.Rev
}
