package match

import (
	"encoding/binary"
	"maps"
	"strings"
)

// An entry stores one rule under one key. The entries of a key form a doubly linked list, so that
// removing one takes constant time, and a key with a single entry needs no slice.
type entry struct {
	candidate
	prev, next *entry
}

// A candidate is a rule that might match, and its subscription.
type candidate struct {
	sub  *subscription
	rule int
}

func (c candidate) compiled() *rule { return &c.sub.set.rules[c.rule] }

// subscription is a subscription in an Index.
type subscription struct {
	id      uint64
	set     *Set
	entries []entry // in the order of eachKey
}

// table holds the first entry of each key.
type table struct {
	first map[string]*entry
	bloom bloomFilter
}

func (t *table) find(key []byte) *entry {
	if !t.bloom.mayContain(key) {
		return nil
	}
	return t.first[string(key)]
}

func (t *table) findSet(id uint32) *entry {
	var key [4]byte
	binary.LittleEndian.PutUint32(key[:], id)
	return t.find(key[:])
}

// setKeys gives the keys that findSet looks up.
func setKeys(ids []uint32) (keys []string) {
	for _, id := range ids {
		keys = append(keys, string(binary.LittleEndian.AppendUint32(nil, id)))
	}
	return keys
}

func (t *table) add(key string, p *entry) {
	if t.first == nil {
		t.first = map[string]*entry{}
	}
	p.next, t.first[key] = t.first[key], p
	switch {
	case p.next != nil:
		p.next.prev = p
	case t.bloom.room > 0:
		t.bloom.add(key)
	default:
		t.bloom = newBloomFilter(maps.Keys(t.first), len(t.first))
	}
}

func (t *table) remove(key string, p *entry) {
	if p.next != nil {
		p.next.prev = p.prev
	}
	switch {
	case p.prev != nil:
		p.prev.next = p.next
	case p.next != nil:
		t.first[key] = p.next
	default:
		delete(t.first, key)
	}
}

// tables stores every rule under keys of which any event that it matches will look up at least one.
type tables struct {
	// A rule with dids is stored under each of them, in one of these two.
	authors  table // rules that can match commits
	accounts table // rules that cannot

	// A rule with didsIn and no dids is stored under each of its sets, in one of these two.
	authorSets  table // rules that can match commits
	accountSets table // rules that cannot

	// A rule that gets member events is also stored here, under each set in its didsIn.
	memberEvents table

	// Any other rule is stored once for each kind of event that it can match.
	markers     table // by kind
	labels      table // by labelKey
	subjects    table
	subjectSets table
	keywords    table
	domains     table
	selfLabels  table
	collections [operationCount]table // by collectionKey

	// keywordPrefixes counts the keywords that begin with each of their indexedPrefixes.
	keywordPrefixes map[string]int

	// keywordRules counts, for each textField, the rules in keywords that look in it.
	keywordRules [textFieldCount]int32

	// envelopes sums up, by collectionKey, the rules that name no accounts, so that Wants need not visit them.
	envelopes map[string]wantCounts
}

// wantCounts counts rules by what they want of each operation.
type wantCounts [operationCount][Yes + 1]int32

func labelKey(labeler, value string) string { return labeler + " " + value }

func collectionKey(pattern string) string { return strings.TrimSuffix(pattern, "*") }

// orAny gives values, or if there are none the one pattern that stands for any.
func orAny(values []string) []string {
	if values == nil {
		return []string{"*"}
	}
	return values
}

// eachKey visits the places where the rules of s belong, always in the same order.
func (ts *tables) eachKey(s *Set, visit func(rule int, t *table, key string)) {
	for i := range s.rules {
		r := &s.rules[i]
		put := func(t *table, keys ...string) {
			for _, key := range keys {
				visit(i, t, key)
			}
		}
		byDID, bySet := &ts.accounts, &ts.accountSets
		if r.kinds&kindCommit != 0 {
			byDID, bySet = &ts.authors, &ts.authorSets
		}
		switch {
		case r.dids != nil:
			put(byDID, r.dids...)
		case r.given.DIDsIn != nil:
			put(bySet, setKeys(r.sets.didsIn)...)
		default:
			ts.eachKeyByKind(r, put)
		}
		if r.kinds&kindMember != 0 {
			put(&ts.memberEvents, setKeys(r.sets.didsIn)...)
		}
	}
}

