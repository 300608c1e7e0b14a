package jetstream

import (
	"cmp"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/hookd/hookd/internal/atproto/dagcbor"
	"github.com/hookd/hookd/internal/atproto/syntax"
)

// Event is one record operation or account marker, with its syntax checked. It may be kept.
type Event struct {
	Seq       int64
	Time      string    // for a marker, the upstream relay's when it is known
	Witnessed time.Time // when Jetstream saw it; the socket gives an imported record's original time instead
	Kind      string    // commit, identity, account or sync
	DID       string
	Rev       string // commit and sync

	Operation, Collection, RKey string
	CID                         []byte // binary; nil for a delete
	Record                      []byte // CBOR, not necessarily valid; nil for a delete, or if the socket's JSON was unusable
	Resync                      bool   // a create that restates a record after a sync; the socket does not say

	Active bool // account
	Status string
}

// rejection is why an event was passed over.
type rejection string

const (
	badMessage rejection = "bad_message"
	badDID     rejection = "bad_did"
	badRev     rejection = "bad_rev"
	badPath    rejection = "bad_path"
	badTime    rejection = "bad_time"
	badPayload rejection = "bad_payload"
	tooBig     rejection = "too_big"
)

var (
	kindNames      = [...]string{kindCreate: "commit", kindUpdate: "commit", kindDelete: "commit", kindResync: "commit", kindIdentity: "identity", kindAccount: "account", kindSync: "sync"}
	operationNames = [...]string{kindCreate: "create", kindUpdate: "update", kindDelete: "delete", kindResync: "create"}
)

// marker is the upstream relay's event, which Jetstream wraps. Both decoders read the json tags.
type marker struct {
	Time   string `json:"time"`
	Rev    string `json:"rev"`
	Active *bool  `json:"active"`
	Status string `json:"status"`
}

// finish adds what the marker says, if the event is one, and checks the result.
func (e *Event) finish(m marker) rejection {
	if syntax.IsDatetime(m.Time) {
		e.Time = m.Time
	}
	switch e.Kind {
	case "account":
		if m.Active == nil {
			return badPayload
		}
		e.Active, e.Status = *m.Active, syntax.Clean(m.Status, 100)
	case "sync":
		e.Rev = cmp.Or(e.Rev, m.Rev)
	}
	switch {
	case !syntax.IsDID(e.DID):
		return badDID
	case !syntax.IsDatetime(e.Time):
		return badTime
	case (e.Kind == "commit" || e.Kind == "sync") && !syntax.IsTID(e.Rev):
		return badRev
	case e.Kind == "commit" && (!syntax.IsNSID(e.Collection) || !syntax.IsRecordKey(e.RKey)):
		return badPath
	}
	return ""
}

// event converts a row, and keeps the payload.
func (r *row) event(payload []byte) (*Event, rejection) {
	e := &Event{
		Seq: r.seq, Kind: kindNames[r.kind], DID: string(r.did), Rev: string(r.rev),
		Witnessed: time.UnixMicro(r.witnessed).UTC(),
		Time:      time.UnixMicro(cmp.Or(r.display, r.witnessed)).UTC().Format("2006-01-02T15:04:05.000000Z"),
	}
	if e.Kind != "commit" {
		var m marker
		if cbor.Unmarshal(payload, &m) != nil {
			m = marker{} // the row itself says enough for an identity or a sync
		}
		return e, e.finish(m)
	}
	e.Operation, e.Resync = operationNames[r.kind], r.kind == kindResync
	e.Collection, e.RKey = string(r.collection), string(r.rkey)
	if r.kind != kindDelete {
		if len(payload) == 0 {
			return e, badPayload
		}
		e.CID, e.Record = dagcbor.Sum(payload), payload
	}
	return e, e.finish(marker{})
}
