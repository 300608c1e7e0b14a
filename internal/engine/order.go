package engine

import (
	"bytes"
	"cmp"
	"time"

	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/wire"
)

// This file keeps live events in order with history. An event meets three checks in turn:
//
//  1. passOrHold: history from Jetstream holds the events of all accounts.
//  2. passOrHoldAccount: a job that sends a whole repository holds the events of that account, and one for a labeler its labels.
//  3. passUnlessCovered: an event that history has already brought is dropped.
//
// A held event carries on from the next check when it is released.

const (
	// maxJetstreamHold is how long live events are held before Jetstream is left to bring them itself.
	maxJetstreamHold = 5 * time.Minute
	// holdSpacePercent is the share of --max-disk that held events may take.
	holdSpacePercent = 20
)

// Past these shares of the hold space, in percent, only a subscription that holds little may hold more.
const (
	deferredShare = 25
	holdingShare  = 75
	// A release is quick, so the events that arrive during it get room beyond the rest.
	releasingShare = 125
)

// passOrHold reports whether a live event goes into a subscription's queue now.
func (e *Engine) passOrHold(c *state.Change, s *subscription.Subscription, ev *event.Event) bool {
	if ev.Kind == event.KindLabel {
		return !s.HasHadBackfill() || e.passOrHoldAccount(c, s, ev)
	}
	if jobs, _ := e.db.JobsSize(); !s.HasHadBackfill() && jobs == 0 { // Nothing can be held.
		return !e.registry.Index.Named(ev.DID) || e.passUnlessCovered(c, s, ev)
	}
	p := c.Progress(s.Number)
	e.planAuthor(c, s, p, ev)
	if p.Phase == state.Passing {
		return e.passOrHoldAccount(c, s, ev)
	}
	all, full := state.Scope{Subscription: s.Number}, e.holdSpaceFull(c, s.Number, shareOf(p.Phase))
	switch {
	case p.Phase == state.Skipping && ev.Kind == event.KindMember: // Jetstream will not bring it.
		return e.passOrHoldAccount(c, s, ev)
	case p.Phase == state.Skipping:
	case p.Phase == state.Holding && s.BackfillReachesPresent() && (full || time.Since(p.HeldFrom) > maxJetstreamHold):
		p.Phase, p.SkippedFrom = state.Skipping, cmp.Or(p.SkippedFrom, p.HeldFrom)
		c.SetProgress(s.Number, p)
	case full:
		e.reportOverflow(c, all)
	default:
		c.Hold(all, ev)
	}
	return false
}

func (e *Engine) passOrHoldAccount(c *state.Change, s *subscription.Subscription, ev *event.Event) bool {
	j := c.Job(scopeOf(s, ev))
	switch {
	case j.Phase == state.Passing:
		return e.passUnlessCovered(c, s, ev)
	case !e.holdSpaceFull(c, s.Number, shareOf(j.Phase)):
		c.Hold(j.Scope, ev)
	case ev.Kind == event.KindLabel: // No resync can make up for it.
		e.reportOverflow(c, state.Scope{Subscription: s.Number})
	default:
		j.Overflowed = true
		c.SetJob(j)
		e.reportOverflow(c, j.Scope)
	}
	return false
}

func shareOf(p state.Phase) int64 {
	if p == state.Releasing {
		return releasingShare
	}
	return holdingShare
}

func scopeOf(s *subscription.Subscription, ev *event.Event) state.Scope {
	if ev.Kind == event.KindLabel {
		return state.Scope{Subscription: s.Number, DID: state.LabelsOf + ev.Label.Src}
	}
	return state.Scope{Subscription: s.Number, DID: string(ev.DID)}
}

// holdSpaceFull reports whether a subscription has no room to hold another event. The space beyond a share is kept
// for subscriptions that hold little, so that one which is paused cannot take all of it.
func (e *Engine) holdSpaceFull(c *state.Change, number uint64, share int64) bool {
	_, used := e.db.HeldSize()
	space := e.db.MaxBytes() / 100 * holdSpacePercent
	return used > space/100*share && (used > space || c.HeldBytes(number) > space/64)
}

// reportOverflow accounts for a live event that there was no room to hold.
func (e *Engine) reportOverflow(c *state.Change, scope state.Scope) {
	now := time.Now()
	e.noteLoss(c, scope, event.Gap{Reason: event.GapExpired, From: now, To: now})
	e.sendGaps(c)
}

