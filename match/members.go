package match

import (
	"bytes"
	"slices"
	"sync"
)

// Members says who is in the sets of accounts that didsIn, didsNotIn and subjectsIn name. It must be
// safe for concurrent use. It is never called while an Index is locked.
type Members interface {
	// SetsOf appends to ids those of the sets that hold the account. With orSoon it also appends those
	// that an unverified commit says it is about to join. It must not keep did.
	SetsOf(did []byte, orSoon bool, ids []uint32) []uint32
	// Ready reports whether a set has been loaded. A filter that names one that has not matches nothing.
	Ready(id uint32) bool
}

// setIDs holds the ids of the sets of accounts that one rule names.
type setIDs struct{ didsIn, didsNotIn, subjectsIn []uint32 }

// unbound is shared by the rules that name no sets, and by those that have not been given their ids.
var unbound setIDs

// WithMembers returns a Set that shares the filters, budget and WhereErrors of s, and asks m about its
// sets of accounts, each by the id of its name. Until then those sets are never ready.
func (s *Set) WithMembers(m Members, id func(name string) uint32) *Set {
	bound := *s
	bound.members = m
	ids := func(names []string) (ids []uint32) {
		for _, name := range names {
			ids = append(ids, id(name))
		}
		return ids
	}
	if slices.ContainsFunc(s.rules, func(r rule) bool { return r.usesSets }) {
		bound.rules = slices.Clone(s.rules)
	}
	for i := range bound.rules {
		if r := &bound.rules[i]; r.usesSets {
			r.sets = &setIDs{ids(r.given.DIDsIn), ids(r.given.DIDsNotIn), ids(r.given.SubjectsIn)}
		}
	}
	return &bound
}

// passesSets tests didsIn and didsNotIn, and that all the rule's sets are ready. An event that is not
// yet verified is not held back by what may change before it is matched.
func (r *rule) passesSets(ev *evaluation) bool {
	if r.sets == &unbound || ev.members == nil {
		return false
	}
	if r.given.DIDsIn != nil {
		sets := []uint32{ev.event.Set} // The account may just have left it.
		if ev.kind != kindMember {
			sets = ev.accountSets()
		}
		if !overlap(r.sets.didsIn, sets) {
			return false
		}
	}
	return ev.unverified || r.sets.ready(ev.members) && (r.given.DIDsNotIn == nil || !overlap(r.sets.didsNotIn, ev.accountSets()))
}

func (s *setIDs) ready(m Members) bool {
	for _, ids := range [...][]uint32{s.didsIn, s.didsNotIn, s.subjectsIn} {
		for _, id := range ids {
			if !m.Ready(id) {
				return false
			}
		}
	}
	return true
}

func overlap(a, b []uint32) bool {
	return slices.ContainsFunc(a, func(id uint32) bool { return slices.Contains(b, id) })
}

func (r *rule) findSubjectsInSets(ev *evaluation) (found bool) {
	for _, m := range ev.subjectSets() {
		if slices.Contains(r.sets.subjectsIn, m.set) {
			if found = true; !ev.unverified {
				ev.matched = append(ev.matched, string(m.did))
			}
		}
	}
	return found
}

// memberships holds what Members has said about one event, so that it is asked only once.
type memberships struct {
	askedAccount, askedSubjects bool

	account  []uint32
	subjects []membership
	scratch  []uint32
}

type membership struct {
	did []byte // aliases the record
	set uint32
}

func (m *memberships) reset() {
	clear(m.subjects)
	m.askedAccount, m.askedSubjects, m.account, m.subjects = false, false, m.account[:0], m.subjects[:0]
}

// accountSets returns the sets that hold the event's own account.
func (ev *evaluation) accountSets() []uint32 {
	m := &ev.memberships
	if !m.askedAccount {
		m.askedAccount = true
		if ev.event.Sets != nil || ev.members == nil {
			m.account = append(m.account, ev.event.Sets...)
		} else {
			m.account = ev.members.SetsOf(ev.event.DID, ev.unverified, m.account)
		}
	}
	return m.account
}

// subjectSets returns the memberships of the accounts that the record points at.
func (ev *evaluation) subjectSets() []membership {
	m := &ev.memberships
	if m.askedSubjects {
		return m.subjects
	}
	m.askedSubjects = true
	var last []byte // A reply's root and parent are often by one account.
	for _, ref := range ev.record.read().references {
		if ev.members == nil || !bytes.HasPrefix(ref, []byte("did:")) || bytes.Equal(ref, last) {
			continue
		}
		last = ref
		m.scratch = ev.members.SetsOf(ref, ev.unverified, m.scratch[:0])
		for _, set := range m.scratch {
			m.subjects = append(m.subjects, membership{ref, set})
		}
	}
	return m.subjects
}

// A setsQuery holds the arguments of one call of SetsOf, which would otherwise escape to the heap.
type setsQuery struct {
	did []byte
	ids []uint32
}

var setsQueries = sync.Pool{New: func() any { return new(setsQuery) }}

// ask finds the ready sets that hold the account, or with orSoon all that hold it or soon may.
func (q *setsQuery) ask(m Members, did []byte, orSoon bool) []uint32 {
	q.did = append(q.did[:0], did...)
	q.ids = m.SetsOf(q.did, orSoon, q.ids[:0])
	if !orSoon {
		q.ids = slices.DeleteFunc(q.ids, func(id uint32) bool { return !m.Ready(id) })
	}
	return q.ids
}
