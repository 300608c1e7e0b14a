package api

import (
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/hookd/hookd/internal/sets"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/subscription/lifecycle"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
)

// These handlers go through a PUT up to the point where it would store something. They have routes of their own,
// because an older hookd would ignore a parameter that asked for a dry run, and make the change.

func (s *server) checkSubscription(c *call) error {
	e, old, err := s.readPut(c)
	if err != nil {
		return err
	}
	if err := s.prepare(c, e, old); err != nil {
		return err
	}
	draft := subscription.Subscription{Owner: c.owner, Guest: c.guest}
	if old != nil {
		draft = *old
	}
	if draft.Spec, err = e.apply(draft.Spec); err != nil {
		return err
	}
	if holder := s.Registry.ByName(draft.Owner, draft.Name); holder != nil && old != nil && holder.ID != old.ID {
		return lifecycle.ErrNameTaken
	}
	if err := s.checkSetsExist(c, old, &draft); err != nil {
		return err
	}
	remembered := draft.Accounts
	draft.Accounts = e.accounts(remembered, draft.Filters)
	check := wire.SubscriptionCheck{
		Name: draft.Name, Changes: []string{}, NewHandles: e.hasNewHandles(remembered), Warnings: warningsAbout(&draft.Spec, s.namesOf(&draft, s.Resolver.CachedName)),
	}
	if old != nil {
		if err := draft.Compile(); err != nil { // A backfill may have added sets to the filters.
			return err
		}
		check.ID, check.ETag, check.Changes = old.ID, etagOf(old), changedFields(old, &draft)
	}
	return c.answer(http.StatusOK, check)
}

// checkSetsExist begins to load the sets that may not exist, and then lets them go. It passes over an owner's own
// sets, which the caller may be about to make, and those that always exist, unless they count against a quota.
func (s *server) checkSetsExist(c *call, old, draft *subscription.Subscription) error {
	release, err := s.lockGuest(c, old)
	if err != nil {
		return err
	}
	defer release()
	before := subscription.Subscription{Owner: draft.Owner}
	if old != nil {
		before = *old
	}
	var skipped match.Filter
	for _, name := range draft.SetNames() {
		if name.Kind == sets.Own || !c.guest && (name.Kind == sets.Label || name.Kind == sets.Collection) {
			skipped.DIDsIn = append(skipped.DIDsIn, name.String())
		}
	}
	before.Filters = append(slices.Clip(before.Filters), skipped) // loadSets leaves out those that were named before.
	done, err := s.loadSets(c, &before, draft)
	if err != nil {
		return err
	}
	defer done()
	return s.checkGuest(c.caller, old, draft)
}

// changedFields compares what two versions of a subscription do, so a default is the same as its value.
func changedFields(a, b *subscription.Subscription) []string {
	sorted := func(values []string) []string { return slices.Sorted(slices.Values(values)) }
	same := map[string]bool{
		"name":     a.Name == b.Name,
		"url":      a.URL == b.URL,
		"filters":  reflect.DeepEqual(a.Filters, b.Filters),
		"batch":    a.Batch == b.Batch,
		"headers":  maps.Equal(withLowerNames(a.Headers), withLowerNames(b.Headers)),
		"secret":   a.Secret == b.Secret,
		"backfill": subscription.SameBackfill(a, b),
		"include":  slices.Equal(sorted(a.Include), sorted(b.Include)),
		"format":   a.Format == b.Format,
		"body":     strings.TrimSpace(a.Body) == strings.TrimSpace(b.Body),
		"delivery": reflect.DeepEqual(lifecycle.Describe(a).Delivery, lifecycle.Describe(b).Delivery),
		"alertUrl": a.AlertURL == b.AlertURL,
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(same)), func(field string) bool { return same[field] })
}

func withLowerNames(headers map[string]string) map[string]string {
	lower := map[string]string{}
	for name, value := range headers {
		lower[strings.ToLower(name)] = value
	}
	return lower
}

func (s *server) checkSet(c *call) error {
	put, err := s.prepareSet(c)
	if err != nil {
		return err
	}
	return c.answer(http.StatusOK, wire.SetCheck{Members: put.members, NewHandles: put.hasNewHandles})
}
