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

// backfill merges the edit into old, and checks the result even when only the filters changed.
func (e *edit) backfill(old *wire.Backfill, filters []match.Filter) (*wire.Backfill, error) {
	if e.Backfill == nil && (old == nil || e.cleared["/backfill"]) {
		return nil, nil
	}
	var b wire.Backfill
	if old != nil {
		b = *old
	}
	if given := e.Backfill; given != nil {
		merge(&b.Source, given.Source, e.cleared["/backfill/source"], "")
		merge(&b.Since, given.Since, e.cleared["/backfill/since"], time.Time{})
		merge(&b.AfterSeq, given.AfterSeq, e.cleared["/backfill/afterSeq"], 0)
		merge(&b.BeforeSeq, given.BeforeSeq, e.cleared["/backfill/beforeSeq"], 0)
		merge(&b.Snapshot, given.Snapshot, e.cleared["/backfill/snapshot"], false)
		b.Source, b.Since = strings.ToLower(strings.TrimSpace(b.Source)), b.Since.UTC()
		if given.BeforeSeq != nil && b.BeforeSeq < 1 { // A stored 0 means no bound.
			return nil, invalid("backfill.beforeSeq: must be above 0")
		}
	}
	open := slices.IndexFunc(filters, func(f match.Filter) bool { return f.DIDs == nil })
	if b.Source == "" {
		if b.Source = wire.FromRepos; open >= 0 {
			b.Source = wire.FromJetstream
		}
	}
	_, hasHistory := source.JetstreamFilter(filters)
	switch {
	case b.Source != wire.FromRepos && b.Source != wire.FromJetstream:
		return nil, invalid(`backfill.source: must be "repos" or "jetstream"`)
	case !hasHistory:
		return nil, invalid("backfill: these filters match only labels, of which there is no history")
	case b.Source == wire.FromRepos && open >= 0:
		return nil, invalid(`backfill.source: "repos" needs dids in every filter, and filters[%d] has none; add them, or use "jetstream"`, open)
	case b.Source == wire.FromRepos && (!b.Since.IsZero() || b.AfterSeq != 0 || b.BeforeSeq != 0):
		return nil, invalid(`backfill: since, afterSeq and beforeSeq need "source": "jetstream"; "repos" sends every record that exists now`)
	case b.AfterSeq < 0:
		return nil, invalid("backfill.afterSeq: must not be negative")
	case b.BeforeSeq != 0 && b.BeforeSeq <= b.AfterSeq:
		return nil, invalid("backfill.beforeSeq: must be above afterSeq")
	case b.Since.After(time.Now()):
		return nil, invalid("backfill.since: must be in the past")
	}
	return &b, nil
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
