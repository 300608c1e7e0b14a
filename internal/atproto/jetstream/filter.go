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

// A matcher applies a Filter exactly. The server does not: a plan gives whole blocks, and a socket's filter may have been widened.
type matcher struct {
	kinds, dids, collections map[string]bool
	prefixes                 []string
}

func newMatcher(f Filter) *matcher {
	s := &matcher{kinds: setOf(f.Kinds), dids: setOf(f.DIDs), collections: setOf(f.Collections)}
	for _, name := range f.Collections {
		if prefix, wild := strings.CutSuffix(name, "*"); wild {
			s.prefixes = append(s.prefixes, prefix)
		}
	}
	return s
}

func setOf(values []string) map[string]bool {
	set := make(map[string]bool, len(values))
	for _, v := range values {
		set[v] = true
	}
	return set
}

func (s *matcher) passes(kind string, did, collection []byte) bool {
	if len(s.kinds) > 0 && !s.kinds[kind] || len(s.dids) > 0 && !s.dids[string(did)] {
		return false
	}
	if kind != "commit" || len(s.collections) == 0 || s.collections[string(collection)] {
		return true
	}
	return slices.ContainsFunc(s.prefixes, func(prefix string) bool {
		return len(collection) >= len(prefix) && string(collection[:len(prefix)]) == prefix
	})
}
