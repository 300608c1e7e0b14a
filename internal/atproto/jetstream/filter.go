package jetstream

import (
	"slices"
	"strings"
)

// The server's limits on a filter.
const (
	maxDIDs        = 10_000
	maxCollections = 100
)

var allKinds = []string{"account", "commit", "identity", "sync"}

// Filter is what to ask the server for. Every list that is not empty must match, except that
// Collections, which are NSIDs or "a.b.*", are tested on commits only.
type Filter struct {
	Kinds       []string `json:"kinds,omitempty"`
	DIDs        []string `json:"dids,omitempty"`
	Collections []string `json:"collections,omitempty"`
}

// Fit returns the narrowest Filter that is within the server's limits and passes all that f passes.
// Its lists are sorted, so Filters that mean the same are equal.
func (f Filter) Fit() Filter {
	if f.Kinds = distinct(slices.Clone(f.Kinds)); len(f.Kinds) == len(allKinds) {
		f.Kinds = nil
	}
	if f.DIDs = distinct(slices.Clone(f.DIDs)); len(f.DIDs) > maxDIDs {
		f.DIDs = nil
	}
	f.Collections = fitCollections(slices.Clone(f.Collections))
	return f
}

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

func distinct(values []string) []string {
	slices.Sort(values)
	return slices.Compact(values)
}

// fitCollections turns the longest names into wildcards until the list is short enough.
// It returns nil, for any collection, if that takes a wildcard wider than the server's "a.b.*".
func fitCollections(names []string) []string {
	for {
		// "*" sorts before any character of a name, so a wildcard comes just before all that it covers.
		var kept []string
		depth := 0
		for _, name := range distinct(names) {
			if strings.Count(name, ".") < 2 {
				return nil
			}
			if len(kept) == 0 || !covers(kept[len(kept)-1], name) {
				kept = append(kept, name)
				depth = max(depth, nameDepth(name))
			}
		}
		names = kept
		if len(names) <= maxCollections {
			return names
		}
		for i, name := range names {
			if nameDepth(name) == depth {
				name = strings.TrimSuffix(name, ".*")
				names[i] = name[:strings.LastIndexByte(name, '.')] + ".*"
			}
		}
	}
}

func nameDepth(name string) int { return strings.Count(strings.TrimSuffix(name, ".*"), ".") + 1 }

func covers(pattern, name string) bool {
	prefix, wild := strings.CutSuffix(pattern, "*")
	return wild && strings.HasPrefix(name, prefix)
}

// Matcher returns a function that reports whether an event passes the Filter.
func (f Filter) Matcher() func(*Event) bool {
	m := newMatcher(f)
	return func(e *Event) bool { return m.passes(e.Kind, []byte(e.DID), []byte(e.Collection)) }
}

// A matcher applies a Filter exactly. The server does not: a plan gives whole blocks, and a socket's filter may have been widened.
type matcher struct {
	kinds, dids, collections map[string]bool
	prefixes                 []string
}

func newMatcher(f Filter) *matcher {
	m := &matcher{kinds: setOf(f.Kinds), dids: setOf(f.DIDs), collections: setOf(f.Collections)}
	for _, name := range f.Collections {
		if prefix, wild := strings.CutSuffix(name, "*"); wild {
			m.prefixes = append(m.prefixes, prefix)
		}
	}
	return m
}

func setOf(values []string) map[string]bool {
	set := make(map[string]bool, len(values))
	for _, v := range values {
		set[v] = true
	}
	return set
}

func (m *matcher) passes(kind string, did, collection []byte) bool {
	if len(m.kinds) > 0 && !m.kinds[kind] || len(m.dids) > 0 && !m.dids[string(did)] {
		return false
	}
	if kind != "commit" || len(m.collections) == 0 || m.collections[string(collection)] {
		return true
	}
	return slices.ContainsFunc(m.prefixes, func(prefix string) bool {
		return len(collection) >= len(prefix) && string(collection[:len(prefix)]) == prefix
	})
}
