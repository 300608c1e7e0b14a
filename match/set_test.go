package match

import (
	"strings"
	"testing"

	"github.com/hookd/hookd/internal/atproto/dagcbor"
)

func TestEnvelopesMarkersAndLabels(t *testing.T) {
	events := map[string]*Event{
		"post":     post(alice, `{}`),
		"edit":     commit(alice, "update", posts, `{}`),
		"delete":   commit(alice, "delete", posts, ""),
		"like":     commit(alice, "create", likes, `{}`),
		"follow":   commit(bob, "create", follows, `{}`),
		"feedback": commit(bob, "create", "app.bsky.feedback.post", `{}`),
		"nude":     post(bob, `{"labels": {"values": [{"val": "art"}, {"val": "nudity"}]}}`),
		"identity": marker("identity", alice),
		"account":  marker("account", alice),
		"sync":     marker("sync", bob),
		"spam":     label(labeler, alice, "", "spam"),
		"rude":     label(labeler, bob, posts, "rude"),
		"rival":    label(bot, alice, "", "spam"),

		"gap":          marker("gap", alice),
		"no operation": commit(alice, "", posts, `{}`),
		"no label":     marker("label", alice),
	}
	for filters, want := range map[string]string{
		`{"kinds": ["commit"]}`:                                       "post edit delete like follow feedback nude",
		`{"dids": ["ALICE"]}`:                                         "post edit delete like identity account",
		`{"dids": ["BOB", "ALICE"], "collections": ["LIKES"]}`:        "like identity account sync",
		`{"dids": ["ALICE"], "keywords": ["absent"]}`:                 "identity account",
		`{"dids": ["ALICE"], "where": "event.did == ''"}`:             "identity account",
		`{"dids": ["ALICE"], "operations": ["update", "delete"]}`:     "edit delete",
		`{"dids": ["ALICE"], "kinds": ["commit"]}`:                    "post edit delete like",
		`{"dids": ["ALICE"], "kinds": ["account", "sync"]}`:           "account",
		`{"kinds": ["identity", "sync"]}`:                             "identity sync",
		`{"kinds": ["commit", "sync"], "collections": ["LIKES"]}`:     "like sync",
		`{"collections": ["POSTS"]}`:                                  "post edit delete nude",
		`{"collections": ["app.bsky.feed.*"]}`:                        "post edit delete like nude",
		`{"collections": ["app.*"], "operations": ["delete"]}`:        "delete",
		`{"collections": ["app.bsky.feed.pos", "app.bsky.feed"]}`:     "",
		`{"collections": ["POSTS.*"]}`:                                "",
		`{"collections": ["LIKES"]}, {"dids": ["BOB"]}`:               "like follow feedback nude sync",
		`{"labelers": ["LABELER"]}`:                                   "spam rude",
		`{"labels": ["*"], "labelers": ["LABELER", "BOT"]}`:           "spam rude rival",
		`{"labels": ["spam"], "labelers": ["LABELER"]}`:               "spam",
		`{"labels": ["Spam"], "labelers": ["LABELER"]}`:               "",
		`{"labels": ["*"], "labelers": ["LABELER"], "dids": ["BOB"]}`: "rude",
		`{"labelers": ["LABELER"], "collections": ["app.bsky.*"]}`:    "rude",
		`{"labels": ["nudity"], "labelers": ["self"]}`:                "nude",
		`{"labels": ["gore"], "labelers": ["self"]}`:                  "",
		`{"labelers": ["self"]}`:                                      "nude",
		`{"labels": ["art", "spam"], "labelers": ["self", "BOT"]}`:    "nude rival",
		`{"labelers": ["self"], "dids": ["ALICE"]}`:                   "",

		`{"dids": ["BOB"], "kinds": ["commit", "label"], "labelers": ["LABELER"]}`: "follow feedback nude rude",
	} {
		s := compile(parse(filters)...)
		for name, e := range events {
			if _, got := ask(t, s, e); got != strings.Contains(" "+want+" ", " "+name+" ") {
				t.Errorf("%s on %s: got %v", filters, name, got)
			}
		}
	}
}

func TestSubjects(t *testing.T) {
	account, record := compile(Filter{Subjects: []string{bot}}), compile(Filter{Subjects: []string{botPost}})
	for _, tc := range []struct {
		name, record    string
		account, byPost bool
	}{
		{"follow", `{"subject": "BOT"}`, true, false},
		{"like", `{"subject": {"uri": "BOTPOST"}}`, true, true},
		{"reply", `{"reply": {"root": {"uri": "BOTPOST"}, "parent": {"uri": "at://BOB/POSTS/2"}}}`, true, true},
		{"quote with media", `{"embed": {"record": {"record": {"uri": "BOTPOST"}}}}`, true, true},
		{"mention", `{"facets": [{"features": [{"did": "BOT"}]}]}`, true, false},
		{"another lexicon", `{"a": [[1, null, {"$bytes": "AA"}, "at://BOT"]]}`, true, false},
		{"another record", `{"subject": "BOTPOST0"}`, true, false},
		{"a longer DID", `{"a": "BOTtle", "b": "at://BOTtle/POSTS/1"}`, false, false},
		{"within text", `{"text": "see BOT and BOTPOST"}`, false, false},
		{"no record", "", false, false},
	} {
		_, gotAccount := ask(t, account, post(alice, tc.record))
		_, gotPost := ask(t, record, post(alice, tc.record))
		if gotAccount != tc.account || gotPost != tc.byPost {
			t.Errorf("%s: the account gives %v, and the post %v", tc.name, gotAccount, gotPost)
		}
		for _, s := range []*Set{account, record} {
			if _, ok := ask(t, s, post(bot, tc.record)); ok {
				t.Errorf("%s: the bot triggered itself", tc.name)
			}
		}
	}
}

