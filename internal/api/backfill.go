package api

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/hookd/hookd/internal/atproto/jetstream"
	"github.com/hookd/hookd/internal/source"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
)

// applyBackfill merges the edit into a spec's backfill, and checks the result even when only the filters changed.
func (e *edit) applyBackfill(spec *subscription.Spec) error {
	if e.Backfill == nil && (spec.Backfill == nil || e.cleared["/backfill"]) {
		spec.Backfill = nil
		return nil
	}
	var b wire.Backfill
	if spec.Backfill != nil {
		b = *spec.Backfill
	}
	if given := e.Backfill; given != nil {
		merge(&b.Source, given.Source, e.cleared["/backfill/source"], "")
		merge(&b.Since, given.Since, e.cleared["/backfill/since"], time.Time{})
		merge(&b.AfterSeq, given.AfterSeq, e.cleared["/backfill/afterSeq"], 0)
		merge(&b.BeforeSeq, given.BeforeSeq, e.cleared["/backfill/beforeSeq"], 0)
		merge(&b.Snapshot, given.Snapshot, e.cleared["/backfill/snapshot"], false)
		merge(&b.Labels, given.Labels, e.cleared["/backfill/labels"], false)
		b.Source, b.Since = strings.ToLower(strings.TrimSpace(b.Source)), b.Since.UTC()
		if given.BeforeSeq != nil && b.BeforeSeq < 1 { // A stored 0 means no bound.
			return invalid("backfill.beforeSeq: must be above 0")
		}
	}
	if b.Source == wire.FromRepos {
		spec.Filters = withAuthorsOfCollections(spec.Filters)
	}
	if b.Source == "" {
		if b.Source = wire.FromRepos; firstWithoutAccounts(spec.Filters, b) >= 0 {
			b.Source = wire.FromJetstream
		}
	}
	spec.Backfill = &b
	return checkBackfill(spec)
}

// firstWithoutAccounts returns the index of the first filter whose history no repository can be named for, or -1.
func firstWithoutAccounts(filters []match.Filter, b wire.Backfill) int {
	return slices.IndexFunc(filters, func(f match.Filter) bool { return !hasAccounts(f) && (!b.Labels || hasRecordHistory(f)) })
}

func hasRecordHistory(filters ...match.Filter) bool {
	_, has := source.JetstreamFilter(filters)
	return has
}

func checkBackfill(spec *subscription.Spec) error {
	b := spec.Backfill
	open, hasRecords := firstWithoutAccounts(spec.Filters, *b), hasRecordHistory(spec.Filters...)
	labelers := slices.Collect((&subscription.Subscription{Spec: *spec}).FilterLabelers())
	switch {
	case b.Source != wire.FromRepos && b.Source != wire.FromJetstream:
		return invalid(`backfill.source: must be "repos" or "jetstream"`)
	case b.Labels && len(labelers) == 0:
		return invalid("backfill.labels: no filter has labels or labelers")
	case !hasRecords && len(labelers) == 0:
		return invalid("backfill: these filters match only member events, of which there is no history")
	case !hasRecords && !b.Labels:
		return invalid(`backfill: these filters match only labels; ask for the past ones with "backfill": {"labels": true}, or --past-labels`)
	case !hasRecords && b.Source == wire.FromJetstream:
		return invalid(`backfill.source: Jetstream has no labels; leave source out`)
	case b.Source == wire.FromRepos && open >= 0:
		return invalid(`backfill.source: "repos" needs dids, didsIn or exact collections in every filter, and filters[%d] has none; add them, or use "jetstream"`, open)
	case b.Source == wire.FromRepos && (b.AfterSeq != 0 || b.BeforeSeq != 0):
		return invalid(`backfill: afterSeq and beforeSeq need "source": "jetstream"; "repos" sends the records that exist now`)
	case slices.ContainsFunc(spec.Filters, func(f match.Filter) bool { return len(f.DIDsIn) > maxSetsPerField }):
		return invalid(`backfill.source: with "repos", a filter without accounts may have %d collections; put the rest in another filter`, maxSetsPerField)
	case b.AfterSeq < 0:
		return invalid("backfill.afterSeq: must not be negative")
	case b.BeforeSeq != 0 && b.BeforeSeq <= b.AfterSeq:
		return invalid("backfill.beforeSeq: must be above afterSeq")
	case b.Since.After(time.Now()):
		return invalid("backfill.since: must be in the past")
	}
	return nil
}

// startsJetstreamBackfill reports whether a change starts a new backfill with the operator's Jetstream key.
func startsJetstreamBackfill(before, after *subscription.Subscription) bool {
	return after.Backfill != nil && after.Backfill.Source == wire.FromJetstream && (before == nil || !subscription.SameBackfill(before, after))
}

func (s *server) checkJetstreamKey(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	switch err := s.CheckJetstream(ctx); {
	case errors.Is(err, jetstream.ErrKey):
		return invalid("backfill: %v", err)
	case err != nil:
		return unavailable("backfill: hookd cannot reach Jetstream just now: %v", err)
	}
	return nil
}
