package jetstream

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/ipfs/go-cid"

	"github.com/hookd/hookd/internal/atproto/dagcbor"
)

// message is one text message of the socket.
type message struct {
	Type    string `json:"$type"`
	Error   string `json:"error"`
	Message string `json:"message"`
	Payload struct {
		Type       string          `json:"$type"`
		Seq        int64           `json:"seq"`
		DID        string          `json:"did"`
		Time       string          `json:"time"`
		Rev        string          `json:"rev"`
		Operation  string          `json:"operation"`
		Collection string          `json:"collection"`
		RKey       string          `json:"rkey"`
		CID        string          `json:"cid"`
		Record     json.RawMessage `json:"record"`
		Identity   marker          `json:"identity"`
		Account    marker          `json:"account"`
		Sync       marker          `json:"sync"`
	} `json:"payload"`
}

func parseMessage(text []byte) (*message, rejection) {
	m := new(message)
	if json.Unmarshal(text, m) != nil || m.Type == "" || m.Type == "message" && m.Payload.Type == "" {
		return nil, badMessage
	}
	if m.kind() != "" && (m.Payload.Seq < 1 || m.Payload.Seq >= maxSeq) {
		return nil, badMessage
	}
	return m, ""
}

// kind is empty unless the message is an event of a known kind.
func (m *message) kind() string {
	kind, ok := strings.CutPrefix(m.Payload.Type, "network.bsky.jetstream.subscribeEvents#")
	if !ok || m.Type != "message" || !slices.Contains(allKinds, kind) {
		return ""
	}
	return kind
}

func (m *message) event() (*Event, rejection) {
	p := &m.Payload
	witnessed, err := time.Parse(time.RFC3339Nano, p.Time)
	if err != nil {
		return nil, badTime
	}
	e := &Event{Seq: p.Seq, Time: p.Time, Witnessed: witnessed, Kind: m.kind(), DID: p.DID}
	switch e.Kind {
	case "identity":
		return e, e.finish(p.Identity)
	case "account":
		return e, e.finish(p.Account)
	case "sync":
		return e, e.finish(p.Sync)
	}
	e.Rev, e.Operation, e.Collection, e.RKey = p.Rev, p.Operation, p.Collection, p.RKey
	switch p.Operation {
	case "delete":
	case "create", "update":
		// The server's CID is of the original bytes, which need not have been canonical.
		id, err := cid.Decode(p.CID)
		if err != nil || !dagcbor.IsCID(id.Bytes()) {
			return nil, badPayload
		}
		e.CID = id.Bytes()
		if record, err := dagcbor.FromJSON(p.Record); err == nil {
			e.Record = record
		}
	default:
		return nil, badMessage
	}
	return e, e.finish(marker{})
}
