package api

import (
	"net/http"
	"slices"

	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/match"
)

// A subscription remembers where its handles led, so that it never follows one to another account unasked.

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

func (e *edit) hasNewHandles(old *subscription.Accounts) bool {
	remembered := map[subscription.Handle]bool{}
	for i := 0; old != nil && i < len(old.Handles); i++ {
		remembered[old.Handles[i]] = true
	}
	return slices.ContainsFunc(e.lookups, func(l *lookup) bool {
		return l.account != l.did && !remembered[subscription.Handle{Handle: l.account, DID: l.did}]
	})
}