func (ts *tables) eachKeyByKind(r *rule, put func(t *table, keys ...string)) {
	for _, name := range r.given.Kinds {
		if kindOf(name)&kindMarkers != 0 {
			put(&ts.markers, name)
		}
	}
	for _, labeler := range r.labelers {
		for _, value := range orAny(r.labels) {
			put(&ts.labels, labelKey(labeler, value))
		}
	}
	switch {
	case r.subjects != nil:
		put(&ts.subjects, r.subjects...)
	case r.given.SubjectsIn != nil:
		put(&ts.subjectSets, setKeys(r.sets.subjectsIn)...)
	case r.keywords != nil:
		put(&ts.keywords, r.keywords...)
	case r.domains != nil:
		put(&ts.domains, r.domains...)
	case r.self:
		put(&ts.selfLabels, orAny(r.labels)...)
	default:
		for op, want := range r.wants {
			for _, pattern := range orAny(r.collections) {
				if want != No {
					put(&ts.collections[op], collectionKey(pattern))
				}
			}
		}
	}
}

func (ts *tables) add(sub *subscription) {
	n := 0
	ts.eachKey(sub.set, func(int, *table, string) { n++ })
	sub.entries = make([]entry, 0, n) // never grown, because the lists point into it
	ts.eachKey(sub.set, func(rule int, t *table, key string) {
		sub.entries = append(sub.entries, entry{candidate: candidate{sub, rule}})
		t.add(key, &sub.entries[len(sub.entries)-1])
	})
	ts.count(sub.set, +1)
}

func (ts *tables) remove(sub *subscription) {
	n := 0
	ts.eachKey(sub.set, func(_ int, t *table, key string) {
		t.remove(key, &sub.entries[n])
		n++
	})
	ts.count(sub.set, -1)
}

func (ts *tables) count(s *Set, change int32) {
	if ts.envelopes == nil {
		ts.envelopes, ts.keywordPrefixes = map[string]wantCounts{}, map[string]int{}
	}
	for i := range s.rules {
		r := &s.rules[i]
		if r.namesAccounts() || r.kinds&kindCommit == 0 {
			continue
		}
		for _, pattern := range orAny(r.collections) {
			sum := ts.envelopes[collectionKey(pattern)]
			for op, want := range r.wants {
				sum[op][want] += change
			}
			setOrDelete(ts.envelopes, collectionKey(pattern), sum)
		}
		if r.subjects != nil || r.given.SubjectsIn != nil {
			continue
		}
		for _, field := range r.keywordFields {
			ts.keywordRules[field] += change
		}
		for _, keyword := range r.keywords {
			indexedPrefixes(keyword, func(prefix string) {
				setOrDelete(ts.keywordPrefixes, prefix, ts.keywordPrefixes[prefix]+int(change))
			})
		}
	}
}

func setOrDelete[V comparable](m map[string]V, key string, value V) {
	var zero V
	if value == zero {
		delete(m, key)
	} else {
		m[key] = value
	}
}

// wantsFromAnyone is the most that a rule that names no accounts wants of such an operation.
func (ts *tables) wantsFromAnyone(collection []byte, op operation) Want {
	want := No
	if len(ts.envelopes) == 0 {
		return want
	}
	collectionKeys(collection, func(key []byte) {
		switch sum := ts.envelopes[string(key)][op]; {
		case sum[Yes] > 0:
			want = Yes
		case sum[Maybe] > 0:
			want = max(want, Maybe)
		}
	})
	return want
}

