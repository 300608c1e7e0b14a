package subscription

import (
	"iter"
	"maps"
	"slices"

	"github.com/hookd/hookd/internal/sets"
	"github.com/hookd/hookd/match"
)

// A binding ties a subscription's filters to the registry's sets of accounts and to its owner's budget.
type binding struct {
	matcher, budgeted *match.Set
	sets              []uint32 // These are all that its filters name, in order.
	accountSets       []uint32 // These are the ones in the didsIn of its filters for commits, in order.
}

// bind returns nil for the many subscriptions that need no binding.
func (r *Registry) bind(s *Subscription) *binding {
	b, ids := &binding{matcher: s.Compiled}, map[string]uint32{}
	for _, name := range s.SetNames() {
		ids[name.String()] = r.Sets.ByName(name).ID
	}
	if len(ids) > 0 {
		b.matcher, b.sets = s.Compiled.WithMembers(r.Sets, func(name string) uint32 { return ids[name] }), slices.Sorted(maps.Values(ids))
	}
	for _, f := range s.Filters {
		for i := 0; i < len(f.DIDsIn) && ReadsCommits(f); i++ {
			b.accountSets = append(b.accountSets, ids[f.DIDsIn[i]])
		}
	}
	slices.Sort(b.accountSets)
	b.accountSets, b.budgeted = slices.Compact(b.accountSets), b.matcher
	if s.Owner != Admin && slices.ContainsFunc(s.Filters, func(f match.Filter) bool { return f.Where != "" }) {
		b.budgeted = b.matcher.WithBudget(r.budgetLocked(s))
	}
	if b.budgeted == s.Compiled {
		return nil
	}
	return b
}

// Matcher returns the filters of a subscription that is in the registry, ready to be matched.
func (s *Subscription) Matcher() *match.Set {
	if s.binding == nil {
		return s.Compiled
	}
	return s.binding.matcher
}

// MatcherWithinBudget is Matcher, bound by the owner's budget. The admin has no bound.
func (s *Subscription) MatcherWithinBudget() *match.Set {
	if s.binding == nil {
		return s.Compiled
	}
	return s.binding.budgeted
}

// SetNames lists the sets of accounts that its filters name, each once. A nil subscription has none.
func (s *Subscription) SetNames() (names []sets.Name) {
	seen := map[string]bool{}
	for normal := range s.values(func(f match.Filter) []string { return slices.Concat(f.DIDsIn, f.DIDsNotIn, f.SubjectsIn) }) {
		if !seen[normal] {
			names, seen[normal] = append(names, sets.Of(s.Owner, normal)), true
		}
	}
	return names
}

// SetIDs lists the ids of the sets of a subscription that is in the registry. A nil subscription has none.
func (s *Subscription) SetIDs() []uint32 {
	if s == nil || s.binding == nil {
		return nil
	}
	return s.binding.sets
}

// AccountSets lists those of SetIDs whose members it names.
func (s *Subscription) AccountSets() []uint32 {
	if s == nil || s.binding == nil {
		return nil
	}
	return s.binding.accountSets
}

// NamesThrough reports whether being in a set makes an account one that it names. A filter with dids narrows its sets.
func (s *Subscription) NamesThrough(set sets.Name, did string) bool {
	normal := set.String()
	return slices.ContainsFunc(s.Filters, func(f match.Filter) bool {
		return ReadsCommits(f) && slices.Contains(f.DIDsIn, normal) && (f.DIDs == nil || slices.Contains(f.DIDs, did))
	})
}

// SetLabelers yields the labelers of its sets, some perhaps twice.
func (s *Subscription) SetLabelers() iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, name := range s.SetNames() {
			if name.Kind == sets.Label && !yield(name.Account) {
				return
			}
		}
	}
}

// SetUsers lists the subscriptions whose filters name a set, in no order.
func (r *Registry) SetUsers(id uint32) []*Subscription {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.byNumbersLocked(slices.Collect(maps.Keys(r.setUsers[id])))
}

func (r *Registry) replaceSetUserLocked(before, after *Subscription) {
	for _, id := range before.SetIDs() {
		if delete(r.setUsers[id], before.Number); len(r.setUsers[id]) == 0 {
			delete(r.setUsers, id)
		}
	}
	for _, id := range after.SetIDs() {
		if r.setUsers[id] == nil {
			r.setUsers[id] = map[uint64]bool{}
		}
		r.setUsers[id][after.Number] = true
	}
}

// Named reports whether all of an account's commits are read: because a filter names it, or a set is made from its records.
func (r *Registry) Named(did []byte) bool {
	return r.Index.Named(did) || r.Sets.InRepository(did) != nil
}

// BindDraft returns the filters of a compiled subscription that is not in the registry, ready to be matched.
// It reports false if one of its sets does not exist.
func (r *Registry) BindDraft(s *Subscription) (_ *match.Set, ok bool) {
	ids := map[string]uint32{}
	for _, name := range s.SetNames() {
		set := r.Sets.ByName(name)
		if set == nil {
			return nil, false
		}
		ids[name.String()] = set.ID
	}
	return s.Compiled.WithMembers(r.Sets, func(name string) uint32 { return ids[name] }), true
}
