package match

import (
	"slices"
	"sync"
)

// An evaluation is the matching of one event against many rules. It holds what is computed only once
// for all of them, and is pooled so that an event that matches nothing allocates nothing.
type evaluation struct {
	event       Event // a copy, so that the caller's can stay on its stack
	kind        kinds // empty if the event is malformed
	op          operation
	collection  []byte
	record      record
	variables   variables
	members     Members
	memberships memberships
	unverified  bool // the caller is only asking whether to verify the event

	// The result so far for one set.
	hit     Hit
	isHit   bool
	matched []string

	// Scratch space for an Index.
	candidates []candidate
	visited    map[*entry]struct{}
}

var evaluations = sync.Pool{New: func() any { return &evaluation{visited: map[*entry]struct{}{}} }}

func newEvaluation(e *Event, members Members) *evaluation {
	ev := evaluations.Get().(*evaluation)
	ev.event, ev.kind, ev.collection = *e, kindOf(e.Kind), lowerDomain(e.Collection)
	ev.members = members
	var known bool
	ev.op, known = operationOf(e.Operation)
	switch {
	case ev.kind == kindCommit && !known, ev.kind == kindLabel && e.Label == nil:
		ev.kind = 0
	case ev.kind == kindCommit && ev.op != opDelete:
		ev.record.cbor, ev.record.author = e.Record, e.DID
	}
	return ev
}

// release returns ev to the pool. It drops the pointers to the event and the rules, and keeps the buffers.
func (ev *evaluation) release() {
	ev.record.reset()
	ev.memberships.reset()
	clear(ev.candidates)
	clear(ev.visited)
	ev.event, ev.collection, ev.variables = Event{}, nil, variables{}
	ev.candidates, ev.matched = ev.candidates[:0], ev.matched[:0]
	ev.hit, ev.unverified, ev.members = Hit{}, false, nil
	evaluations.Put(ev)
}

// apply evaluates one rule, and adds the outcome to the result for its set.
func (ev *evaluation) apply(r *rule, budget Budget) {
	before := len(ev.matched)
	if !r.matches(ev, budget) {
		ev.matched = ev.matched[:before]
		return
	}
	ev.isHit = true
	if ev.kind != kindCommit {
		return
	}
	ev.hit.Markers = ev.hit.Markers || r.bringsMarkers && !r.namesAccounts()
	if ev.op != opDelete && r.byContent() {
		ev.hit.Updates = ev.hit.Updates || r.allows(opUpdate)
		ev.hit.Deletes = ev.hit.Deletes || r.allows(opDelete)
	}
}

// takeHit returns the result for s, whose rules have been applied, and clears it for the next set.
func (ev *evaluation) takeHit(s *Set) (Hit, bool) {
	hit, isHit := ev.hit, ev.isHit
	if len(ev.matched) > 0 {
		slices.Sort(ev.matched)
		hit.Matched = slices.Clone(slices.Compact(ev.matched))
	} else {
		hit.Updates = hit.Updates && !s.deliversAnyway(ev, opUpdate)
		hit.Deletes = hit.Deletes && !s.deliversAnyway(ev, opDelete)
	}
	ev.hit, ev.isHit, ev.matched = Hit{}, false, ev.matched[:0]
	return hit, isHit
}
