package display

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
)

func TestSummaries(t *testing.T) {
	const commit = `{"kind": "commit", "commit": {"operation": "create", "collection": "a.b.c", "rkey": "key", `
	for raw, want := range map[string]string{
		commit + `"record": {"text": "hi", "subject": "did:x:y"}}}`:         `create a.b.c | "hi"`,
		commit + `"record": {"text": 7, "subject": "did:x:y"}}}`:            "create a.b.c | did:x:y",
		commit + `"record": {"subject": {"uri": "at://x"}}}}`:               "create a.b.c | at://x",
		commit + `"record": {"subject": [1]}}}`:                             "create a.b.c | key",
		commit + `"recordError": "not CBOR"}}`:                              "create a.b.c | not CBOR",
		commit + `"matched": ["a", "b"]}}`:                                  "create a.b.c | had matched a, b",
		`{"kind": "identity", "identity": {"handle": "a.test"}}`:            "identity | a.test",
		`{"kind": "account", "account": {"active": true}}`:                  "account | active",
		`{"kind": "account", "account": {"status": "deleted"}}`:             "account | deleted",
		`{"kind": "sync", "sync": {"rev": "3k"}}`:                           "sync | reset at 3k",
		`{"kind": "label", "label": {"val": "v", "uri": "u", "neg": true}}`: "unlabel v | on u",
		`{"kind": "member", "member": {"set": "set:a", "active": true}}`:    "member | joined set:a",
		`{"kind": "member", "member": {"set": "set:a"}}`:                    "member | left set:a",
		`{"kind": "gap", "gap": {"reason": "expired", "dropped": 1200}}`:    "gap | expired: queued events outlasted the retention or the disk, 1,200 events dropped",
	} {
		if what, detail := parseEvent([]byte(raw)).summary(); what+" | "+detail != want {
			t.Errorf("%s: got %s | %s, want %s", raw, what, detail, want)
		}
	}
}

func TestBar(t *testing.T) {
	var out strings.Builder
	bar := Bar{Out: &out}
	for _, done := range []int64{1, 1, 9} {
		bar.Show(wire.BackfillProgress{Source: wire.FromJetstream, State: "running", Done: done, Total: 4, Records: done}, "")
	}
	bar.Show(wire.BackfillProgress{Source: wire.FromRepos, State: "done"}, "why")
	want := `[#####---------------]  25%  1 record from Jetstream
[###################-]  99%  9 records from Jetstream
[####################] 100%  0 records; why
`
	if out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}

// writeAll puts text in every field that a stranger or a server controls.
func writeAll(text string) string {
	var w strings.Builder
	quoted, _ := json.Marshal(text)
	event := json.RawMessage(strings.ReplaceAll(`{"id": X, "kind": "commit", "did": X, "time": X, "proof": X, "commit": {"collection": X, "record": {"text": X}}}`, "X", string(quoted)))
	attempt := wire.Attempt{WebhookID: text, Type: text, Error: text, Response: text}
	upstreams := []wire.Upstream{{Kind: text, URL: text, LastError: text}}
	progress := wire.BackfillProgress{State: text, Error: text, Failed: []wire.BackfillFailure{{DID: text, Error: text}}}
	sub := wire.Subscription{
		ID: text, Name: text, URL: text, StateReason: text, Headers: map[string]string{text: ""},
		Filters: []match.Filter{{Keywords: []string{text}, Where: text}}, Stats: wire.Stats{LastError: text, Upstreams: upstreams, Backfill: &progress},
	}
	sub.Stats.Sets = []wire.SetStats{{Set: text, State: text, Error: text}}
	_ = Set(&w, wire.Set{Name: text})
	_ = Sets(&w, []wire.Set{{Name: text}})
	_ = Members(&w, []string{text})
	_ = Subscription(&w, sub)
	_ = Subscriptions(&w, []wire.Subscription{sub})
	_ = Attempt(&w, attempt)
	_ = Attempts(&w, []wire.Attempt{attempt})
	_ = DeadLetters(&w, []wire.DeadLetter{{Event: event, Attempt: attempt}}, nil)
	_ = Events(&w, []json.RawMessage{event}, nil)
	_ = Status(&w, wire.Status{Version: text, Upstreams: upstreams, Rejections: map[string]uint64{text: 1}})
	_ = Keys(&w, []wire.Key{{Name: text}})
	_ = Feed{Out: &w}.Print(event)
	_ = Feed{Out: &w, JSON: true}.Print(event)
	(&Bar{Out: &w}).Show(progress, text)
	NoteFailures(&w, &progress)
	return w.String()
}

func FuzzTextStaysText(f *testing.F) {
	for _, seed := range []string{"plain", "\x1b[2J", "a\r\nb\tc\v\f", "\u009b\u202e\u2028\x7f", "\xff\x9b", "%s<&>"} {
		f.Add(seed)
	}
	lines := strings.Count(writeAll("x"), "\n")
	f.Fuzz(func(t *testing.T, text string) {
		var encoded strings.Builder
		var decoded string
		if JSON(&encoded, text) != nil || json.Unmarshal([]byte(encoded.String()), &decoded) != nil || utf8.ValidString(text) && decoded != text {
			t.Errorf("%q became the JSON %s", text, &encoded)
		}
		out := writeAll("x" + text)
		if got := strings.Count(out, "\n"); got != lines {
			t.Errorf("%q made %d lines, want %d", text, got, lines)
		}
		obeyed := func(r rune) bool { return r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) }
		out += encoded.String()
		if !utf8.ValidString(out) || strings.ContainsFunc(out, obeyed) {
			t.Errorf("%q got out in %q", text, out)
		}
	})
}

func TestAListHidesNoTrouble(t *testing.T) {
	failed := wire.Stats{LastErrorAt: time.Unix(2, 0), LastSuccess: time.Unix(1, 0)}
	incomplete := &wire.BackfillProgress{State: wire.BackfillDone, Failed: []wire.BackfillFailure{{}}}
	for want, s := range map[string]wire.Subscription{
		"active":                       {State: wire.Active, Stats: wire.Stats{LastErrorAt: time.Unix(1, 0), LastSuccess: time.Unix(2, 0)}},
		"active (failing)":             {State: wire.Active, Stats: failed},
		"paused (failing)":             {State: wire.Paused, Stats: failed},
		"disabled":                     {State: wire.Disabled, Stats: failed},
		"active (a set has failed)":    {State: wire.Active, Stats: wire.Stats{Sets: []wire.SetStats{{State: wire.SetFailed}}}},
		"done (history is incomplete)": {State: wire.Done, Stats: wire.Stats{Backfill: incomplete}},
	} {
		if got := state(s); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
