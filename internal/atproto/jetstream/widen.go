package jetstream

import "slices"

// Including returns the Filter widened, as little as it can be, to pass e too.
func (f Filter) Including(e *Event) Filter {
	with := func(list []string, value string) []string {
		if len(list) == 0 || value == "" {
			return list
		}
		return distinct(append(slices.Clone(list), value))
	}
	f.Kinds, f.DIDs = with(f.Kinds, e.Kind), with(f.DIDs, e.DID)
	if len(f.DIDs) > maxDIDs {
		f.DIDs = nil
	}
	f.Collections = fitCollections(with(f.Collections, e.Collection))
	return f
}

// Matcher returns a function that reports whether an event passes the Filter.
func (f Filter) Matcher() func(*Event) bool {
	s := newMatcher(f)
	return func(e *Event) bool { return s.passes(e.Kind, []byte(e.DID), []byte(e.Collection)) }
}
