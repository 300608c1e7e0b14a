package api

import (
	"context"
	"errors"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/wire"
)

type lookupName struct {
	account string // a handle, or a labeler's DID
	labeler bool
}

// A lookup is an account to resolve, and the places in the filters where its DID belongs.
type lookup struct {
	lookupName
	path   string // of its first mention
	places []func(did string)
	did    string
	err    error
}

// fillLookups makes a field's look-ups, and puts each DID in its places.
func (s *server) fillLookups(c *call, field string, lookups []*lookup) error {
	limit := wire.MaxLookups
	if c.guest {
		limit = guestLookupsPerMinute
	}
	if len(lookups) > limit {
		return invalid("%s: %d handles and labelers to look up, and a request may have %d; give DIDs in place of handles", field, len(lookups), limit)
	}
	if c.guest && len(lookups) > 0 {
		if err := s.guestLookups.take(c.owner, len(lookups)); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(c.context(), lookupTimeout)
	defer cancel()
	s.lookUpAll(ctx, lookups)
	for _, l := range lookups {
		if p, ok := errors.AsType[*problem](l.err); ok {
			p.message = l.path + ": " + p.message
			return p
		}
		for _, fill := range l.places {
			fill(l.did)
		}
	}
	return nil
}

// lookUpAll starts no more after a failure, but lets those under way finish, so that the first at fault is the one reported.
func (s *server) lookUpAll(ctx context.Context, lookups []*lookup) {
	var group errgroup.Group
	var failed atomic.Bool
	group.SetLimit(parallelLookups)
	for i := 0; i < len(lookups) && !failed.Load(); i++ {
		group.Go(func() error {
			l := lookups[i]
			if l.did, l.err = s.lookUp(ctx, l.lookupName); l.err != nil {
				failed.Store(true)
			}
			return nil
		})
	}
	_ = group.Wait() // Each failure is kept with its look-up.
}

// lookUp fails only with a *problem.
func (s *server) lookUp(ctx context.Context, name lookupName) (string, error) {
	did, err := s.Resolver.Account(ctx, name.account)
	switch {
	case err != nil && ctx.Err() != nil:
		return "", unavailable("the look-ups took over %v; try again, which is quicker, or give DIDs in place of handles", lookupTimeout)
	case errors.Is(err, identity.ErrOutage):
		return "", unavailable("%v; try again later, or give DIDs in place of handles", err)
	case err != nil:
		return "", invalid("%v", err)
	case name.labeler:
		return did, s.checkLabeler(ctx, name.account, did)
	}
	return did, nil
}

func (s *server) checkLabeler(ctx context.Context, account, did string) error {
	id, err := s.Resolver.Resolve(ctx, did, true)
	if err == nil && !id.IsLabeler() { // It may just have become a labeler.
		id, err = s.Resolver.RefreshIfDue(ctx, did)
	}
	switch {
	case errors.Is(err, identity.ErrNotFound):
		return invalid("the labeler %s does not exist", account)
	case err != nil:
		return unavailable("hookd cannot fetch the DID document of %s just now: %v", account, err)
	case id.Labeler == "":
		return invalid("%s is not a labeler: its DID document has no #atproto_labeler service", account)
	case id.LabelKey == nil:
		return invalid("%s is not a labeler: its DID document has no #atproto_label key", account)
	}
	endpoint, err := syntax.ServerURL(id.Labeler)
	if err == nil {
		err = s.Guard.CheckURL(endpoint)
	}
	if err != nil {
		return invalid("the labeler %s has an endpoint that hookd will not dial: %v", account, err)
	}
	return nil
}
