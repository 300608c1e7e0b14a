package engine

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hookd/hookd/internal/sets"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
)

// A set exists for as long as a subscription names it or a Reservation holds it. One that its owner fills exists until
// the owner deletes it.

// ErrNoSuchSet is wrapped by the error for a set:NAME that its owner has not made.
var ErrNoSuchSet = errors.New("no such set")

// An Owner is whom sets are used or changed for.
type Owner struct {
	Name  string
	Guest bool
}

// A Reservation has sets loaded for a subscription that has not been saved yet.
type Reservation struct {
	draft *subscription.Subscription
	IDs   []uint32
}

// fillCatalog puts the stored sets and their members into the registry.
func (e *Engine) fillCatalog() error {
	const page = 10_000
	var all []*sets.Set
	if err := e.db.Read(func(v *state.View) { all = v.Sets() }); err != nil {
		return err
	}
	for _, set := range all {
		e.registry.Sets.Put(set)
		for after, more := "", !set.Unused; more; {
			members, err := e.db.Members(set.ID, after, page)
			if err != nil {
				return err
			}
			for _, after = range members {
				e.registry.Sets.AddMember(set.ID, after)
			}
			more = len(members) == page
		}
	}
	return nil
}

// Reserve starts to load those of the sets that are new to a subscription as it is about to be saved.
// The caller calls EndReservation.
func (e *Engine) Reserve(draft subscription.Subscription, names []sets.Name) (*Reservation, error) {
	r := &Reservation{draft: &draft}
	var refusal error
	err := e.db.Update(func(c *state.Change) {
		if refusal = e.checkOwnSets(names); refusal == nil {
			r.IDs = e.useSets(c, Owner{draft.Owner, draft.Guest}, names)
			e.mu.Lock()
			defer e.mu.Unlock()
			e.reservations[r] = true
		}
	})
	return r, errors.Join(err, refusal)
}

// EndReservation deletes those of its sets that no subscription has come to name.
func (e *Engine) EndReservation(r *Reservation) error {
	e.mu.Lock()
	delete(e.reservations, r)
	e.mu.Unlock()
	if !slices.ContainsFunc(r.IDs, e.isUnused) {
		return nil
	}
	return e.db.Update(func(c *state.Change) { e.dropIfUnused(c, r.IDs) })
}

func (e *Engine) checkOwnSets(names []sets.Name) error {
	for _, name := range names {
		if name.Kind == sets.Own && e.registry.Sets.ByName(name) == nil {
			return fmt.Errorf("%w: %s", ErrNoSuchSet, name)
		}
	}
	return nil
}

// useSets makes the sets that do not exist yet, and returns the ids of all.
func (e *Engine) useSets(c *state.Change, owner Owner, names []sets.Name) (ids []uint32) {
	for _, name := range names {
		set := e.registry.Sets.ByName(name)
		if set == nil {
			now := time.Now()
			set = &sets.Set{ID: c.NewSetID(), Name: name, Owner: owner.Name, CreatedAt: now, Load: sets.Load{Serial: c.NewSerial(), AskedAt: now}}
			e.saveSet(c, *set)
		} else if set.Full != "" && !set.NeedsLoad() { // This owner may have more room than the others.
			e.editSet(c, set.ID, "", func(s *setEdit) { s.requestLoad("", time.Now()) })
		}
		ids = append(ids, set.ID)
	}
	return ids
}

// ownersOf lists whom a set is loaded for, some perhaps twice.
func (e *Engine) ownersOf(id uint32) (owners []Owner) {
	for _, s := range e.registry.SetUsers(id) {
		owners = append(owners, Owner{s.Owner, s.Guest})
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for r := range e.reservations {
		if slices.Contains(r.IDs, id) {
			owners = append(owners, Owner{r.draft.Owner, r.draft.Guest})
		}
	}
	return owners
}

// OnlyGuestsUse reports whether a set is loaded for guests alone.
func (e *Engine) OnlyGuestsUse(id uint32) bool {
	return !slices.ContainsFunc(e.ownersOf(id), func(o Owner) bool { return !o.Guest })
}

func (e *Engine) isUnused(id uint32) bool {
	set := e.registry.Sets.ByID(id)
	return set != nil && !set.Unused && set.Name.Kind != sets.Own && len(e.ownersOf(id)) == 0
}

func (e *Engine) dropIfUnused(c *state.Change, ids []uint32) {
	for _, id := range ids {
		if e.isUnused(id) {
			e.editSet(c, id, "", func(s *setEdit) { s.Unused = true })
		}
	}
}

// dropReservedSets deletes the sets that only a Reservation held when hookd last stopped.
func (e *Engine) dropReservedSets() error {
	var unused []uint32
	for _, set := range e.registry.Sets.All() {
		if e.isUnused(set.ID) {
			unused = append(unused, set.ID)
		}
	}
	if unused == nil {
		return nil
	}
	return e.db.Update(func(c *state.Change) { e.dropIfUnused(c, unused) })
}

// SetsReady reports whether all of a subscription's sets have been loaded. Its history cannot be matched before that.
func (e *Engine) SetsReady(s *subscription.Subscription) bool {
	return !slices.ContainsFunc(s.SetIDs(), func(id uint32) bool { return !e.registry.Sets.Ready(id) })
}
