package engine

import (
	"maps"
	"slices"
	"time"

	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
)

// This file decides which jobs a backfill needs.
//
// The accounts in dids get theirs at once. A set may have a million members, so it gets a plan, and its members get
// their jobs a few at a time, in order of DID. A member whose live event comes before its turn gets its job then.

// MembersPerStep is how many members PlanMembers gives jobs to.
const MembersPerStep = 500

// planHistory makes the jobs that a new or changed subscription needs, and cancels those that it no longer does.
func (e *Engine) planHistory(c *state.Change, before, after *subscription.Subscription) {
	e.addWorkAfter(c, after.Number, Work{}) // A change of state alone may let paused work go on.
	startsOver := before == nil || !subscription.SameBackfill(before, after)
	if !startsOver && before.Set == after.Set {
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

func (e *Engine) planSets(c *state.Change, before, after *subscription.Subscription, startsOver bool) {
	p := c.Progress(after.Number)
	p.Plans = slices.DeleteFunc(p.Plans, func(plan state.SetPlan) bool { return !slices.Contains(after.AccountSets(), plan.Set) })
	for _, id := range after.AccountSets() {
		if had := slices.Contains(before.AccountSets(), id); startsOver || !had {
			p.Plans = append(p.Plans, state.SetPlan{Set: id, Serial: c.NewSerial(), WasLive: had && before.Live()})
		}
	}
	c.SetProgress(after.Number, p)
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

// setsNaming lists the sets through which a subscription names an account.
func (e *Engine) setsNaming(s *subscription.Subscription, did string) []uint32 {
	if len(s.AccountSets()) == 0 {
		return nil
	}
	return slices.DeleteFunc(e.registry.Sets.SetsOf([]byte(did), false, nil), func(id uint32) bool { return !e.namesThrough(s, id, did) })
}

// namesThrough reports whether being in a set would make an account one that a subscription names.
func (e *Engine) namesThrough(s *subscription.Subscription, set uint32, did string) bool {
	return slices.Contains(s.AccountSets(), set) && s.NamesThrough(e.registry.Sets.ByID(set).Name, did)
}

// names reports whether a subscription names an account, in dids or through a set.
func (e *Engine) names(s *subscription.Subscription, did string) bool {
	return len(e.setsNaming(s, did)) > 0 || s.Names(did)
}

// namesIn is like names, for an account that is in just these sets.
func (e *Engine) namesIn(s *subscription.Subscription, sets []uint32, did string) bool {
	return slices.ContainsFunc(sets, func(id uint32) bool { return e.namesThrough(s, id, did) }) || s.Names(did)
}

// namedAt returns when a subscription began to name an account.
func (e *Engine) namedAt(c *state.Change, s *subscription.Subscription, did string) time.Time {
	naming := e.setsNaming(s, did)
	if len(naming) == 0 || s.Names(did) {
		return s.FiltersAt
	}
	var times []time.Time
	for _, id := range naming {
		times = append(times, later(c.Member(id, did).JoinedAt, e.registry.Sets.ByID(id).ReadyAt))
	}
	return later(s.FiltersAt, slices.MinFunc(times, time.Time.Compare))
}

// plansAwaiting returns the plans that have yet to reach an account, or nil if it has had its job some other way.
func (e *Engine) plansAwaiting(c *state.Change, s *subscription.Subscription, p *state.Progress, did string) (plans []state.SetPlan) {
	for _, id := range e.setsNaming(s, did) {
		i := slices.IndexFunc(p.Plans, func(plan state.SetPlan) bool { return plan.Set == id })
		if i < 0 || did <= p.Plans[i].After || c.PlannedEarly(p.Plans[i], did) {
			return nil
		}
		plans = append(plans, p.Plans[i])
	}
	if len(plans) == 0 || s.Names(did) {
		return nil
	}
	return plans
}

// planMember gives a member its job, and keeps the plans that have yet to reach it from giving it another.
func (e *Engine) planMember(c *state.Change, s *subscription.Subscription, did string, wasNamed bool, ahead []state.SetPlan) {
	if j := e.planAccount(c, s, did, false); e.mayHaveRecords(c, s, did, wasNamed) {
		j.Task = state.Resync
		c.SetJob(j)
	}
	for _, plan := range ahead {
		c.SetPlannedEarly(plan, did)
	}
	e.addWorkAfter(c, s.Number, Work{})
}

func wasLive(plans []state.SetPlan) bool {
	return slices.ContainsFunc(plans, func(plan state.SetPlan) bool { return plan.WasLive })
}

// planAuthor gives an event's account its job now, if its turn is still to come.
func (e *Engine) planAuthor(c *state.Change, s *subscription.Subscription, p *state.Progress, ev *event.Event) {
	if len(p.Plans) == 0 || ev.Kind == event.KindMember {
		return
	}
	if plans := e.plansAwaiting(c, s, p, string(ev.DID)); plans != nil {
		e.planMember(c, s, string(ev.DID), wasLive(plans), plans)
	}
}

// planForMemberEvent is called as a member event goes into the queue of a subscription with a backfill, so that the
// history follows it. An account that has joined gets its job, unless the subscription named it before or no longer does.
func (e *Engine) planForMemberEvent(c *state.Change, s *subscription.Subscription, ev *event.Event) {
	scope := scopeOf(s, ev)
	switch did := scope.DID; {
	case !s.Live() || !e.namesThrough(s, ev.Set, did):
	case !ev.Active:
		covered := c.Coverage(scope)
		covered.Left = true
		c.SetCoverage(scope, covered)
	case len(e.setsNaming(s, did)) > 0 && !e.namesIn(s, ev.OtherSets, did):
		e.planMember(c, s, did, false, c.Progress(s.Number).Plans)
	}
}

// PlanMembers gives jobs to the next members of a subscription's sets, and reports whether there was a plan to go on with.
func (e *Engine) PlanMembers(number uint64) (planned bool, err error) {
	if p, err := e.db.Progress(number); err != nil || len(p.Plans) == 0 {
		return false, err
	}
	return true, e.db.Update(func(c *state.Change) {
		s, p := e.registry.ByNumber(number), c.Progress(number)
		if s == nil || len(p.Plans) == 0 || !e.SetsReady(s) {
			return
		}
		members := c.Members(p.Plans[0].Set, p.Plans[0].After, MembersPerStep)
		for _, did := range members {
			if plans := e.plansAwaiting(c, s, p, did); plans != nil {
				e.planMember(c, s, did, wasLive(plans), nil)
			}
			p.Plans[0].After = did
			p.Plans[0].Done++
		}
		if len(members) < MembersPerStep {
			p.Plans = p.Plans[1:]
		}
		c.SetProgress(number, p)
	})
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
