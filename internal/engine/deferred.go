package engine

import (
	"context"
	"time"

	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/match"
)

// Live events are matched while everyone's wait, so each owner's where expressions have a budget of time there.
// An event that the budget cannot pay for is deferred: it is held, with all the subscription's later events behind it,
// and package history releases it as it does any held event. Only that subscription is late.

func deferredScope(number uint64) state.Scope {
	return state.Scope{Subscription: number, DID: state.Deferred}
}

// A Match is an event, and what one subscription's filters made of it.
type Match struct {
	Event   *event.Event
	Matches bool
	hit     match.Hit
}

// Match tries one subscription's filters on an event. It can be slow, so it is done before a Change begins.
// Its only error is the context's.
func (e *Engine) Match(ctx context.Context, s *subscription.Subscription, ev *event.Event) (m Match, err error) {
	if m = e.matchWithinBudget(s, ev); m.hit.Undecided {
		err = e.registry.Budget(s).RunAside(ctx, func() { m = matchWith(s.Matcher(), s, ev) })
	}
	return m, err
}

// matchWithinBudget takes an expression that there is no time for as true.
func (e *Engine) matchWithinBudget(s *subscription.Subscription, ev *event.Event) Match {
	return matchWith(s.MatcherWithinBudget(), s, ev)
}

func matchWith(set *match.Set, s *subscription.Subscription, ev *event.Event) Match {
	hit, matches := set.Match(&ev.Event)
	hit.ID = s.Number
	return Match{ev, matches, hit}
}

// mustDefer reports whether a live event has to be deferred for a recipient.
func (e *Engine) mustDefer(r recipient) bool { return r.Undecided || e.deferring[r.ID] }

func (e *Engine) deferEvent(c *state.Change, number uint64, ev *event.Event) {
	scope := deferredScope(number)
	if e.holdSpaceFull(c, number, deferredShare) {
		e.reportOverflow(c, state.Scope{Subscription: number})
		return
	}
	c.Hold(scope, ev)
	if !e.deferring[number] {
		e.deferring[number] = true
		c.SetJob(&state.Job{Scope: scope, Phase: state.Releasing})
		e.addWorkAfter(c, number, Work{})
	}
}

// DeferredLag returns the age of a subscription's oldest deferred event, or 0 if it has none.
func (e *Engine) DeferredLag(s *subscription.Subscription) (lag time.Duration, err error) {
	if held, _ := e.db.HeldSize(); held == 0 {
		return 0, nil
	}
	err = e.db.Read(func(v *state.View) {
		for _, h := range v.OldestHeld(deferredScope(s.Number), 1, 1) {
			if h.Event != nil {
				lag = max(time.Since(event.SentAt(h.Event.Time, time.Now())), 0)
			}
		}
	})
	return lag, err
}
