package api

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"

	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/atproto/syntax"
)

const (
	allowMaxAge  = 5 * time.Minute // Handles move between accounts.
	allowRetry   = 5 * time.Second
	allowTimeout = 2 * time.Second // A request, or the start, waits this long for the handles.
)

// An allowList says who may use the API. It resolves the handles on the list when they are stale.
// It never resolves the caller's DID, so that strangers cannot make hookd look anything up.
type allowList struct {
	dids       map[string]bool
	guests     bool
	resolver   *identity.Resolver
	log        *slog.Logger
	refreshing singleflight.Group

	mu      sync.Mutex
	handles []allowedHandle
}

type allowedHandle struct {
	handle    string
	did       string    // who had it at the last look-up, or empty
	unchecked bool      // The last look-up failed for a temporary reason, so did is not admitted.
	staleAt   time.Time // when to look again
}

func newAllowList(entries []string, resolver *identity.Resolver, log *slog.Logger) *allowList {
	a := &allowList{dids: map[string]bool{}, resolver: resolver, log: log}
	for _, entry := range entries {
		entry = strings.TrimSpace(entry)
		switch account, err := syntax.Account(entry); {
		case entry == "":
		case entry == "*":
			a.guests = true
		case err != nil:
			log.Error("an entry of --allow admits nobody", "err", err)
		case syntax.IsDID(account):
			a.dids[account] = true
		default:
			a.handles = append(a.handles, allowedHandle{handle: account})
		}
	}
	a.refresh()
	return a
}

// admit returns an error unless did is a member or a guest.
func (a *allowList) admit(did string) (guest bool, err error) {
	if a.dids[did] {
		return false, nil
	}
	held := a.heldBy(did)
	if !time.Now().Before(held.staleAt) {
		_, _, _ = a.refreshing.Do("", func() (any, error) { a.refresh(); return nil, nil })
		held = a.heldBy(did)
	}
	switch {
	case held.unchecked:
		return false, unavailable("hookd cannot check just now that %s is still your handle; try again shortly", held.handle)
	case held.did != "":
		return false, nil
	case a.guests:
		return true, nil
	}
	return false, forbidden("%s may not use this hookd; its operator can add it to --allow", did)
}

// isEmpty reports whether no account can be admitted.
func (a *allowList) isEmpty() bool { return len(a.dids) == 0 && len(a.handles) == 0 && !a.guests }

func (a *allowList) heldBy(did string) allowedHandle {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, h := range a.handles {
		if h.did == did {
			return h
		}
	}
	return allowedHandle{}
}

// refresh resolves the stale handles. It serves every caller who waits, so it has no caller's context.
func (a *allowList) refresh() {
	ctx, cancel := context.WithTimeout(context.Background(), allowTimeout)
	defer cancel()
	var group errgroup.Group
	group.SetLimit(parallelLookups)
	for i := range a.handles {
		if h := a.handles[i]; !time.Now().Before(h.staleAt) { // This needs no lock, because only refresh writes, and one runs at a time.
			group.Go(func() error {
				h = a.resolve(ctx, h)
				a.mu.Lock()
				defer a.mu.Unlock()
				a.handles[i] = h
				return nil
			})
		}
	}
	_ = group.Wait() // Each failure is kept with its handle.
}

func (a *allowList) resolve(ctx context.Context, h allowedHandle) allowedHandle {
	did, err := a.resolver.Account(ctx, h.handle)
	if err == nil {
		return allowedHandle{handle: h.handle, did: did, staleAt: time.Now().Add(allowMaxAge)}
	}
	if h.staleAt.IsZero() || h.did != "" && !h.unchecked { // Retries are not logged.
		a.log.Warn("a handle in --allow admits nobody until it resolves", "handle", h.handle, "err", err)
	}
	h.staleAt = time.Now().Add(allowRetry)
	if h.unchecked = isTemporary(err); !h.unchecked {
		h.did = ""
	}
	return h
}

// isTemporary reports whether a look-up that failed with err might succeed if repeated.
func isTemporary(err error) bool { return !errors.Is(err, identity.ErrNotFound) }