// visitNaming visits the rules for commits that name an account which is in sets, until visit returns false.
func (ts *tables) visitNaming(did []byte, sets []uint32, visit func(candidate) bool) {
	for p := ts.authors.find(did); p != nil; p = p.next {
		if r := p.compiled(); (r.given.DIDsIn == nil || overlap(r.sets.didsIn, sets)) && !visit(p.candidate) {
			return
		}
	}
	for _, set := range sets {
		for p := ts.authorSets.findSet(set); p != nil; p = p.next {
			if !visit(p.candidate) {
				return
			}
		}
	}
}

// lacksAccountSets reports whether findCandidates needs the sets of ev's account, and they are not yet known.
func (ts *tables) lacksAccountSets(ev *evaluation) bool {
	return (len(ts.authorSets.first) > 0 || len(ts.accountSets.first) > 0 && ev.kind != kindCommit) &&
		ev.kind != kindMember && !ev.memberships.askedAccount
}

// lacksSubjectSets is lacksAccountSets for the accounts that the record points at.
func (ts *tables) lacksSubjectSets(ev *evaluation) bool {
	return len(ts.subjectSets.first) > 0 && !ev.memberships.askedSubjects &&
		ev.kind == kindCommit && ts.wantsFromAnyone(ev.collection, ev.op) != No
}

// findCandidates adds to ev.candidates every rule that might match its event, some more than once.
func (ts *tables) findCandidates(ev *evaluation) {
	e := &ev.event
	if ev.kind == kindMember {
		ev.addCandidates(ts.memberEvents.findSet(e.Set))
		return
	}
	ev.addCandidates(ts.authors.find(e.DID))
	for _, set := range ev.memberships.account {
		ev.addCandidates(ts.authorSets.findSet(set))
		if ev.kind != kindCommit {
			ev.addCandidates(ts.accountSets.findSet(set))
		}
	}
	switch {
	case ev.kind == kindCommit:
		if ts.wantsFromAnyone(ev.collection, ev.op) != No {
			collectionKeys(ev.collection, func(key []byte) { ev.addCandidates(ts.collections[ev.op].find(key)) })
			ts.addCandidatesByContent(ev)
		}
	case ev.kind == kindLabel:
		ev.addCandidates(ts.accounts.find(e.DID))
		ev.addCandidates(ts.labels.first[labelKey(e.Label.Src, e.Label.Val)])
		ev.addCandidates(ts.labels.first[labelKey(e.Label.Src, anyLabel)])
	case ev.kind&kindMarkers != 0:
		ev.addCandidates(ts.accounts.find(e.DID))
		ev.addCandidates(ts.markers.first[e.Kind])
	}
}

func (ts *tables) addCandidatesByContent(ev *evaluation) {
	if len(ts.subjects.first) > 0 {
		for _, ref := range ev.record.read().references {
			ev.addCandidates(ts.subjects.find(ref))
		}
	}
	for _, m := range ev.memberships.subjects {
		ev.addCandidates(ts.subjectSets.findSet(m.set))
	}
	if len(ts.domains.first) > 0 {
		ev.record.linkHosts().anyDomain(func(domain []byte) bool {
			ev.addCandidates(ts.domains.find(domain))
			return false
		})
	}
	for field, rules := range ts.keywordRules {
		if rules == 0 {
			continue
		}
		ev.record.words(textField(field)).phrases(func(phrase []byte, length int, whole bool) bool {
			if whole {
				ev.addCandidates(ts.keywords.find(phrase))
			}
			return !isIndexedPrefix(length) || ts.keywordPrefixes[string(phrase)] > 0
		})
	}
	if len(ts.selfLabels.first) > 0 {
		for _, value := range ev.record.read().selfLabels {
			ev.addCandidates(ts.selfLabels.find(value))
			ev.addCandidates(ts.selfLabels.first[anyLabel])
		}
	}
}

// addCandidates adds a key's rules to the candidates, once however often a record repeats the key.
func (ev *evaluation) addCandidates(first *entry) {
	if first == nil {
		return
	}
	if _, again := ev.visited[first]; again {
		return
	}
	ev.visited[first] = struct{}{}
	for p := first; p != nil; p = p.next {
		ev.candidates = append(ev.candidates, p.candidate)
	}
}
