package source

import (
	"slices"

	"github.com/hookd/hookd/internal/atproto/jetstream"
	"github.com/hookd/hookd/internal/event"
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
		return kind == event.KindLabel || kind == event.KindCommit && labelled && !slices.Contains(f.Labelers, "self")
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
