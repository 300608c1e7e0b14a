package engine

import (
	"errors"
	"fmt"
	"slices"

	"github.com/hookd/hookd/internal/sets"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
)

// ErrNameTaken refuses a subscription whose owner has another of the same name.
var ErrNameTaken = errors.New("a subscription of that name exists")

func (e *Engine) loadSubscription(v *state.View, s *subscription.Subscription) error {
	if err := s.Compile(); err != nil {
		return fmt.Errorf("load subscription %s: %w", s.ID, err)
	}
	e.registry.Replace(nil, s)
	if p := v.Progress(s.Number); !s.Live() || p.Phase != state.Passing || len(p.Plans) > 0 {
		e.addWork(s.Number, Work{}) // Its history resumes.
	}
	return nil
}

// Save stores a new or changed subscription, starts the history that it asks for, and puts it in the registry.
// All that happens in one Change, so no event is routed in between. before is nil for a new subscription.
// Calls of Save, Create and Delete must not overlap.
func (e *Engine) Save(before, after *subscription.Subscription) error {
	var refusal error
	err := e.db.Update(func(c *state.Change) { refusal = e.save(c, before, after) })
	return errors.Join(err, refusal)
}

// Create is Save for several new subscriptions in one Change. It returns an error or nil for each.
func (e *Engine) Create(subs []*subscription.Subscription) []error {
	errs := make([]error, len(subs))
	err := e.db.Update(func(c *state.Change) {
		for i, s := range subs {
			errs[i] = e.save(c, nil, s)
		}
	})
	for i := range errs {
		errs[i] = errors.Join(err, errs[i])
	}
	return errs
}

// save writes nothing if it refuses.
func (e *Engine) save(c *state.Change, before, after *subscription.Subscription) error {
	if holder := e.registry.ByName(after.Owner, after.Name); holder != nil && holder.Number != after.Number {
		return ErrNameTaken
	}
	names := after.SetNames()
	if err := e.checkOwnSets(names); err != nil {
		return err
	}
	after.HadBackfill = after.Backfill == nil && before != nil && before.HasHadBackfill()
	if err := c.PutSubscription(after); err != nil {
		return err
	}
	e.useSets(c, Owner{after.Owner, after.Guest}, slices.DeleteFunc(names, func(n sets.Name) bool { return e.registry.Sets.ByName(n) != nil }))
	e.forgetTreesOfNewlyNamed(c, after)
	e.registry.Replace(before, after)
	if before != nil || after.Backfill != nil {
		e.planHistory(c, before, after)
	}
	e.dropIfUnused(c, before.SetIDs())
	return nil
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
