package jetstream

import (
	"slices"
	"strings"
	"testing"

	"github.com/hookd/hookd/internal/atproto/dagcbor"
	"github.com/hookd/hookd/internal/atproto/syntax"
)

func messageOf(kind, fields string) string {
	return `{"$type": "message", "payload": {"$type": "network.bsky.jetstream.subscribeEvents#` + kind +
		`", "seq": 7, "did": "did:plc:alice", "time": "2026-01-02T03:04:05.000001Z", ` + fields + `}}`
}

var (
	createMessage = messageOf("commit", `"rev": "3kaaaaaaaaa22", "operation": "create", "collection": "com.example.note", "rkey": "n1",
		"cid": "bafyreigbtj4x7ip5legnfznufuopl4sg4knzc2cof6duas4b3q2fy6swua", "record": {}`)

	messages = map[string]rejection{
		createMessage: "",
		messageOf("identity", `"identity": {"handle": "a.example"}`):              "",
		messageOf("account", `"account": {"active": false, "status": "deleted"}`): "",
		messageOf("sync", `"sync": {"rev": "3kaaaaaaaaa22", "time": ""}`):         "",
		messageOf("account", `"account": {}`):                                     badPayload,
		messageOf("sync", `"sync": {}`):                                           badRev,

		`{"payload": {}}`:      badMessage,
		`{"$type": "message"}`: badMessage,
		createMessage[:40]:     badMessage,

		strings.Replace(createMessage, `"seq": 7`, `"seq": 0`, 1): badMessage,
		strings.Replace(createMessage, "create", "upsert", 1):     badMessage,
		strings.Replace(createMessage, "did:plc:", "", 1):         badDID,
		strings.Replace(createMessage, "2026-", "", 1):            badTime,
		strings.Replace(createMessage, `"n1"`, `"../n1"`, 1):      badPath,
		strings.Replace(createMessage, "bafyrei", "", 1):          badPayload,
	}
)

func readMessage(text string) (*Event, rejection) {
	m, reason := parseMessage([]byte(text))
	if reason != "" || m.kind() == "" {
		return nil, reason
	}
	return m.event()
}

func TestMessages(t *testing.T) {
	for text, want := range messages {
		if e, reason := readMessage(text); reason != want || want == "" && e == nil {
			t.Errorf("%s: rejected as %q, want %q", text, reason, want)
		}
	}
}

func checkEvent(t *testing.T, e *Event) {
	ok := e.Seq > 0 && e.Seq < maxSeq && syntax.IsDID(e.DID) && syntax.IsDatetime(e.Time) && slices.Contains(allKinds, e.Kind)
	if e.Kind == "commit" {
		ok = ok && syntax.IsTID(e.Rev) && syntax.IsNSID(e.Collection) && syntax.IsRecordKey(e.RKey) && dagcbor.IsCID(e.CID) == (e.Operation != "delete")
	}
	if !ok {
		t.Fatalf("accepted %+v", e)
	}
}

func FuzzMessage(f *testing.F) {
	for text := range messages {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if e, reason := readMessage(text); e != nil && reason == "" {
			checkEvent(t, e)
		}
	})
}
