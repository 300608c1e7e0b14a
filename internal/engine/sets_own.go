package engine

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/hookd/hookd/internal/sets"
	"github.com/hookd/hookd/internal/state"
)

// This file changes the sets that owners fill themselves. A change is made whole, or refused with nothing changed.
//
// Each member of a large set dirties a page of its own, and a Change holds its pages in memory. So one Change stores
// a large change as it was asked for, and its members are then written a chunk at a time, after a restart if need be.

// maxReplaced is the size of the largest set that can be replaced, since everyone's events wait for that.
const maxReplaced = 100_000

// These errors refuse a change to a set. ErrNoSuchSet is another.
var (
	ErrSetInUse    = errors.New("a subscription uses the set")
	ErrSetTooLarge = fmt.Errorf("a set of over %d members cannot be replaced at once; add and remove members instead", maxReplaced)
)

// A SetLimitError says which limit a change would pass.
type SetLimitError struct {
	Limit string
	Quota bool // It is a guest's quota, and not one of the server's limits.
}

func (e SetLimitError) Error() string { return "the set has no room: " + e.Limit }

// PutSet makes a set with these members, or replaces the members of the one that has the name.
func (e *Engine) PutSet(owner Owner, name string, members []string) (created bool, err error) {
	var refusal error
	err = e.updateOwnSets(func(c *state.Change) {
		now, key := time.Now(), sets.Name{Kind: sets.Own, Account: owner.Name, Value: name}
		set := e.registry.Sets.ByName(key)
		if created = set == nil; created {
			set = &sets.Set{ID: c.NewSetID(), Name: key, Owner: owner.Name, CreatedAt: now, ReadyAt: now}
		}
		if set.Count > maxReplaced {
			refusal = ErrSetTooLarge
			return
		}
		add := slices.Sorted(slices.Values(members))
		remove := slices.DeleteFunc(c.Members(set.ID, "", maxReplaced), func(did string) bool {
			_, stays := slices.BinarySearch(add, did)
			return stays
		})
		refusal = e.changeOwnSet(c, owner, set, add, remove)
	})
	return created, errors.Join(err, refusal)
}

// RememberHandles replaces a set's Handles.
func (e *Engine) RememberHandles(owner Owner, name string, handles sets.Handles) error {
	return e.withOwnSet(owner, name, func(c *state.Change, set *sets.Set) error {
		if !maps.Equal(set.KnownHandles(), handles) {
			changed := *set
			changed.Handles = &handles
			e.saveSet(c, changed)
		}
		return nil
	})
}

// UpdateSet adds and removes members. No account may be in both lists.
func (e *Engine) UpdateSet(owner Owner, name string, add, remove []string) error {
	return e.withOwnSet(owner, name, func(c *state.Change, set *sets.Set) error { return e.changeOwnSet(c, owner, set, add, remove) })
}

// DeleteSet deletes a set that no subscription names.
func (e *Engine) DeleteSet(owner Owner, name string) error {
	return e.withOwnSet(owner, name, func(c *state.Change, set *sets.Set) error {
		if len(e.ownersOf(set.ID)) > 0 {
			return ErrSetInUse
		}
		e.editSet(c, set.ID, "", func(s *setEdit) { s.Unused = true })
		return nil
	})
}

func (e *Engine) withOwnSet(owner Owner, name string, change func(*state.Change, *sets.Set) error) error {
	refusal := ErrNoSuchSet
	err := e.updateOwnSets(func(c *state.Change) {
		if set := e.registry.Sets.ByName(sets.Name{Kind: sets.Own, Account: owner.Name, Value: name}); set != nil {
			refusal = change(c, set)
		}
	})
	return errors.Join(err, refusal)
}

func (e *Engine) updateOwnSets(change func(*state.Change)) error {
	e.ownSetsMu.Lock()
	defer e.ownSetsMu.Unlock()
	if err := e.db.Update(change); err != nil {
		return err
	}
	return e.writePendingMembers()
}

func (e *Engine) writePendingMembers() error {
	for {
		var pending bool
		if err := e.db.Read(func(v *state.View) { pending = v.HasPendingMembers() }); err != nil || !pending {
			return err
		}
		if err := e.db.Update(func(c *state.Change) { e.writeMembers(c, c.TakePendingMembers()) }); err != nil {
			return err
		}
	}
}

func (e *Engine) writeMembers(c *state.Change, p *state.PendingMembers) {
	e.editSet(c, p.Set, p.Cause, func(s *setEdit) {
		count := s.Count // It already stands for the whole change.
		s.unlimited = true
		for _, did := range p.Remove {
			s.removeItemOf(did)
		}
		for _, did := range p.Add {
			s.addItemOf(did)
		}
		s.Count = count
	})
}

func (e *Engine) changeOwnSet(c *state.Change, owner Owner, set *sets.Set, add, remove []string) error {
	distinctIf := func(dids []string, isMember bool) []string {
		return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(dids))), func(did string) bool {
			return (c.Member(set.ID, did).Items > 0) != isMember
		})
	}
	add, remove = distinctIf(add, false), distinctIf(remove, true)
	s := &setEdit{Set: *set, e: e, c: c, guestLimit: new(int64(math.MaxInt64))}
	if owner.Guest && e.guestAccounts > 0 {
		*s.guestLimit = e.guestAccounts - e.countAccounts(owner.Name, e.registry.Owned(owner.Name), set.ID)
	}
	if growth := len(add) - len(remove); growth > 0 || e.registry.Sets.ByID(set.ID) == nil {
		if limit := s.limitReached(growth); limit != "" {
			return SetLimitError{limit, s.Count+int64(growth) > *s.guestLimit}
		}
	}
	s.Count += int64(len(add) - len(remove))
	e.saveSet(c, s.Set)
	cause := time.Now().String()
	if len(add)+len(remove) <= chunkEvents {
		e.writeMembers(c, &state.PendingMembers{Set: set.ID, Cause: cause, Remove: remove, Add: add})
		return nil
	}
	for dids := range slices.Chunk(remove, chunkEvents) {
		c.AddPendingMembers(state.PendingMembers{Set: set.ID, Cause: cause, Remove: dids})
	}
	for dids := range slices.Chunk(add, chunkEvents) {
		c.AddPendingMembers(state.PendingMembers{Set: set.ID, Cause: cause, Add: dids})
	}
	return nil
}
