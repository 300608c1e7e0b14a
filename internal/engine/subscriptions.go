package engine

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
)

// Save stores a new or changed subscription, starts the history that it asks for, and puts it in the registry.
// All that happens in one Change, so no event is routed in between. before is nil for a new subscription.
// Calls of Save and Delete must not overlap.
func (e *Engine) Save(before, after *subscription.Subscription) error {
	var refusal error
	after.HadBackfill = after.Backfill == nil && before != nil && before.HasHadBackfill()
	err := e.db.Update(func(c *state.Change) {
		if refusal = c.PutSubscription(after); refusal != nil {
			return
		}
		if before != nil || after.Backfill != nil {
			e.planHistory(c, before, after)
		}
		e.forgetTreesOfNewlyNamed(c, after)
		e.registry.Replace(before, after)
	})
	return errors.Join(err, refusal)
}

// Delete removes a subscription and all that is queued for it.
func (e *Engine) Delete(s *subscription.Subscription) error {
	e.SetJetstreamError(s.Number, "")
	return e.db.Update(func(c *state.Change) {
		c.DeleteSubscription(s.Number)
		delete(e.deferring, s.Number)
		e.registry.Replace(s, nil)
		e.addWorkAfter(c, s.Number, Work{Stale: true})
	})
}

// forgetTreesOfNewlyNamed keeps a chain gap from being reported for the time before an account was named.
// hookd then read only some of its commits, so the next one need not follow its head.
func (e *Engine) forgetTreesOfNewlyNamed(c *state.Change, s *subscription.Subscription) {
	for did := range s.NamedAccounts() {
		if e.registry.Index.Named([]byte(did)) {
			continue
		}
		if head := c.Head(did); head.Tree != nil {
			head.Tree = nil
			c.SetHead(did, head)
		}
	}
}

// planHistory makes the jobs that a new or changed subscription needs, and cancels those that it no longer does.
func (e *Engine) planHistory(c *state.Change, before, after *subscription.Subscription) {
	e.addWorkAfter(c, after.Number, Work{}) // A change of state alone may let paused work go on.
	startsOver := before == nil || !subscription.SameBackfill(before, after)
	if !startsOver && before.Set == after.Set {
		return
	}
	accounts := namedAccounts(after)
	e.cancelJobs(c, after.Number, func(j *state.Job) bool { return startsOver || !j.Unnamed && !accounts[j.DID] })
	namedBefore := namedAccounts(before)
	if startsOver {
		e.resetProgress(c, after)
	} else {
		maps.DeleteFunc(accounts, func(did string, _ bool) bool { return namedBefore[did] })
	}
	if after.Backfill == nil || startsOver && after.BackfillsFromJetstream() {
		return
	}
	jetstreamRunning := after.BackfillsFromJetstream() && c.Progress(after.Number).Phase != state.Passing
	for _, did := range slices.Sorted(maps.Keys(accounts)) {
		scope := state.Scope{Subscription: after.Number, DID: did}
		j := &state.Job{Scope: scope, Phase: state.Holding, Task: state.Backfill, FirstHistory: true, ToldStatus: c.Job(scope).ToldStatus}
		j.HadLive = before != nil && before.Live() && c.Head(did).Rev != "" &&
			(namedBefore[did] || slices.Contains(c.SubscriptionsSentAccount([]byte(did)), after.Number))
		if jetstreamRunning || c.Coverage(scope).Rev != "" {
			j.Task = state.Resync // The receiver may have records of the account that no longer exist.
		}
		startOver(c, j)
		j.Salt = j.AskedAt.String()
		c.SetJob(j)
	}
}

// cancelJobs ends the downloads of some of a subscription's jobs, and has their held events released.
func (e *Engine) cancelJobs(c *state.Change, number uint64, unwanted func(*state.Job) bool) {
	var jobs []*state.Job
	c.VisitJobs(state.Scope{Subscription: number}, func(j *state.Job) bool {
		if j.DID != state.Deferred && unwanted(j) {
			jobs = append(jobs, j)
		}
		return true
	})
	for _, j := range jobs {
		if j.Rev != "" && j.Task != state.Repair { // The rest of the records will not come as history after all.
			covered := c.Coverage(j.Scope)
			covered.SetRevAfter(j.After, "")
			c.SetCoverage(j.Scope, covered)
		}
		e.addWorkAfter(c, number, Work{Stale: true})
		c.SetJob(&state.Job{Scope: j.Scope, Phase: afterHolding(j.Phase), Serial: c.NewSerial()})
	}
}

// resetProgress ends any history from Jetstream, and begins the one that a subscription now asks for.
func (e *Engine) resetProgress(c *state.Change, s *subscription.Subscription) {
	old := c.Progress(s.Number)
	if old.Phase == state.Skipping || !old.SkippedFrom.IsZero() {
		e.enqueue(c, event.NewGap("", event.Gap{Reason: event.GapExpired, From: old.SkippedFrom, To: time.Now()}), nil, s.Number)
	}
	e.addWorkAfter(c, s.Number, Work{Stale: old.Phase != state.Passing})
	p := &state.Progress{Phase: afterHolding(old.Phase), Serial: c.NewSerial(), HeldFrom: time.Now()}
	if s.BackfillsFromJetstream() {
		p.Phase = state.Holding
	}
	c.SetProgress(s.Number, p)
}

// startOver makes a job send the whole repository, from a download that begins no earlier than now.
func startOver(c *state.Change, j *state.Job) {
	j.Serial, j.AskedAt, j.Rev, j.After = c.NewSerial(), time.Now().UTC(), "", ""
	j.Through = max(j.Through, c.Head(j.DID).Rev)
}
