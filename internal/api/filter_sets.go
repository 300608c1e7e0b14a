package api

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/engine"
	"github.com/hookd/hookd/internal/sets"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/subscription/lifecycle"
	"github.com/hookd/hookd/match"
)

// visitSets visits each value of the filters' fields that take sets, with its path.
func visitSets(filters []match.Filter, visit func(value *string, path string) error) error {
	for i, f := range filters {
		for k, values := range [][]string{f.DIDsIn, f.DIDsNotIn, f.SubjectsIn} {
			for j := range values {
				field := []string{"didsIn", "didsNotIn", "subjectsIn"}[k]
				if err := visit(&values[j], fmt.Sprintf("filters[%d].%s[%d]", i, field, j)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// addSet puts a set into normal form, and has its account looked up if that is a handle or a labeler.
func (d *filterDraft) addSet(value *string, path, defaultLabeler string) error {
	name, err := sets.Parse(*value)
	if err == nil && name.Kind == sets.Label && name.Account == "" {
		if name.Account, err = syntax.Account(defaultLabeler); err != nil {
			err = fmt.Errorf("name its labeler, as in %s@mod.example", name)
		}
	}
	if err != nil {
		return invalid("%s: %v", path, err)
	}
	*value = name.String()
	if name.Account != "" {
		d.addPlace(lookupName{name.Account, name.Kind == sets.Label}, path, func(did string) {
			name.Account = did
			*value = name.String()
		})
	}
	return nil
}

// withAuthorsOfCollections gives each filter that has exact collections and no accounts the sets of their authors.
func withAuthorsOfCollections(filters []match.Filter) []match.Filter {
	filters = slices.Clone(filters)
	for i, f := range filters {
		if hasAccounts(f) || !subscription.ReadsCommits(f) || slices.ContainsFunc(f.Collections, func(c string) bool { return strings.HasSuffix(c, "*") }) {
			continue
		}
		for _, collection := range f.Collections {
			filters[i].DIDsIn = append(filters[i].DIDsIn, sets.Name{Kind: sets.Collection, Value: collection}.String())
		}
	}
	return filters
}

func hasAccounts(f match.Filter) bool { return f.DIDs != nil || f.DIDsIn != nil }

// checkOwnSets refuses a set:NAME that its owner has not made.
func (s *server) checkOwnSets(owner string, filters []match.Filter) error {
	return visitSets(filters, func(value *string, path string) error {
		if name := sets.Of(owner, *value); name.Kind == sets.Own && s.Registry.Sets.ByName(name) == nil {
			return invalid("%s: there is no set named %s; make it first with PUT /v1/sets/%[2]s, or hookd sets put", path, name.Value)
		}
		return nil
	})
}

// loadSets waits a while for the sets that a change adds. before is nil for a new subscription.
// The caller holds the guest's lock, and calls done once the change has been made or refused.
func (s *server) loadSets(c *call, before, after *subscription.Subscription) (done func(), err error) {
	if err := s.checkGuest(c.caller, before, after); err != nil {
		return nil, err
	}
	had := before.SetNames()
	refuseIf := func(refusal func(sets.Name, string) error) error {
		return visitSets(after.Filters, func(value *string, path string) error {
			if name := sets.Of(after.Owner, *value); !slices.Contains(had, name) {
				return refusal(name, path)
			}
			return nil
		})
	}
	done, err = s.Lifecycle.LoadSets(c.context(), before, after)
	missing, isMissing := errors.AsType[lifecycle.MissingSetError](err)
	if isMissing || errors.Is(err, engine.ErrNoSuchSet) {
		return nil, cmp.Or(refuseIf(func(name sets.Name, path string) error {
			if isMissing && name == missing.Set.Name {
				return invalid("%s: %v", path, missing)
			}
			return nil
		}), s.checkOwnSets(after.Owner, after.Filters), err)
	}
	if err != nil || !c.guest {
		return done, err
	}
	err = refuseIf(func(name sets.Name, path string) error {
		if s.Registry.Sets.ByName(name).Full != "" {
			return overQuota("%s: %s has too many members; a guest may have %d accounts in all", path, name, s.Guests.Accounts)
		}
		return nil
	})
	if err != nil {
		done()
	}
	return done, err
}
