package engine

import (
	"slices"

	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
)

// A set may have a million members, so a backfill gets a plan for it, and the members get their jobs a few at a time,
// in order of DID. A member whose live event comes before its turn gets its job then.

// MembersPerStep is how many members PlanMembers gives jobs to.
const MembersPerStep = 500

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
