package match

import (
	"bytes"
	"strings"
)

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

// collectionKeys visits each key under which a rule for this collection may be stored: "" for any
// collection, each prefix with its dot, and the whole name.
func collectionKeys(collection []byte, visit func(key []byte)) {
	for end := 0; end < len(collection); {
		visit(collection[:end])
		dot := bytes.IndexByte(collection[end:], '.')
		if dot < 0 {
			break
		}
		end += dot + 1
	}
	visit(collection)
}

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
