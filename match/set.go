package match

import "slices"

// Set is one subscription's compiled filters. It is safe for concurrent use.
type Set struct {
	rules   []rule
	errors  *errorCounter // nil if no filter has a where
	budget  Budget        // nil is no limit
	members Members       // nil until WithMembers
}

// Filters returns the filters in normal form: trimmed, in lower case where case cannot matter,
// and without repeated values.
func (s *Set) Filters() []Filter {
	filters := make([]Filter, len(s.rules))
	for i := range s.rules {
		r, f := &s.rules[i], &filters[i]
		*f = r.given
		if r.details != &noDetails {
			for _, l := range f.lists() {
				*l.values = slices.Clone(*l.values)
			}
		}
		f.DIDs, f.Collections = slices.Clone(r.givenDIDs), slices.Clone(r.collections)
	}
	return filters
}

// WhereErrors counts the events on which a where expression failed to run.
func (s *Set) WhereErrors() uint64 {
	if s.errors == nil {
		return 0
	}
	return s.errors.count.Load()
}

// Match reports whether any of the filters matches e.
func (s *Set) Match(e *Event) (Hit, bool) {
	ev := newEvaluation(e, s.members)
	defer ev.release()
	for i := range s.rules {
		ev.apply(&s.rules[i], s.budget)
	}
	return ev.takeHit(s)
}

// deliversAnyway reports whether op on ev's record would match, whatever the record then holds.
// A rule with sets does not promise that, since their members may have changed by then.
func (s *Set) deliversAnyway(ev *evaluation, op operation) bool {
	for i := range s.rules {
		if r := &s.rules[i]; r.wants[op] == Yes && !r.usesSets && r.hasAccount(ev.event.DID) && r.hasCollection(ev.collection) {
			return true
		}
	}
	return false
}
