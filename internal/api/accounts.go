package api

import (
	"context"
	"fmt"
	"iter"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/sets"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/match"
)

// This file is about the accounts that filters name: what they are called, and whether they are the ones meant.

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

// checkHandles refuses an edit in which a handle leads to another account than when it was last given.
func (e *edit) checkHandles(old *subscription.Accounts) error {
	if old == nil || e.AcceptHandleChanges {
		return nil
	}
	led := map[string]string{}
	for _, h := range old.Handles {
		led[h.Handle] = h.DID
	}
	for _, l := range e.lookups {
		if before := led[l.account]; before != "" && before != l.did {
			return handleChanged(l, before)
		}
	}
	return nil
}

func handleChanged(l *lookup, before string) error {
	p := refuse(http.StatusConflict, "%s: the handle %s led to %s, and now leads to another account, %s; write the DID of the one that you mean, "+
		`or follow the new one with "acceptHandleChanges": true (--accept-handle-changes in the CLI)`, l.path, l.account, before, l.did)
	p.name = "HandleChanged"
	return p
}

// accounts adds what the edit has found out to what was known, and keeps the part that is about these filters.
func (e *edit) accounts(old *subscription.Accounts, filters []match.Filter) *subscription.Accounts {
	all := subscription.Accounts{Unknown: slices.Clone(e.unknownDIDs)}
	for _, l := range e.lookups {
		if !syntax.IsDID(l.account) {
			all.Handles = append(all.Handles, subscription.Handle{Handle: l.account, DID: l.did})
		}
	}
	if old != nil {
		all.Handles, all.Unknown = append(all.Handles, old.Handles...), append(all.Unknown, old.Unknown...)
	}
	named, seen := accountSet(filters), map[string]bool{}
	drop := func(key, did string) bool {
		repeat := seen[key]
		seen[key] = true
		return repeat || !named[did]
	}
	// An account keeps only its latest handle, which bounds the list.
	all.Handles = slices.DeleteFunc(all.Handles, func(h subscription.Handle) bool { return drop(h.Handle, h.DID) || drop(h.DID, h.DID) })
	all.Unknown = slices.DeleteFunc(all.Unknown, func(did string) bool { return drop(did, did) })
	if len(all.Handles)+len(all.Unknown) == 0 {
		return nil
	}
	return &all
}

// namesOf returns what is known, without the network, of a subscription's owner and its first accounts.
func (s *server) namesOf(sub *subscription.Subscription, nameOf func(did string) identity.Name) map[string]identity.Name {
	names := map[string]identity.Name{}
	if sub.Owner != subscription.Admin {
		names[sub.Owner] = s.Resolver.CachedName(sub.Owner)
	}
	for _, did := range accountsIn(sub.Filters) {
		if len(names) == maxShownAccounts {
			break
		}
		if flawOfDID(did) == "" {
			names[did] = nameOf(did)
		}
	}
	if sub.Accounts == nil {
		return names
	}
	for _, h := range sub.Accounts.Handles {
		if name, shown := names[h.DID]; shown && name == (identity.Name{}) {
			names[h.DID] = identity.Name{Found: true, Handle: h.Handle}
		}
	}
	for _, did := range sub.Accounts.Unknown {
		if !names[did].Found && !s.Resolver.HasDocument(did) {
			names[did] = identity.Name{NotFound: true}
		}
	}
	return names
}

// addHandle adds an account's handle, if that is known without the network.
func (s *server) addHandle(handles map[string]string, did string) {
	if did == "" || len(handles) >= maxShownAccounts {
		return
	}
	if name := s.Resolver.CachedName(did); name.Handle != "" {
		handles[did] = name.Handle
	}
}

func (s *server) addHandleOfEvent(handles map[string]string, event []byte) {
	s.addHandle(handles, gjson.GetBytes(event, "did").Str)
}
