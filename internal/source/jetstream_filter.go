package source

import (
	"slices"

	"github.com/hookd/hookd/internal/atproto/jetstream"
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/sets"
	"github.com/hookd/hookd/match"
)

// JetstreamFilter returns the narrowest filter that Jetstream takes and that misses nothing the given filters
// need, account markers included. It reports false if they need nothing that Jetstream has.
func JetstreamFilter(filters []match.Filter) (jetstream.Filter, bool) {
	var union jetstream.Filter
	var anyDID, anyCollection bool
	for _, f := range filters {
		kinds := jetstreamKinds(f)
		if len(kinds) == 0 {
			continue
		}
		union.Kinds = append(union.Kinds, kinds...)
		union.DIDs = append(union.DIDs, f.DIDs...)
		anyDID = anyDID || len(f.DIDs) == 0
		if slices.Contains(kinds, event.KindCommit) {
			union.Collections = append(union.Collections, f.Collections...)
			anyCollection = anyCollection || len(f.Collections) == 0
		}
	}
	if anyDID {
		union.DIDs = nil
	}
	if anyCollection {
		union.Collections = nil
	}
	return union.Fit(), len(union.Kinds) > 0
}

// filtersOfSets returns filters for the events that change sets.
//
// A filter with didsIn asks Jetstream for every account. Naming the members would take a new connection for each
// change, and the socket would have passed a new member's next events by then.
func filtersOfSets(all []*sets.Set) (filters []match.Filter) {
	for _, set := range all {
		switch n := set.Name; {
		case set.Unused || n.Kind == sets.Label || n.Kind == sets.Own:
		case n.Kind == sets.Collection:
			filters = append(filters, match.Filter{Collections: []string{n.Value}})
		case n.Kind == sets.Follows || n.Kind == sets.Blocks:
			filters = append(filters, match.Filter{DIDs: []string{n.Account}, Collections: []string{set.ItemCollection()}})
		default:
			collections := []string{sets.ListCollection, sets.ListItemCollection, sets.StarterPackCollection}
			filters = append(filters, match.Filter{DIDs: []string{n.Account, set.Source().Account}, Collections: collections})
		}
	}
	return filters
}

// jetstreamKinds lists the kinds of event that a filter needs from Jetstream, which has no labels.
func jetstreamKinds(f match.Filter) []string {
	labelled := len(f.Labels) > 0 || len(f.Labelers) > 0
	kinds := []string{event.KindAccount, event.KindCommit, event.KindIdentity, event.KindSync}
	if len(f.Kinds) > 0 {
		kinds = slices.Clone(f.Kinds)
	} else if labelled || len(f.Operations) > 0 {
		kinds = []string{event.KindCommit}
	}
	return slices.DeleteFunc(kinds, func(kind string) bool {
		return kind == event.KindLabel || kind == event.KindMember || kind == event.KindCommit && labelled && !slices.Contains(f.Labelers, "self")
	})
}

// JetstreamEvent converts a row, which nobody has verified. An identity event still needs its handle.
func JetstreamEvent(row *jetstream.Event, live bool) *event.Event {
	return &event.Event{Event: match.Event{
		Kind: row.Kind, Operation: row.Operation, DID: []byte(row.DID), Rev: []byte(row.Rev), Time: []byte(row.Time),
		Collection: []byte(row.Collection), RKey: []byte(row.RKey), CID: row.CID, Record: row.Record,
		Active: row.Active, Status: row.Status, Live: live, Proof: event.ProofNone,
	}}
}