// passUnlessCovered reports whether a live event that nothing holds back is news to the subscription.
// It also starts a resync or a new member's history if the event calls for one.
func (e *Engine) passUnlessCovered(c *state.Change, s *subscription.Subscription, ev *event.Event) bool {
	if ev.Kind == event.KindMember {
		if s.Backfill != nil {
			e.planForMemberEvent(c, s, ev)
		}
		return true
	}
	if ev.Kind == event.KindLabel {
		cameAsHistory, _ := c.HistoryMarker(s.Number, ev.ID())
		return !cameAsHistory
	}
	scope := scopeOf(s, ev)
	covered, rev := c.Coverage(scope), string(ev.Rev)
	if s.Backfill == nil {
		return ev.Kind != event.KindCommit || !cameBeforeCancel(covered, ev) && passUnlessRepaired(c, scope, covered, ev)
	}
	if s.BackfillsFromJetstream() && e.cameFromJetstream(c, s, covered, ev) {
		return false
	}
	if ev.Kind == event.KindAccount && c.HasJob(scope) {
		j := c.Job(scope)
		j.ToldStatus = ev.Status
		c.SetJob(j)
	}
	switch {
	case ev.IsAccountDeletion():
		covered.Deleted = true
		c.SetCoverage(scope, covered)
		if j := c.Job(scope); j.Task != state.NoTask {
			j.Task, j.Error = state.NoTask, ""
			c.SetJob(j)
		}
	case covered.Deleted && (ev.Active || rev != ""):
		// The account is back. The receiver has dropped its records, though history may have been fetched after
		// the account's return and so cover the commits that follow. Only sending the repository again is safe.
		covered.Deleted = false
		c.SetCoverage(scope, covered)
		e.requestResync(c, s, scope, rev, ev.ID())
		return ev.Kind == event.KindAccount
	case ev.Active:
		e.retryFailedJob(c, scope)
	case ev.Kind == event.KindSync:
		if rev > covered.Rev {
			e.requestResync(c, s, scope, rev, rev)
		}
		return false // The job sends its own sync event, so that the records follow it directly.
	}
	return rev == "" || rev > covered.RevAt(ev.Path())
}

// cameBeforeCancel reports whether a backfill that has since been cancelled brought a commit's event.
// History from Jetstream may have stopped in the middle of its last commit.
func cameBeforeCancel(covered state.Coverage, ev *event.Event) bool {
	rev, through := string(ev.Rev), covered.RevAt(ev.Path())
	return covered.Source == wire.FromRepos && rev <= through || covered.Source == wire.FromJetstream && rev < through
}

// cameFromJetstream reports whether a live event is a marker that history from Jetstream has already brought.
//
// Jetstream's compaction hides the commits before an account's deletion. If such a commit then arrives live, the
// receiver gets it after the deletion, so the deletion is sent again when it arrives live too.
func (e *Engine) cameFromJetstream(c *state.Change, s *subscription.Subscription, covered state.Coverage, ev *event.Event) bool {
	if len(ev.Rev) > 0 {
		scope := scopeOf(s, ev)
		if deletion := c.HistoryDeletion(scope); deletion != "" && string(ev.Rev) > covered.Rev {
			c.SetHistoryMarker(s.Number, deletion, true)
			c.SetHistoryDeletion(scope, "")
		}
		return false
	}
	found, resend := c.HistoryMarker(s.Number, ev.ID())
	if resend {
		c.SetHistoryMarker(s.Number, ev.ID(), false)
		again := *ev
		again.Salt = state.ResendSalt
		if e.passUnlessCovered(c, s, &again) {
			e.routeTo(c, s, e.matchWithinBudget(s, &again))
		}
	}
	return found
}

// passUnlessRepaired keeps a record from being sent both live and by a repair, whichever comes first.
func passUnlessRepaired(c *state.Change, scope state.Scope, covered state.Coverage, ev *event.Event) bool {
	if string(ev.Rev) > covered.Rev && !c.HasJob(scope) {
		return true
	}
	if rev, cid := c.SentVersion(scope.Subscription, ev.URI()); string(ev.Rev) <= rev && len(cid) > 0 && bytes.Equal(cid, ev.CID) {
		return false
	}
	c.SetSentVersion(scope.Subscription, ev)
	return true
}
