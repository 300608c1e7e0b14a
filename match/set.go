package match

import (
	"slices"
	"sync"
)

// Set is one subscription's compiled filters. It is safe for concurrent use.
type Set struct {
	rules    []rule
	failures *failures // nil if no filter has a where
}

// Filters returns the filters in normal form: trimmed, in lower case where case cannot matter,
// and without repeated values.
func (s *Set) Filters() []Filter {
	filters := make([]Filter, len(s.rules))
	for i := range s.rules {
		r, f := &s.rules[i], &filters[i]
		*f = r.given
		f.DIDs, f.Collections = r.givenDIDs, r.collections
		for _, l := range f.lists() {
			*l.values = slices.Clone(*l.values)
		}
	}
	return filters
}

// WhereErrors counts the events on which a where expression failed to run.
func (s *Set) WhereErrors() uint64 {
	if s.failures == nil {
		return 0
	}
	return s.failures.count.Load()
}

// Match reports whether any of the filters matches e.
func (s *Set) Match(e *Event) (Hit, bool) {
	t := newTrial(e)
	defer t.release()
	for i := range s.rules {
		t.try(&s.rules[i])
	}
	return t.conclude(s)
}

// deliversAnyway reports whether op on t's record would match, whatever the record then holds.
func (s *Set) deliversAnyway(t *trial, op operation) bool {
	for i := range s.rules {
		if r := &s.rules[i]; r.wants[op] == Yes && r.hasAccount(t.event.DID) && r.hasCollection(t.collection) {
			return true
		}
	}
	return false
}

// trial is one event being tried against filters. It holds what is worked out only once for all of
// them, and is pooled so that an event that matches nothing allocates nothing.
type trial struct {
	event      Event // a copy, so that the caller's can stay on its stack
	kind       kinds // empty if the event is malformed
	op         operation
	collection []byte
	record     record
	variables  variables
	unverified bool // only asking whether to verify

	// The verdict so far on one set.
	hit     Hit
	isHit   bool
	matched []string

	// Scratch space for an Index.
	candidates []candidate
	visited    map[*posting]struct{}
}

var trials = sync.Pool{New: func() any { return &trial{visited: map[*posting]struct{}{}} }}

func newTrial(e *Event) *trial {
	t := trials.Get().(*trial)
	t.event, t.kind, t.collection = *e, kindOf(e.Kind), lowerDomain(e.Collection)
	var known bool
	t.op, known = operationOf(e.Operation)
	switch {
	case t.kind == kindCommit && !known, t.kind == kindLabel && e.Label == nil:
		t.kind = 0
	case t.kind == kindCommit && t.op != opDelete:
		t.record.cbor, t.record.author = e.Record, e.DID
	}
	return t
}

// release lets go of the event and the filters, and keeps the buffers.
func (t *trial) release() {
	t.record.reset()
	clear(t.candidates)
	clear(t.visited)
	t.event, t.collection, t.variables = Event{}, nil, variables{}
	t.candidates, t.matched = t.candidates[:0], t.matched[:0]
	t.unverified = false
	trials.Put(t)
}

// try adds one rule's verdict to that on its set.
func (t *trial) try(r *rule) {
	before := len(t.matched)
	if !r.matches(t) {
		t.matched = t.matched[:before]
		return
	}
	t.isHit = true
	if t.kind != kindCommit {
		return
	}
	t.hit.Markers = t.hit.Markers || r.bringsMarkers && r.dids == nil
	if t.op != opDelete && r.byContent() {
		t.hit.Updates = t.hit.Updates || r.allows(opUpdate)
		t.hit.Deletes = t.hit.Deletes || r.allows(opDelete)
	}
}

// conclude gives the verdict on s, whose rules have been tried, and makes ready for the next set.
func (t *trial) conclude(s *Set) (Hit, bool) {
	hit, isHit := t.hit, t.isHit
	if len(t.matched) > 0 {
		slices.Sort(t.matched)
		hit.Matched = slices.Clone(slices.Compact(t.matched))
	} else {
		hit.Updates = hit.Updates && !s.deliversAnyway(t, opUpdate)
		hit.Deletes = hit.Deletes && !s.deliversAnyway(t, opDelete)
	}
	t.hit, t.isHit, t.matched = Hit{}, false, t.matched[:0]
	return hit, isHit
}
