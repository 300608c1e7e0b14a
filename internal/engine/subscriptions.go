package engine

import (
	"errors"
	"slices"

	"github.com/hookd/hookd/internal/sets"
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
		names := after.SetNames()
		if refusal = e.checkOwnSets(names); refusal == nil {
			refusal = c.PutSubscription(after)
		}
		if refusal != nil {
			return
		}
		e.useSets(c, Owner{after.Owner, after.Guest}, slices.DeleteFunc(names, func(n sets.Name) bool { return e.registry.Sets.ByName(n) != nil }))
		e.forgetTreesOfNewlyNamed(c, after)
		e.registry.Replace(before, after)
		if before != nil || after.Backfill != nil {
			e.planHistory(c, before, after)
		}
		e.dropIfUnused(c, before.SetIDs())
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
		e.dropIfUnused(c, s.SetIDs())
		e.addWorkAfter(c, s.Number, Work{Stale: true})
	})
}

// forgetTreesOfNewlyNamed keeps a chain gap from being reported for the time before an account was named.
// hookd then read only some of its commits, so the next one need not follow its head.
func (e *Engine) forgetTreesOfNewlyNamed(c *state.Change, s *subscription.Subscription) {
	for did := range s.NamedAccounts() {
		if !e.registry.Named([]byte(did)) {
			forgetTree(c, did)
		}
	}
}

func forgetTree(c *state.Change, did string) {
	if head := c.Head(did); head.Tree != nil {
		head.Tree = nil
		c.SetHead(did, head)
	}
}
