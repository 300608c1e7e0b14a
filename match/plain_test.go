package match

import (
	"slices"
	"strings"
)

// This file is docs/filters.md as the simplest code. It tries every filter in turn, and shares nothing with the package.

// A fact is an event before it is encoded.
type fact struct {
	kind, did, collection, operation, proof string
	src, value                              string // of a label
	set                                     string // of a member event
	active                                  bool
	sets                                    *plainSets

	hasRecord, reply               bool
	words, tags, links, selfLabels []string

	media                    string // the last part of its type, or ""
	quote                    bool
	mediaTexts               []string // alt texts, or a card's title and description
	cardHost                 string
	facetHosts, langs, notes []string
}

// plainSets is who is in each set. A set's id is its place in someSets.
type plainSets struct {
	members, soon map[string][]string // by DID
	loading       []string
	asked         int // calls of SetsOf
}

var someSets = []string{"friends", "follows:bob", "muted"}

func setID(name string) uint32 { return uint32(slices.Index(someSets, name)) }

func (p *plainSets) Ready(id uint32) bool { return !slices.Contains(p.loading, someSets[id]) }

func (p *plainSets) SetsOf(did []byte, orSoon bool, ids []uint32) []uint32 {
	p.asked++
	for id, name := range someSets {
		if slices.Contains(p.members[string(did)], name) || orSoon && slices.Contains(p.soon[string(did)], name) {
			ids = append(ids, uint32(id))
		}
	}
	return ids
}

func anyIn(values, others []string) bool {
	return those(values, func(v string) bool { return slices.Contains(others, v) }) != nil
}

func (f fact) passesSets(filter Filter) bool {
	in := f.sets.members[f.did]
	if f.kind == "member" {
		in = []string{f.set}
	}
	return (filter.DIDsIn == nil || anyIn(filter.DIDsIn, in)) && !anyIn(filter.DIDsNotIn, f.sets.members[f.did]) &&
		!anyIn(slices.Concat(filter.DIDsIn, filter.DIDsNotIn, filter.SubjectsIn), f.sets.loading)
}

// plainNames reports whether a filter names an account that is in these sets.
func plainNames(filter Filter, did string, sets []string) bool {
	return plainKind(filter, "commit") && (filter.DIDs != nil || filter.DIDsIn != nil) &&
		allowed(filter.DIDs, did) && (filter.DIDsIn == nil || anyIn(filter.DIDsIn, sets))
}

var plainWheres = map[string]func(fact) bool{
	// An expression about records does not hold back an account marker.
	`!has(record.reply)`:                       func(f fact) bool { return f.isMarker() || f.hasRecord && !f.reply },
	`event.did != "` + bob + `"`:               func(f fact) bool { return f.did != bob },
	`event.proof == "complete"`:                func(f fact) bool { return f.proof == "complete" },
	`has(event.member) && event.member.active`: func(f fact) bool { return f.kind == "member" && f.active },
}

func (f fact) isMarker() bool { return f.kind != "commit" && f.kind != "label" }

func plainMatch(filters []Filter, f fact) (matched []string, ok bool) {
	for _, filter := range filters {
		if met, matches := plainFilter(filter, f); matches {
			matched, ok = append(matched, met...), true
		}
	}
	slices.Sort(matched)
	return slices.Compact(matched), ok
}

