package match

import (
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
	sets *setIDs

	kinds         kinds                // all that can match, whether named or implied
	wants         [operationCount]Want // for a commit that passes dids and collections
	bringsMarkers bool                 // it gets markers although its kinds do not list them
	usesSets      bool                 // it has didsIn, didsNotIn or subjectsIn
}

// details holds the fields that most filters lack, so that those filters can share noDetails.
// The lists outside given are sorted.
type details struct {
	given         Filter
	subjects      []string
	keywords      []string // folded
	spellings     []string // keywords[i] as its author wrote it
	keywordFields []textField
	domains       []string
	embeds        embeds
	labels        []string
	labelers      []string // without "self", which sets self
	self          bool
	where         *where

	searchesRecord bool // it has a searchField, or looks for self-labels
}

var noDetails details

// namesAccounts reports whether the rule matches only the events of certain accounts.
func (r *rule) namesAccounts() bool { return r.dids != nil || r.given.DIDsIn != nil }

// byContent reports whether a record's content can decide the match, which its delete will not show.
func (r *rule) byContent() bool {
	return r.searchesRecord || r.where != nil && r.where.readsRecord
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

// matches reports whether the rule matches the event. It appends the subjects and keywords that it
// found to ev.matched, and the caller must discard them if the rule does not match.
func (r *rule) matches(ev *evaluation, budget Budget) bool {
	if r.kinds&ev.kind == 0 || !r.hasAccount(ev.event.DID) || r.usesSets && !r.passesSets(ev) {
		return false
	}
	switch ev.kind {
	case kindCommit:
		return r.wants[ev.op] != No && r.hasCollection(ev.collection) && r.matchesRecord(ev) && r.where.check(ev, budget) == verdictTrue
	case kindLabel:
		return r.hasCollection(ev.collection) && r.matchesLabel(ev.event.Label) && r.where.check(ev, budget) == verdictTrue
	}
	// A receiver that keeps records needs markers, so an expression about records cannot withhold them.
	return r.bringsMarkers || r.where.check(ev, budget) != verdictFalse
}

func (r *rule) matchesLabel(l *Label) bool {
	return slices.Contains(r.labelers, l.Src) && (r.labels == nil || slices.Contains(r.labels, l.Val))
}

func (r *rule) matchesRecord(ev *evaluation) bool {
	if !r.searchesRecord {
		return true
	}
	return (r.subjects == nil || r.findSubjects(ev)) &&
		(r.given.SubjectsIn == nil || r.findSubjectsInSets(ev)) &&
		(r.embeds == 0 || r.embeds&ev.record.readPost().embeds != 0) &&
		(r.given.Langs == nil || slices.ContainsFunc(ev.record.readPost().langs, r.hasLang)) &&
		(r.domains == nil || ev.record.linkHosts().anyDomain(r.hasDomain)) &&
		(r.keywords == nil || r.findKeywords(ev)) &&
		(!r.self || r.findSelfLabel(ev)) &&
		(ev.unverified || ev.record.deliverable())
}

func (r *rule) findSubjects(ev *evaluation) bool {
	before := len(ev.matched)
	for _, ref := range ev.record.read().references {
		if i, found := search(r.subjects, ref); found {
			ev.matched = append(ev.matched, r.subjects[i])
		}
	}
	return len(ev.matched) > before
}

func (r *rule) findKeywords(ev *evaluation) bool {
	before := len(ev.matched)
	var seen [maxKeywords]bool // so that a text that repeats a keyword does not grow ev.matched
	visit := func(phrase []byte, _ int, whole bool) bool {
		i, found := search(r.keywords, phrase)
		if found {
			if whole && !seen[i] {
				seen[i] = true
				ev.matched = append(ev.matched, r.spellings[i])
			}
			i++
		}
		return i < len(r.keywords) && len(r.keywords[i]) > len(phrase) && r.keywords[i][:len(phrase)] == string(phrase)
	}
	for _, field := range r.keywordFields {
		ev.record.words(field).phrases(visit)
	}
	return len(ev.matched) > before
}

func (r *rule) hasDomain(domain []byte) bool {
	_, found := search(r.domains, domain)
	return found
}

// hasLang reports whether one of langs is the tag, or is some of its leading subtags.
func (r *rule) hasLang(tag []byte) bool {
	return slices.ContainsFunc(r.given.Langs, func(want string) bool {
		n := len(want)
		return (len(tag) == n || len(tag) > n && tag[n] == '-') && strings.EqualFold(want, string(tag[:n]))
	})
}

func (r *rule) findSelfLabel(ev *evaluation) bool {
	return slices.ContainsFunc(ev.record.read().selfLabels, func(value []byte) bool {
		_, found := search(r.labels, value)
		return found || r.labels == nil
	})
}
