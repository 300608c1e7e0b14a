package event

import (
	"github.com/hookd/hookd/internal/atproto/jetstream"
	"github.com/hookd/hookd/match"
)

// FromJetstream takes a row at Jetstream's word. An identity event still needs its handle.
func FromJetstream(row *jetstream.Event, live bool) *Event {
	return &Event{Event: match.Event{
		Kind: row.Kind, Operation: row.Operation, DID: []byte(row.DID), Rev: []byte(row.Rev), Time: []byte(row.Time),
		Collection: []byte(row.Collection), RKey: []byte(row.RKey), CID: row.CID, Record: row.Record,
		Active: row.Active, Status: row.Status, Live: live, Proof: ProofNone,
	}}
}