func TestWhatAHitAsksToBeRemembered(t *testing.T) {
	e := post(alice, `{"text": "Cats and more cats", "a": "BOTPOST", "b": "ALICE", "labels": {"values": [{"val": "art"}]},
		"langs": ["en"], "embed": {"$type": "app.bsky.embed.external", "external": {"uri": "https://example.com"}}}`)
	for filters, want := range map[string]Hit{
		`{"dids": ["ALICE"]}`:                              {},
		`{"kinds": ["commit"]}`:                            {},
		`{"collections": ["POSTS"]}`:                       {Markers: true},
		`{"where": "event.live"}`:                          {Markers: true},
		`{"where": "has(record.text)"}`:                    {Updates: true, Deletes: true, Markers: true},
		`{"where": "has(event.commit.record.text)"}`:       {Updates: true, Deletes: true, Markers: true},
		`{"labelers": ["self"]}`:                           {Updates: true, Deletes: true},
		`{"langs": ["en"]}`:                                {Updates: true, Deletes: true, Markers: true},
		`{"domains": ["example.com"], "embeds": ["link"]}`: {Updates: true, Deletes: true, Markers: true},
		`{"labelers": ["self"]}, {"dids": ["ALICE"]}`:      {},
		`{"subjects": ["BOT", "ALICE", "BOTPOST"]}`:        {Matched: []string{botPost, bot}, Updates: true, Deletes: true, Markers: true},
		`{"subjects": ["BOT"], "operations": ["create"]}`:  {Matched: []string{bot}},

		`{"keywords": ["CATS", "dogs"], "operations": ["create", "delete"]}`:    {Matched: []string{"CATS"}, Deletes: true},
		`{"keywords": ["cats"], "dids": ["ALICE"]}, {"dids": ["ALICE"]}`:        {Matched: []string{"cats"}, Updates: true, Deletes: true},
		`{"subjects": ["BOT"], "keywords": ["dogs"]}, {"kinds": ["commit"]}`:    {},
		`{"subjects": ["BOT"], "keywords": ["cats"], "operations": ["create"]}`: {Matched: []string{"cats", bot}},
	} {
		if got, ok := ask(t, compile(parse(filters)...), e); !ok || !sameHit(got, want) {
			t.Errorf("%s: got %+v, %v; want %+v", filters, got, ok, want)
		}
	}
}

func TestARecordThatCannotBeDeliveredMatchesOnlyByItsEnvelope(t *testing.T) {
	const text = "\x64text\x63cat"
	for name, record := range map[string]string{
		"duplicate keys": "\xa2" + text + text,
		"truncated":      "\xa2" + text,
		"too deep":       "\xa2" + text + "\x61a" + strings.Repeat("\x81", 1_000_000) + "\x01",
	} {
		e := post(alice, "")
		e.Record = []byte(record)
		for filters, want := range map[string]bool{`{"keywords": ["cat"]}`: false, `{"where": "!has(record.reply)"}`: false, `{"dids": ["ALICE"]}`: true} {
			if _, got := ask(t, compile(parse(filters)...), e); got != want {
				t.Errorf("%s, %s: got %v", name, filters, got)
			}
		}
	}
}

// No bytes can make the index disagree with a set, or a record match without being deliverable.
func FuzzRecord(f *testing.F) {
	f.Add(post(alice, `{"text": "#Go, İ ﬁne 猫が 🇫🇷", "tags": ["x"], "facets": [{"features": [{"tag": "go"}, {"did": "BOT"}]}]}`).Record)
	f.Add(post(alice, `{"n": 1.5, "subject": {"uri": "BOTPOST"}, "labels": {"values": [{"val": "art"}]}}`).Record)
	f.Add(post(alice, `{"langs": ["en-US"], "embed": {"media": {"$type": "app.bsky.embed.external", "external": {"uri": "https://é.example", "title": "#go"}}}}`).Record)
	var sets []*Set
	for _, filter := range parse(`{"subjects": ["BOT", "BOTPOST"]}, {"keywords": ["#go", "i fine", "猫が", "🇫🇷", "#x"]},
		{"keywords": ["#go"], "keywordFields": ["any"]}, {"domains": ["é.example"]}, {"langs": ["en"]}, {"embeds": ["link"]},
		{"labelers": ["self"]}, {"where": "record.exists(key, record[key] == 1.5)"}`) {
		sets = append(sets, compile(filter))
	}
	f.Fuzz(func(t *testing.T, record []byte) {
		e := post(alice, "")
		e.Record = record
		for _, s := range sets {
			if _, ok := ask(t, s, e); ok {
				must(dagcbor.AppendJSON(nil, record))
			}
		}
	})
}
