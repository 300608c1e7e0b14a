package match

import (
	"maps"
	"strings"
)

// posting files one rule under one key. The postings of a key form a doubly linked list, so that
// removing one takes the same time however many share its key, and a key with one costs little.
type posting struct {
	candidate
	prev, next *posting
}

// candidate is a rule that might match, and whose it is.
type candidate struct {
	entry *entry
	rule  int
}

func (c candidate) get() *rule { return &c.entry.set.rules[c.rule] }

// entry is a subscription in an Index.
type entry struct {
	id       uint64
	set      *Set
	postings []posting // in the order of eachKey
}

// table holds the first posting of each key.
type table struct {
	first map[string]*posting
	sieve sieve
}

func (t *table) find(key []byte) *posting {
	if !t.sieve.mayHold(key) {
		return nil
	}
	return t.first[string(key)]
}

func (t *table) add(key string, p *posting) {
	if t.first == nil {
		t.first = map[string]*posting{}
	}
	p.next, t.first[key] = t.first[key], p
	switch {
	case p.next != nil:
		p.next.prev = p
	case t.sieve.room > 0:
		t.sieve.add(key)
	default:
		t.sieve = sieveOf(maps.Keys(t.first), len(t.first))
	}
}

func (t *table) remove(key string, p *posting) {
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

// tables files every rule so that any event that it matches will look under one of its keys.
type tables struct {
	// A rule with dids is in one of these.
	authors  table // it can match commits
	accounts table // it cannot

	// Any other is filed once for each kind that it can match.
	markers     table // by kind
	labels      table // by labelKey
	subjects    table
	keywords    table
	selfLabels  table
	collections [operationCount]table // by collectionKey

	// keywordSteps counts the keywords that continue each run of tokens.
	keywordSteps map[string]int

	// envelopes sums up, by collectionKey, the rules without dids, so that Wants need not visit them.
	envelopes map[string]tally
}

// tally counts rules by what they want of each operation.
type tally [operationCount][Yes + 1]int32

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
		file := func(t *table, keys ...string) {
			for _, key := range keys {
				visit(i, t, key)
			}
		}
		switch {
		case r.dids == nil:
			ts.fileByKind(r, file)
		case r.kinds&kindCommit != 0:
			file(&ts.authors, r.dids...)
		default:
			file(&ts.accounts, r.dids...)
		}
	}
}

func (ts *tables) fileByKind(r *rule, file func(t *table, keys ...string)) {
	for _, name := range r.given.Kinds {
		if kindOf(name)&kindMarkers != 0 {
			file(&ts.markers, name)
		}
	}
	for _, labeler := range r.labelers {
		for _, value := range orAny(r.labels) {
			file(&ts.labels, labelKey(labeler, value))
		}
	}
	switch {
	case r.subjects != nil:
		file(&ts.subjects, r.subjects...)
	case r.keywords != nil:
		file(&ts.keywords, r.keywords...)
	case r.self:
		file(&ts.selfLabels, orAny(r.labels)...)
	default:
		for op, want := range r.wants {
			for _, pattern := range orAny(r.collections) {
				if want != No {
					file(&ts.collections[op], collectionKey(pattern))
				}
			}
		}
	}
}

func (ts *tables) add(e *entry) {
	n := 0
	ts.eachKey(e.set, func(int, *table, string) { n++ })
	e.postings = make([]posting, 0, n) // never grown, because the lists point into it
	ts.eachKey(e.set, func(rule int, t *table, key string) {
		e.postings = append(e.postings, posting{candidate: candidate{e, rule}})
		t.add(key, &e.postings[len(e.postings)-1])
	})
	ts.count(e.set, +1)
}

func (ts *tables) remove(e *entry) {
	n := 0
	ts.eachKey(e.set, func(_ int, t *table, key string) {
		t.remove(key, &e.postings[n])
		n++
	})
	ts.count(e.set, -1)
}

func (ts *tables) count(s *Set, change int32) {
	if ts.envelopes == nil {
		ts.envelopes, ts.keywordSteps = map[string]tally{}, map[string]int{}
	}
	for i := range s.rules {
		r := &s.rules[i]
		if r.dids != nil || r.kinds&kindCommit == 0 {
			continue
		}
		for _, pattern := range orAny(r.collections) {
			sum := ts.envelopes[collectionKey(pattern)]
			for op, want := range r.wants {
				sum[op][want] += change
			}
			setOrDelete(ts.envelopes, collectionKey(pattern), sum)
		}
		if r.subjects != nil {
			continue
		}
		for _, keyword := range r.keywords {
			keywordSteps(keyword, func(prefix string) {
				setOrDelete(ts.keywordSteps, prefix, ts.keywordSteps[prefix]+int(change))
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

// wantsFromAnyone is the most that a rule without dids wants of such an operation.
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

// propose gathers in t.candidates every rule that might match its event, some more than once.
func (ts *tables) propose(t *trial) {
	e := &t.event
	t.gather(ts.authors.find(e.DID))
	switch {
	case t.kind == kindCommit:
		if ts.wantsFromAnyone(t.collection, t.op) != No {
			collectionKeys(t.collection, func(key []byte) { t.gather(ts.collections[t.op].find(key)) })
			ts.proposeByContent(t)
		}
	case t.kind == kindLabel:
		t.gather(ts.accounts.find(e.DID))
		t.gather(ts.labels.first[labelKey(e.Label.Src, e.Label.Val)])
		t.gather(ts.labels.first[labelKey(e.Label.Src, anyLabel)])
	case t.kind&kindMarkers != 0:
		t.gather(ts.accounts.find(e.DID))
		t.gather(ts.markers.first[e.Kind])
	}
}

func (ts *tables) proposeByContent(t *trial) {
	if len(ts.subjects.first) > 0 {
		for _, ref := range t.record.read().references {
			t.gather(ts.subjects.find(ref))
		}
	}
	if len(ts.keywords.first) > 0 {
		t.record.words().phrases(func(phrase []byte, whole bool) bool {
			if whole {
				t.gather(ts.keywords.find(phrase))
			}
			return ts.keywordSteps[string(phrase)] > 0
		})
	}
	if len(ts.selfLabels.first) > 0 {
		for _, value := range t.record.read().selfLabels {
			t.gather(ts.selfLabels.find(value))
			t.gather(ts.selfLabels.first[anyLabel])
		}
	}
}

// gather adds a key's rules to the candidates, once however often a record repeats the key.
func (t *trial) gather(first *posting) {
	if first == nil {
		return
	}
	if _, again := t.visited[first]; again {
		return
	}
	t.visited[first] = struct{}{}
	for p := first; p != nil; p = p.next {
		t.candidates = append(t.candidates, p.candidate)
	}
}
