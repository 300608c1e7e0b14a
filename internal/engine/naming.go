package engine

import (
	"slices"
	"time"

	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
)

// A subscription names an account in dids, or through a set in didsIn.

func namedAccounts(s *subscription.Subscription) map[string]bool {
	accounts := map[string]bool{}
	for did := range s.NamedAccounts() {
		accounts[did] = true
	}
	return accounts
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
