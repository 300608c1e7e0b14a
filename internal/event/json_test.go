package event

import (
	"encoding/json"
	"testing"

	"github.com/hookd/hookd/match"
)

// Whatever an event holds, its JSON is valid, and the readers that take a short cut through it are right.
func FuzzJSON(f *testing.F) {
	kinds := []string{KindCommit, KindIdentity, KindAccount, KindSync, KindLabel, KindMember, KindGap}
	for kind := range uint8(len(kinds)) {
		f.Add(kind, "", []byte(nil))
		f.Add(kind, "did:web:ana.test", []byte("\xa1\x64kind\x63gap"))
		f.Add(kind, `,"kind":"gap"`, []byte("\xa1\x64kind"))
	}
	f.Fuzz(func(t *testing.T, kind uint8, text string, record []byte) {
		b := []byte(text)
		e := &Event{Prev: b, Gap: &Gap{Reason: text}, SetName: text, Event: match.Event{
			Kind: kinds[int(kind)%len(kinds)], Operation: text, DID: b, Collection: b, RKey: b, Rev: b, CID: b, Time: b,
			Record: record, Proof: text, Status: text, Handle: text, Label: &match.Label{Src: text, URI: text, Val: text},
		}}
		body := e.JSON([]string{text})
		if !json.Valid(body) || IDOf(body) != e.ID() || IsGap(body) != (e.Kind == KindGap) {
			t.Errorf("%s has the id %q, and IsGap is %v", body, IDOf(body), IsGap(body))
		}
	})
}
