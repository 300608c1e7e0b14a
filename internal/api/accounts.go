package api

import (
	"context"
	"fmt"
	"iter"
	"regexp"
	"strings"
	"sync"

	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/sets"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/match"
)

// This file is about the accounts that filters name, and whether they exist.

// A place is where in a list of filters a value stands.
type place struct {
	filter int
	field  string
	index  int
}

func (p place) String() string { return fmt.Sprintf("filters[%d].%s[%d]", p.filter, p.field, p.index) }

// accountsIn yields each DID that the filters name, by itself or as the owner of a record or a set.
func accountsIn(filters []match.Filter) iter.Seq2[place, string] {
	return func(yield func(place, string) bool) {
		for i, f := range filters {
			for _, list := range []struct {
				field   string
				values  []string
				account func(string) string
			}{
				{"didsIn", f.DIDsIn, accountOfSet}, {"didsNotIn", f.DIDsNotIn, accountOfSet}, {"subjectsIn", f.SubjectsIn, accountOfSet},
				{"labelers", f.Labelers, accountOfSubject}, {"dids", f.DIDs, accountOfSubject}, {"subjects", f.Subjects, accountOfSubject},
			} {
				for j, value := range list.values {
					if did := list.account(value); syntax.IsDID(did) && !yield(place{i, list.field, j}, did) {
						return
					}
				}
			}
		}
	}
}

func accountOfSet(value string) string {
	name, _ := sets.Parse(value)
	return name.Account
}

func accountOfSubject(value string) string {
	subject, _ := syntax.Subject(value)
	return subject.Authority
}

func accountSet(filters []match.Filter) map[string]bool {
	named := map[string]bool{}
	for _, did := range accountsIn(filters) {
		named[did] = true
	}
	return named
}

var wholePLC = regexp.MustCompile(`^did:plc:[a-z2-7]{24}$`)

// flawOfDID says why a well-formed DID can be no account's, or returns "".
func flawOfDID(did string) string {
	id, isPLC := strings.CutPrefix(did, "did:plc:")
	switch {
	case strings.HasPrefix(did, "did:web:") || wholePLC.MatchString(did):
		return ""
	case !isPLC:
		return "accounts have a did:plc or a did:web"
	case len(id) < 24:
		return fmt.Sprintf("it seems to be cut off, with %d characters after did:plc: where there should be 24", len(id))
	}
	return "did:plc: should be followed by 24 characters from a to z and 2 to 7"
}

// findUnknownDIDs asks the directory about the DIDs that a request adds, and returns those that it does not have.
// That is only for a warning, so it asks about few, waits briefly, and does without when the caller has asked too often.
func (s *server) findUnknownDIDs(c *call, filters []match.Filter, old *subscription.Subscription) (unknown []string) {
	seen := map[string]bool{}
	if old != nil {
		seen = accountSet(old.Filters)
	}
	var dids []string
	for _, did := range accountsIn(filters) {
		if seen[did] || flawOfDID(did) != "" {
			continue
		}
		if len(dids) == maxCheckedDIDs || s.didChecks.take(c.owner, 1) != nil {
			break
		}
		dids, seen[did] = append(dids, did), true
	}
	ctx, cancel := context.WithTimeout(c.context(), didCheckTimeout)
	defer cancel()
	names := make([]identity.Name, len(dids))
	var lookups sync.WaitGroup
	for i, did := range dids {
		lookups.Go(func() { names[i] = s.Resolver.LookUpName(ctx, did) })
	}
	lookups.Wait()
	for i, did := range dids {
		if names[i].NotFound {
			unknown = append(unknown, did)
		}
	}
	return unknown
}
