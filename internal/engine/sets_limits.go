package engine

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/hookd/hookd/internal/sets"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
)

// A set stops growing at a limit of the server's, or at a guest's quota of accounts.

const (
	// setsPercent is the share of --max-disk that all sets may take.
	setsPercent = 25
	// maxMembers bounds the memory of all sets together.
	maxMembers = 5_000_000
)

// limitReached says which limit keeps a set from taking this many more members, or returns "".
func (s *setEdit) limitReached(more int) string {
	const bytesPerMember = 64
	if s.guestLimit == nil {
		s.guestLimit = new(s.e.guestLimit(s.ID))
	}
	switch {
	case s.Count+int64(more) > *s.guestLimit:
		return fmt.Sprintf("a guest may have %d accounts in all", s.e.guestAccounts)
	case s.e.registry.Sets.Members()+more > maxMembers:
		return fmt.Sprintf("all sets together may have %d members", maxMembers)
	case s.e.db.SetsSize()+int64(more)*bytesPerMember > s.e.db.MaxBytes()/100*setsPercent:
		return "sets have used their quarter of --max-disk"
	}
	return ""
}

// guestLimit returns how many members a set may have, which is the most that any of its users has room for.
func (e *Engine) guestLimit(id uint32) (limit int64) {
	owners := e.ownersOf(id)
	if e.guestAccounts == 0 || len(owners) == 0 || slices.ContainsFunc(owners, func(o Owner) bool { return !o.Guest }) {
		return math.MaxInt64
	}
	for _, o := range owners {
		limit = max(limit, e.guestAccounts-e.countAccounts(o.Name, e.ownedOnceSaved(o.Name, id), id))
	}
	return limit
}

// ownedOnceSaved lists an owner's subscriptions as they will be after the change that has reserved a set, if one has.
// So the set has the room of whatever that change replaces.
func (e *Engine) ownedOnceSaved(owner string, id uint32) []*subscription.Subscription {
	owned := e.registry.Owned(owner)
	e.mu.Lock()
	defer e.mu.Unlock()
	for r := range e.reservations {
		if r.draft.Owner == owner && slices.Contains(r.IDs, id) {
			owned = append(slices.DeleteFunc(owned, func(s *subscription.Subscription) bool { return s.ID == r.draft.ID }), r.draft)
		}
	}
	return owned
}

// ReloadFullSets loads again the sets that have stopped growing and now have room. It is to be called every few seconds,
// because room comes from many places: another set or subscription, a new user, or a higher limit.
func (e *Engine) ReloadFullSets() error {
	withRoom := slices.DeleteFunc(e.registry.Sets.All(), func(set *sets.Set) bool {
		return set.Full == "" || set.Unused || set.NeedsLoad() || (&setEdit{Set: *set, e: e}).limitReached(1) != ""
	})
	if len(withRoom) == 0 {
		return nil
	}
	return e.db.Update(func(c *state.Change) {
		for _, set := range withRoom {
			e.editSet(c, set.ID, "", func(s *setEdit) { s.requestLoad("", time.Now()) })
		}
	})
}

// CountAccounts counts what a guest's quota of accounts bounds, if the guest had these subscriptions: the distinct
// values of dids and subjects, and the members of each set that they name or that the guest has made.
func (e *Engine) CountAccounts(owner string, owned []*subscription.Subscription) int64 {
	return e.countAccounts(owner, owned, 0)
}

func (e *Engine) countAccounts(owner string, owned []*subscription.Subscription, exceptSet uint32) int64 {
	accounts, used := map[string]bool{}, map[*sets.Set]bool{}
	for _, s := range owned {
		for _, f := range s.Filters {
			for _, account := range slices.Concat(f.DIDs, f.Subjects) {
				accounts[account] = true
			}
		}
		for _, name := range s.SetNames() {
			if name.Kind != sets.Own {
				used[e.registry.Sets.ByName(name)] = true
			}
		}
	}
	for _, set := range e.registry.Sets.OwnedBy(owner) {
		used[set] = true
	}
	count := int64(len(accounts))
	for set := range used {
		if set != nil && set.ID != exceptSet {
			count += set.Count
		}
	}
	return count
}
