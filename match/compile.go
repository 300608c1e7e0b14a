package match

import (
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/hookd/hookd/internal/atproto/syntax"
)

// Compile checks a subscription's filters. Accounts must already be DIDs, and a filter that asks for
// labels must name its labelers. Errors are fit to show the author, and begin with the place at
// fault, such as "filters[0].dids[2]: ".
func Compile(filters []Filter) (*Set, error) { return compileSet(filters, false) }

// CompileStored is Compile for filters that have been accepted before. It leaves out the limits on what
// compiling may cost, so that a subscription goes on working when those have become stricter.
func CompileStored(filters []Filter) (*Set, error) { return compileSet(filters, true) }

func compileSet(filters []Filter, stored bool) (*Set, error) {
	if len(filters) == 0 {
		return nil, errors.New(`filters: give at least one filter, such as {"dids": ["alice.bsky.social"]}`)
	}
	if len(filters) > maxFilters {
		return nil, fmt.Errorf("filters: %d filters, and a subscription takes at most %d; one filter can hold many values", len(filters), maxFilters)
	}
	s := &Set{rules: make([]rule, len(filters))}
	expressions := 0
	var patterns *patterns // shared by the expressions, and nil if there are none
	for i, given := range filters {
		f, err := given.normalize()
		if err != nil {
			return nil, fmt.Errorf("filters[%d]%w", i, err)
		}
		var w *where
		if f.Where != "" {
			expressions++
			if expressions > maxWheres {
				return nil, fmt.Errorf("filters[%d].where: a subscription takes at most %d expressions; join some with ||", i, maxWheres)
			}
			if s.errors == nil {
				s.errors, patterns = &errorCounter{}, newPatterns(stored)
			}
			w, err = compileWhere(f.Where, patterns)
			if err != nil {
				return nil, fmt.Errorf("filters[%d].where: %w", i, err)
			}
			w.errors = s.errors
		}
		if err := s.rules[i].compile(f, w); err != nil {
			return nil, fmt.Errorf("filters[%d]%w", i, err)
		}
		if err := s.rules[i].checkFoldedKeywords(); err != nil && !stored {
			return nil, fmt.Errorf("filters[%d].keywords: %w", i, err)
		}
	}
	return s, nil
}

// compile takes a filter in normal form, and its compiled expression or nil.
func (r *rule) compile(f Filter, w *where) error {
	*r = rule{givenDIDs: f.DIDs, dids: sorted(f.DIDs), collections: f.Collections, details: &noDetails, sets: &unbound}
	r.usesSets = f.DIDsIn != nil || f.DIDsNotIn != nil || f.SubjectsIn != nil
	if f.hasDetails() {
		r.details = compileDetails(f, w)
	}
	r.chooseKinds()
	if err := r.checkPossible(); err != nil {
		return err
	}
	for op, name := range operationNames {
		r.wants[op] = r.envelopeWant(operation(op), name)
	}
	return nil
}

// hasDetails reports whether the filter has any field besides dids and collections.
func (f Filter) hasDetails() bool {
	f.DIDs, f.Collections = nil, nil
	for _, l := range f.lists() {
		if *l.values != nil {
			return true
		}
	}
	return f.Where != ""
}

func compileDetails(f Filter, w *where) *details {
	d := &details{given: f, where: w, subjects: sorted(f.Subjects), self: slices.Contains(f.Labelers, selfLabeler)}
	if !slices.Contains(f.Labels, anyLabel) {
		d.labels = sorted(f.Labels)
	}
	d.labelers = sorted(slices.DeleteFunc(slices.Clone(f.Labelers), func(l string) bool { return l == selfLabeler }))
	d.compileKeywords()
	d.domains = sorted(f.Domains)
	for _, name := range f.Embeds {
		d.embeds |= 1 << slices.Index(embedNames[:], name)
	}
	d.searchesRecord = d.self || d.searchField() != ""
	return d
}

// compileKeywords keeps the first spelling of each keyword, to report a match in the author's words.
func (d *details) compileKeywords() {
	if d.given.Keywords == nil {
		return
	}
	for field, name := range keywordFieldNames {
		if asked := d.given.KeywordFields; slices.Contains(asked, name) || slices.Contains(asked, anyField) {
			d.keywordFields = append(d.keywordFields, textField(field))
		}
	}
	if d.keywordFields == nil {
		d.keywordFields = []textField{fieldText}
	}
	spelling := map[string]string{}
	var kept []string
	for _, typed := range d.given.Keywords {
		if folded := foldString(typed); spelling[folded] == "" {
			spelling[folded] = typed
			kept = append(kept, typed)
			d.keywords = append(d.keywords, folded)
		}
	}
	d.given.Keywords = kept
	slices.Sort(d.keywords)
	for _, folded := range d.keywords {
		d.spellings = append(d.spellings, spelling[folded])
	}
}

// checkFoldedKeywords bounds the memory of keywords, since folding can turn one character into eighteen.
func (d *details) checkFoldedKeywords() error {
	const limit = 3 * maxKeywordRunes
	for i, folded := range d.keywords {
		if n := utf8.RuneCountInString(folded); n > limit {
			return fmt.Errorf("%s has %d characters once normalised (NFKC), and may have %d", syntax.Quote(d.spellings[i]), n, limit)
		}
	}
	return nil
}

// sorted copies values only if it must.
func sorted(values []string) []string {
	if slices.IsSorted(values) {
		return values
	}
	return slices.Sorted(slices.Values(values))
}

func (r *rule) chooseKinds() {
	f := &r.given
	switch {
	case f.Kinds != nil:
		for _, name := range f.Kinds {
			r.kinds |= kindOf(name)
		}
	case f.Labelers != nil:
		if r.self {
			r.kinds |= kindCommit
		}
		if len(r.labelers) > 0 {
			r.kinds |= kindLabel
		}
	default:
		r.kinds = kindCommit
		r.bringsMarkers = f.Operations == nil
		if r.bringsMarkers && r.namesAccounts() {
			r.kinds |= kindMarkers
		}
		if r.bringsMarkers && f.DIDsIn != nil {
			r.kinds |= kindMember
		}
	}
}

// searchField names a field that looks for something in a record, if there is one.
func (d *details) searchField() string {
	switch f := &d.given; {
	case f.Subjects != nil:
		return "subjects"
	case f.SubjectsIn != nil:
		return "subjectsIn"
	case f.Keywords != nil:
		return "keywords"
	case f.Domains != nil:
		return "domains"
	case f.Langs != nil:
		return "langs"
	case f.Embeds != nil:
		return "embeds"
	}
	return ""
}

func (r *rule) envelopeWant(op operation, name string) Want {
	if r.kinds&kindCommit == 0 || r.given.Operations != nil && !slices.Contains(r.given.Operations, name) {
		return No
	}
	switch {
	case op == opDelete && (r.searchesRecord || r.where != nil && r.where.needsRecord()):
		return No
	case r.searchesRecord || r.where != nil:
		return Maybe
	}
	return Yes
}
