package api

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/match"
)

// A draft is a request's filters before any look-up. Each handle has a made-up DID in its place, so that
// the filters can be checked in full before they cost a request.
type draft struct {
	filters  []match.Filter // with their values where they were typed
	compiled []match.Filter // in normal form
	lookups  []*lookup      // in the order typed
	byName   map[lookupName]*lookup
}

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

// draftFilters changes filters in place. They are nil if the request gave none.
func draftFilters(filters []match.Filter, defaultLabeler string) (*draft, error) {
	d := &draft{filters: filters, byName: map[lookupName]*lookup{}}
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
func (d *draft) addLookup(value *string, path string, labeler bool) {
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
func (d *draft) addPlace(name lookupName, path string, fill func(did string)) {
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

func (d *draft) compile() error {
	set, err := match.Compile(d.filters)
	if err != nil {
		return invalid("%s", strings.ReplaceAll(err.Error(), "did:handle:", ""))
	}
	d.compiled = set.Filters()
	return nil
}

// resolve returns the draft's filters with their handles resolved and their labelers checked.
func (s *server) resolve(c *call, d *draft) ([]match.Filter, error) {
	if len(d.lookups) == 0 {
		return d.compiled, nil
	}
	if err := s.fillLookups(c, "filters", d.lookups); err != nil {
		return nil, err
	}
	err := d.compile()
	return d.compiled, err
}

// fillLookups makes a field's look-ups, and puts each DID in its places.
func (s *server) fillLookups(c *call, field string, lookups []*lookup) error {
	limit := maxLookups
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
	if err == nil && (id.Labeler == "" || id.LabelKey == nil) { // It may just have become a labeler.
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
