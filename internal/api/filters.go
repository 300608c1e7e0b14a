package api

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/match"
)

// A filterDraft is a request's filters before any look-up. Each handle has a made-up DID in its place, so that
// the filters can be checked in full before they cost a request.
type filterDraft struct {
	filters  []match.Filter // with their values where they were typed
	compiled []match.Filter // in normal form
	lookups  []*lookup      // in the order typed
	byName   map[lookupName]*lookup
}

// draftFilters changes filters in place. They are nil if the request gave none.
func draftFilters(filters []match.Filter, defaultLabeler string) (*filterDraft, error) {
	d := &filterDraft{filters: filters, byName: map[lookupName]*lookup{}}
	if filters == nil {
		return d, nil
	}
	for i := range filters {
		f := &filters[i]
		at := func(field string, j int) string { return fmt.Sprintf("filters[%d].%s[%d]", i, field, j) }
		for j := range f.DIDs {
			d.addLookup(&f.DIDs[j], at("dids", j), false)
		}
		for j := range f.Subjects {
			d.addLookup(&f.Subjects[j], at("subjects", j), false)
		}
		for j := range f.Labelers {
			d.addLookup(&f.Labelers[j], at("labelers", j), true)
		}
		if f.Labelers == nil && wantsLabels(f) && defaultLabeler != "" {
			f.Labelers = []string{defaultLabeler}
			d.addLookup(&f.Labelers[0], fmt.Sprintf("filters[%d].labelers: none is named, and the default (--default-labeler) will not do", i), true)
		}
	}
	if err := visitSets(filters, func(value *string, path string) error { return d.addSet(value, path, defaultLabeler) }); err != nil {
		return nil, err
	}
	return d, d.compile()
}

func wantsLabels(f *match.Filter) bool {
	return f.Labels != nil || slices.ContainsFunc(f.Kinds, func(kind string) bool {
		return strings.EqualFold(strings.TrimSpace(kind), "label")
	})
}

// addLookup skips a value that names no account, such as "self". The match package accepts or refuses it.
func (d *filterDraft) addLookup(value *string, path string, labeler bool) {
	subject, err := syntax.Subject(*value)
	if err != nil {
		return
	}
	d.addPlace(lookupName{subject.Authority, labeler}, path, func(did string) {
		if *value = did; subject.Collection != "" {
			subject.Authority = did
			*value = subject.String()
		}
	})
}

// addPlace has fill called with an account's DID, unless that needs no look-up.
func (d *filterDraft) addPlace(name lookupName, path string, fill func(did string)) {
	isDID := syntax.IsDID(name.account)
	if isDID && !name.labeler {
		return
	}
	if d.byName[name] == nil {
		d.byName[name] = &lookup{lookupName: name, path: path}
		d.lookups = append(d.lookups, d.byName[name])
	}
	d.byName[name].places = append(d.byName[name].places, fill)
	if !isDID {
		fill("did:handle:" + name.account)
	}
}

func (d *filterDraft) compile() error {
	set, err := match.Compile(d.filters)
	if err != nil {
		return invalid("%s", strings.ReplaceAll(err.Error(), "did:handle:", ""))
	}
	d.compiled = set.Filters()
	return nil
}

// resolve returns the draft's filters with their handles resolved and their labelers checked.
func (s *server) resolve(c *call, d *filterDraft) ([]match.Filter, error) {
	if len(d.lookups) == 0 {
		return d.compiled, nil
	}
	if err := s.fillLookups(c, "filters", d.lookups); err != nil {
		return nil, err
	}
	err := d.compile()
	return d.compiled, err
}