func plainFilter(filter Filter, f fact) (met []string, ok bool) {
	if !plainKind(filter, f.kind) || !allowed(filter.DIDs, f.did) || !f.passesSets(filter) {
		return nil, false
	}
	where := filter.Where == "" || plainWheres[filter.Where](f)
	if f.isMarker() {
		return nil, filter.Kinds == nil || where
	}
	if !where || filter.Collections != nil && !slices.ContainsFunc(filter.Collections, f.isIn) {
		return nil, false
	}
	labelled := func(value string) bool { return allowed(filter.Labels, value) || slices.Contains(filter.Labels, "*") }
	if f.kind == "label" {
		return nil, slices.Contains(filter.Labelers, f.src) && labelled(f.value)
	}
	subjects, keywords := those(filter.Subjects, f.pointsAt), those(filter.Keywords, func(keyword string) bool { return f.saysIn(filter.KeywordFields, keyword) })
	members := those(someAccounts, func(did string) bool { return anyIn(filter.SubjectsIn, f.sets.members[did]) && f.pointsAt(did) })
	return slices.Concat(subjects, members, keywords), allowed(filter.Operations, f.operation) &&
		(filter.Domains == nil || slices.ContainsFunc(filter.Domains, f.linksTo)) &&
		(filter.Langs == nil || slices.ContainsFunc(filter.Langs, f.speaks)) &&
		(filter.Embeds == nil || slices.ContainsFunc(filter.Embeds, f.embeds)) &&
		(filter.SubjectsIn == nil || members != nil) &&
		(filter.Subjects == nil || subjects != nil) && (filter.Keywords == nil || keywords != nil) &&
		(!slices.Contains(filter.Labelers, "self") || slices.ContainsFunc(f.selfLabels, labelled))
}

func plainKind(filter Filter, kind string) bool {
	switch {
	case filter.Kinds != nil:
		return slices.Contains(filter.Kinds, kind)
	case kind == "commit":
		return allowed(filter.Labelers, "self")
	case kind == "label":
		return filter.Labelers != nil
	}
	return (filter.DIDsIn != nil || filter.DIDs != nil && kind != "member") && filter.Operations == nil && filter.Labelers == nil
}

func allowed(values []string, value string) bool {
	return values == nil || slices.Contains(values, value)
}

func those(values []string, keep func(string) bool) (kept []string) {
	for _, value := range values {
		if keep(value) {
			kept = append(kept, value)
		}
	}
	return kept
}

func (f fact) isIn(pattern string) bool {
	prefix, open := strings.CutSuffix(pattern, "*")
	return f.collection == pattern || open && strings.HasPrefix(f.collection, prefix)
}

func (f fact) pointsAt(subject string) bool {
	under := func(uri, did string) bool { return uri == did || strings.HasPrefix(uri, "at://"+did+"/") }
	return !under(subject, f.did) && slices.ContainsFunc(f.links, func(link string) bool { return under(link, subject) })
}

func (f fact) linksTo(domain string) bool {
	return slices.ContainsFunc(append([]string{f.cardHost}, f.facetHosts...), func(host string) bool {
		return host == domain || "www."+host == domain || strings.HasSuffix(host, "."+domain)
	})
}

func (f fact) speaks(lang string) bool {
	return slices.ContainsFunc(f.langs, func(tag string) bool { return strings.HasPrefix(strings.ToLower(tag+"-"), strings.ToLower(lang+"-")) })
}

func (f fact) embeds(what string) bool {
	return what == "quote" && f.quote || what == map[string]string{"images": "image", "gallery": "image", "video": "video", "external": "link"}[f.media]
}

func (f fact) saysIn(fields []string, keyword string) bool {
	var texts []string
	anywhere := slices.Contains(fields, "any")
	if anywhere {
		texts = slices.Concat(f.notes, f.tags)
	}
	if anywhere || f.media == "external" && slices.Contains(fields, "card") || f.media != "external" && slices.Contains(fields, "alt") {
		texts = append(texts, f.mediaTexts...)
	}
	return (anywhere || allowed(fields, "text")) && f.says(keyword) ||
		slices.ContainsFunc(texts, func(text string) bool { return fact{words: []string{text}}.says(keyword) })
}

func (f fact) says(keyword string) bool {
	keyword = strings.ToLower(keyword)
	text := strings.ToLower(" " + strings.Join(f.words, " ") + " ")
	return strings.Contains(text, " "+keyword+" ") || strings.Contains(text, "#"+keyword+" ") ||
		slices.ContainsFunc(f.tags, func(tag string) bool { return "#"+strings.ToLower(tag) == keyword })
}
