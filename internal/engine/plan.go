package engine

import (
	"maps"
	"slices"
	"time"

	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
)

// This file decides which jobs a backfill needs. The accounts in dids get theirs at once, and each set gets a plan.

// planHistory makes the jobs that a new or changed subscription needs, and cancels those that it no longer does.
func (e *Engine) planHistory(c *state.Change, before, after *subscription.Subscription) {
	e.addWorkAfter(c, after.Number, Work{}) // A change of state alone may let paused work go on.
	startsOver := before == nil || !subscription.SameBackfill(before, after)
	if !startsOver && before.Compiled == after.Compiled {
		return
	}
	accounts, labelers := namedAccounts(after), labelScopes(after)
	e.cancelJobs(c, after.Number, func(j *state.Job) bool {
		return startsOver || !j.Unnamed && !accounts[j.DID] && !labelers[j.DID] && len(e.setsNaming(after, j.DID)) == 0
	})
	if startsOver {
		e.resetProgress(c, after)
	}
	if after.Backfill == nil {
		return
	}
	hadLabelers, namedBefore := labelScopes(before), namedAccounts(before)
	for did := range labelers {
		if startsOver || !hadLabelers[did] {
			scope := state.Scope{Subscription: after.Number, DID: did}
			c.SetJob(&state.Job{Scope: scope, Phase: state.Holding, Task: state.PastLabels, FirstHistory: true, Serial: c.NewSerial()})
		}
	}
	if startsOver && after.BackfillsFromJetstream() {
		return
	}
	for _, did := range slices.Sorted(maps.Keys(accounts)) {
		if startsOver || !namedBefore[did] {
			hadLive := before != nil && before.Live() && e.mayHaveRecords(c, after, did, namedBefore[did] || len(e.setsNaming(before, did)) > 0)
			e.planAccount(c, after, did, hadLive)
		}
	}
	e.planSets(c, before, after, startsOver)
}

// labelScopes returns the DIDs of the scopes in which a subscription gets past labels.
func labelScopes(s *subscription.Subscription) map[string]bool {
	scopes := map[string]bool{}
	if s != nil && s.Backfill != nil && s.Backfill.Labels {
		for labeler := range s.FilterLabelers() {
			scopes[state.LabelsOf+labeler] = true
		}
	}
	return scopes
}

// mayHaveRecords reports whether a subscription may have been sent any of an account's records live.
func (e *Engine) mayHaveRecords(c *state.Change, s *subscription.Subscription, did string, wasNamed bool) bool {
	return c.Head(did).Rev != "" && (wasNamed || slices.Contains(c.SubscriptionsSentAccount([]byte(did)), s.Number))
}

// planAccount gives an account the job that sends its whole repository.
func (e *Engine) planAccount(c *state.Change, s *subscription.Subscription, did string, hadLive bool) *state.Job {
	scope := state.Scope{Subscription: s.Number, DID: did}
	j := &state.Job{Scope: scope, Phase: state.Holding, Task: state.Backfill, FirstHistory: true, HadLive: hadLive, ToldStatus: c.Job(scope).ToldStatus}
	jetstreamRunning := s.BackfillsFromJetstream() && c.Progress(s.Number).Phase != state.Passing
	if covered := c.Coverage(scope); jetstreamRunning || covered.Rev != "" || covered.Left {
		j.Task = state.Resync // The receiver may have records of the account that no longer exist.
	}
	startOver(c, j)
	j.Salt = j.AskedAt.String()
	c.SetJob(j)
	return j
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
		e.cancelJob(c, j)
	}
}

func (e *Engine) cancelJob(c *state.Change, j *state.Job) {
	if j.Rev != "" && j.Task != state.Repair { // The rest of the records will not come as history after all.
		covered := c.Coverage(j.Scope)
		covered.SetRevAfter(j.After, "")
		c.SetCoverage(j.Scope, covered)
	}
	c.SetJob(&state.Job{Scope: j.Scope, Phase: afterHolding(j.Phase), Serial: c.NewSerial()})
	e.addWorkAfter(c, j.Subscription, Work{Stale: true})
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
