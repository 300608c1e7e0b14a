package match

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/hookd/hookd/internal/atproto/dagcbor"
)

const (
	alice   = "did:plc:alice"
	bob     = "did:plc:bob"
	bot     = "did:plc:bot"
	labeler = "did:plc:labeler"

	posts   = "app.bsky.feed.post"
	likes   = "app.bsky.feed.like"
	follows = "app.bsky.graph.follow"

	botPost = "at://" + bot + "/" + posts + "/1"
)

// names lets the JSON in a test say ALICE for her DID.
var names = strings.NewReplacer("ALICE", alice, "BOB", bob, "BOTPOST", botPost, "BOT", bot, "LABELER", labeler, "POSTS", posts, "LIKES", likes)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// parse reads filters written as JSON objects with commas between them.
func parse(text string) (filters []Filter) {
	decoder := json.NewDecoder(strings.NewReader("[" + names.Replace(text) + "]"))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&filters)
	return must(filters, err)
}

func compile(filters ...Filter) *Set { return must(Compile(filters)) }

func commit(did, operation, collection, record string) *Event {
	e := &Event{
		Kind: "commit", Operation: operation, DID: []byte(did), Collection: []byte(collection), RKey: []byte("key"),
		Rev: []byte("3kabcdefghijk"), Time: []byte("2026-01-02T03:04:05.000Z"), Live: true, Proof: "complete",
	}
	if record != "" {
		e.Record = must(dagcbor.FromJSON([]byte(names.Replace(record))))
		e.CID = dagcbor.Sum(e.Record)
	}
	return e
}

func post(did, record string) *Event { return commit(did, "create", posts, record) }

func saying(text string) *Event {
	return post(alice, `{"text":`+string(must(json.Marshal(text)))+`}`)
}

func marker(kind, did string) *Event { return &Event{Kind: kind, DID: []byte(did), Proof: "none"} }

func label(src, did, collection, value string) *Event {
	return &Event{Kind: "label", DID: []byte(did), Collection: []byte(collection), Proof: "signed", Label: &Label{Src: src, URI: did, Val: value}}
}

// worthVerifying asks the cheap questions as the pipeline does: before the proof or the handle is known.
func worthVerifying(x *Index, e *Event) bool {
	claim := *e
	claim.Proof, claim.Handle = "", ""
	if e.Kind == "commit" {
		if want := x.Wants(e.DID, e.Collection, e.Operation); want != Maybe {
			return want == Yes
		}
	}
	return x.WantsRecord(&claim)
}

// ask gives a set's verdict, and fails the test if an index of that set says otherwise.
func ask(t *testing.T, s *Set, e *Event) (Hit, bool) {
	t.Helper()
	x := Index{Members: s.members}
	x.Put(0, s)
	wanted, hits := worthVerifying(&x, e), x.Match(e, nil)
	hit, ok := s.Match(e)
	if ok != (len(hits) == 1) || ok && (!wanted || !sameHit(hit, hits[0])) {
		t.Fatalf("%+v: the set says %+v, %v; the index %+v, and worth verifying is %v", s.Filters(), hit, ok, hits, wanted)
	}
	return hit, ok
}

func sameHit(a, b Hit) bool { return string(must(json.Marshal(a))) == string(must(json.Marshal(b))) }
