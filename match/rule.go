package match

import (
	"bytes"
	"slices"
	"sort"
	"strings"
)

// rule is a compiled filter. A nil list allows anything.
type rule struct {
	givenDIDs   []string // in the author's order
	dids        []string // sorted
	collections []string
	*details

	kinds         kinds                // all that can match, whether named or implied
	wants         [operationCount]Want // for a commit that passes dids and collections
	bringsMarkers bool                 // it gets account markers without having named them
}

// details holds what most filters lack, so that they can share noDetails. Its own lists are sorted.
type details struct {
	given     Filter
	subjects  []string
	keywords  []string // folded
	spellings []string // keywords[i] as its author wrote it
	labels    []string
	labelers  []string // without "self"
	self      bool
	where     *where
}

var noDetails details

// searchesRecord reports whether the rule looks for subjects, keywords or self-labels.
func (r *rule) searchesRecord() bool { return r.subjects != nil || r.keywords != nil || r.self }

// byContent reports whether a record's content can decide the match, which its delete will not show.
func (r *rule) byContent() bool {
	return r.searchesRecord() || r.where != nil && r.where.readsRecord
}

func (r *rule) allows(op operation) bool {
	return r.given.Operations == nil || slices.Contains(r.given.Operations, operationNames[op])
}

func (r *rule) hasAccount(did []byte) bool {
	if r.dids == nil {
		return true
	}
	_, found := search(r.dids, did)
	return found
}

func (r *rule) hasCollection(collection []byte) bool {
	for _, want := range r.collections {
		got := collection
		if prefix, ok := strings.CutSuffix(want, "*"); ok {
			want, got = prefix, got[:min(len(got), len(prefix))]
		}
		if want == string(got) {
			return true
		}
	}
	return r.collections == nil
}

// search is a binary search that does not copy key.
func search(values []string, key []byte) (int, bool) {
	i := sort.Search(len(values), func(i int) bool { return values[i] >= string(key) })
	return i, i < len(values) && values[i] == string(key)
}

// matches gives the verdict on t's event, and adds the subjects and keywords met to t.matched.
// They mean nothing if the verdict is false.
func (r *rule) matches(t *trial) bool {
	if r.kinds&t.kind == 0 || !r.hasAccount(t.event.DID) {
		return false
	}
	switch t.kind {
	case kindCommit:
		return r.wants[t.op] != No && r.hasCollection(t.collection) && r.matchesRecord(t) && r.where.judge(t) == holds
	case kindLabel:
		return r.hasCollection(t.collection) && r.matchesLabel(t.event.Label) && r.where.judge(t) == holds
	}
	// A receiver that keeps records needs markers, so an expression about records cannot withhold them.
	return r.bringsMarkers || r.where.judge(t) != fails
}

func (r *rule) matchesLabel(l *Label) bool {
	return slices.Contains(r.labelers, l.Src) && (r.labels == nil || slices.Contains(r.labels, l.Val))
}

func (r *rule) matchesRecord(t *trial) bool {
	if !r.searchesRecord() {
		return true
	}
	return (r.subjects == nil || r.findSubjects(t)) &&
		(r.keywords == nil || r.findKeywords(t)) &&
		(!r.self || r.findSelfLabel(t)) &&
		(t.unverified || t.record.deliverable())
}

func (r *rule) findSubjects(t *trial) bool {
	before := len(t.matched)
	for _, ref := range t.record.read().references {
		if i, found := search(r.subjects, ref); found {
			t.matched = append(t.matched, r.subjects[i])
		}
	}
	return len(t.matched) > before
}

func (r *rule) findKeywords(t *trial) bool {
	before := len(t.matched)
	t.record.words().phrases(func(phrase []byte, whole bool) bool {
		i, found := search(r.keywords, phrase)
		if found {
			if whole {
				t.matched = append(t.matched, r.spellings[i])
			}
			i++
		}
		return i < len(r.keywords) && len(r.keywords[i]) > len(phrase) && r.keywords[i][:len(phrase)] == string(phrase)
	})
	return len(t.matched) > before
}

func (r *rule) findSelfLabel(t *trial) bool {
	return slices.ContainsFunc(t.record.read().selfLabels, func(value []byte) bool {
		_, found := search(r.labels, value)
		return found || r.labels == nil
	})
}

// collectionKeys visits each key under which a filter for this collection may be filed: "" for any,
// each prefix with its dot, and the whole name.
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
