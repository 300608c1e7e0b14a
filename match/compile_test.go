package match

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode"
)

func TestTypedInputIsNormalized(t *testing.T) {
	for typed, want := range map[string]string{
		`{"dids": [" ALICE ", "@BOB", "DID:PLC:Alice", "at://BOT/"]}`:             `{"dids": ["ALICE", "BOB", "BOT"]}`,
		`{"dids": ["https://bsky.app/profile/BOB/", "did:web:Bob.Example"]}`:      `{"dids": ["BOB", "did:web:bob.example"]}`,
		`{"collections": ["POSTS ", "App.Bsky.*", "COM.example.myThing"]}`:        `{"collections": ["POSTS", "app.bsky.*", "com.example.myThing"]}`,
		`{"collections": ["com.example.Thing"]}`:                                  `{"collections": ["com.example.Thing"]}`,
		`{"operations": ["Create", " DELETE", "create"], "kinds": ["Commit "]}`:   `{"operations": ["create", "delete"], "kinds": ["commit"]}`,
		`{"subjects": ["at://BOT", "https://bsky.app/profile/BOT/post/1?ref=x"]}`: `{"subjects": ["BOT", "BOTPOST"]}`,
		`{"keywords": [" Hello \n World ", "hello world", "#Go", "ＨＥＬＬＯ WORLD"]}`: `{"keywords": ["Hello World", "#Go"]}`,
		`{"labels": [" Spam ", "spam"], "labelers": ["SELF", " LABELER"]}`:        `{"labels": ["Spam", "spam"], "labelers": ["self", "LABELER"]}`,
		`{"where": "  has(record.text)\n"}`:                                       `{"where": "has(record.text)"}`,
	} {
		given := parse(typed)
		if got := compile(given...).Filters(); !reflect.DeepEqual(got, parse(want)) {
			t.Errorf("%s became %+v", typed, got)
		}
		if !reflect.DeepEqual(given, parse(typed)) {
			t.Errorf("Compile changed its argument %s", typed)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, tc := range []struct{ filters, place, cause string }{
		{``, "filters", "at least one"},
		{`{}`, "filters[0]", "empty filter"},
		{`{"dids": null}`, "filters[0]", "empty filter"},
		{`{"kinds": ["commit"]}, {"dids": ["ALICE", "BOB", "did:"]}`, "filters[1].dids[2]", "not a valid DID"},
		{`{"dids": [" "]}`, "filters[0].dids[0]", "empty"},
		{`{"dids": ["@Alice.example"]}`, "filters[0].dids[0]", `"alice.example" must be resolved`},
		{`{"dids": ["alice"]}`, "filters[0].dids[0]", "alice.bsky.social?"},
		{`{"dids": ["BOTPOST"]}`, "filters[0].dids[0]", "a record, not an account"},
		{`{"collections": ["*"]}`, "filters[0].collections[0]", "leave collections out"},
		{`{"collections": ["post"]}`, "filters[0].collections[0]", "not a collection"},
		{`{"collections": ["app.bsky.fe*"]}`, "filters[0].collections[0]", "not a collection"},
		{`{"collections": ["app.*.post"]}`, "filters[0].collections[0]", "not a collection"},
		{`{"collections": ["app.bsky.feed.Post"]}`, "filters[0].collections[0]", "did you mean POSTS?"},
		{`{"collections": ["COM.EXAMPLE.THING"]}`, "filters[0].collections[0]", "did you mean com.example.thing?"},
		{`{"operations": ["put"]}`, "filters[0].operations[0]", "create, update, delete"},
		{`{"kinds": ["gap"]}`, "filters[0].kinds[0]", "commit, identity"},
		{`{"subjects": ["at://BOT/POSTS"]}`, "filters[0].subjects[0]", "whole collection"},
		{`{"subjects": ["at://bot.example/POSTS/1"]}`, "filters[0].subjects[0]", "must be resolved"},
		{`{"keywords": ["a", " \u200b "]}`, "filters[0].keywords[1]", "blank"},
		{`{"keywords": ["` + strings.Repeat("é", 101) + `"]}`, "filters[0].keywords[0]", "at most 100"},
		{`{"labels": [""], "labelers": ["self"]}`, "filters[0].labels[0]", "1 to 128"},
		{`{"labelers": ["mod.example"]}`, "filters[0].labelers[0]", "must be resolved"},

		// Each of these has a part that nothing can match.
		{`{"labels": ["spam"]}`, "filters[0].labelers", "need a labeler"},
		{`{"kinds": ["label"]}`, "filters[0].labelers", "needs a labeler"},
		{`{"kinds": ["label"], "labelers": ["self"]}`, "filters[0].kinds", "arrive in commits"},
		{`{"kinds": ["identity"], "labelers": ["self"]}`, "filters[0].kinds", "arrive in commits"},
		{`{"kinds": ["commit"], "labelers": ["LABELER"]}`, "filters[0].kinds", `kind "label"`},
		{`{"kinds": ["commit", "label"], "labels": ["spam"], "labelers": ["LABELER"]}`, "filters[0].kinds", "only through"},
		{`{"labelers": ["LABELER"], "operations": ["create"]}`, "filters[0].operations", "can never match"},
		{`{"labelers": ["LABELER"], "subjects": ["BOT"]}`, "filters[0].subjects", "can never match"},
		{`{"labelers": ["LABELER"], "keywords": ["a"]}`, "filters[0].keywords", "can never match"},
		{`{"labelers": ["LABELER"], "where": "has(record.a)"}`, "filters[0].where", "can never match"},
		{`{"kinds": ["identity"], "operations": ["create"]}`, "filters[0].operations", "only a commit"},
		{`{"kinds": ["account"], "keywords": ["a"]}`, "filters[0].keywords", "only a commit"},
		{`{"kinds": ["sync"], "collections": ["POSTS"]}`, "filters[0].collections", "no collection"},
		{`{"operations": ["delete"], "subjects": ["BOT"]}`, "filters[0].operations", "a delete has no record"},
		{`{"operations": ["delete"], "where": "has(record.a)"}`, "filters[0].operations", "a delete has no record"},
		{`{"dids": ["BOT"], "subjects": ["BOT", "BOTPOST"]}`, "filters[0].subjects", "own records never match"},

		{`{"where": " "}`, "filters[0].where", "blank"},
		{`{"where": "record.text =="}`, "filters[0].where", "line 1, column 15"},
		{`{"where": "text == 'a'"}`, "filters[0].where", "undeclared reference to 'text'"},
		{`{"where": "event.commit.colection == 'a'"}`, "filters[0].where", "colection"},
		{`{"where": "event.did"}`, "filters[0].where", "true or false"},
		{`{"where": "1 > 2"}`, "filters[0].where", "never true"},
		{`{"where": "record.text.matches('(')"}`, "filters[0].where", "invalid matches argument"},
		{`{"where": "record.text.matches(record.pattern)"}`, "filters[0].where", "one quoted string"},
		{`{"where": "record.text.matches('a{900}b{900}')"}`, "filters[0].where", "1000"},
		{`{"where": "` + strings.Repeat("(", 100) + "record.a" + strings.Repeat(")", 100) + `"}`, "filters[0].where", "recursion"},
		{`{"where": "record.a == '` + strings.Repeat("a", maxWhereBytes) + `'"}`, "filters[0].where", "at most 2000"},
	} {
		_, err := Compile(parse(tc.filters))
		if err == nil || !strings.HasPrefix(err.Error(), tc.place+": ") || !strings.Contains(err.Error(), names.Replace(tc.cause)) {
			t.Errorf("%.100s: got %v; want %s: ...%s...", tc.filters, err, tc.place, tc.cause)
		}
	}
}

func TestListsMustBeNeitherEmptyNorTooLong(t *testing.T) {
	for field, tc := range map[string]struct {
		limit  int
		format string
	}{
		"dids": {10_000, "did:plc:%d"}, "collections": {100, "a.b.c%d"}, "subjects": {10_000, "did:plc:%d"},
		"keywords": {1_000, "word%d"}, "labels": {100, "label%d"}, "labelers": {20, "did:plc:%d"},
	} {
		for count, want := range map[int]string{0: "an empty list", tc.limit: "", tc.limit + 1: fmt.Sprint("at most ", tc.limit)} {
			filter := map[string][]string{"labelers": {"self"}, field: {}}
			for i := range count {
				filter[field] = append(filter[field], fmt.Sprintf(tc.format, i))
			}
			_, err := Compile(parse(string(must(json.Marshal(filter)))))
			if (err == nil) != (want == "") || err != nil && (!strings.HasPrefix(err.Error(), "filters[0]."+field+": ") || !strings.Contains(err.Error(), want)) {
				t.Errorf("%d %s: got %v, want %q", count, field, err, want)
			}
		}
	}
	for limit, filter := range map[int]string{100: `{"dids": ["ALICE"]}`, 20: `{"where": "has(record.a)"}`} {
		compile(slices.Repeat(parse(filter), limit)...)
		if _, err := Compile(slices.Repeat(parse(filter), limit+1)); err == nil || !strings.Contains(err.Error(), fmt.Sprint("at most ", limit)) {
			t.Errorf("%d of %s: got %v", limit+1, filter, err)
		}
	}
}

func TestFiltersCannotChangeASet(t *testing.T) {
	s := compile(parse(`{"dids": ["ALICE"], "collections": ["POSTS"]}`)...)
	f := s.Filters()[0]
	f.DIDs[0], f.Collections[0] = bob, likes
	if _, ok := s.Match(saying("hello")); !ok {
		t.Error("the set changed with its copy")
	}
}

// Whatever is refused gets one clean line. Whatever is accepted is stored in a form that compiles to itself.
func FuzzFilters(f *testing.F) {
	for _, seed := range []string{
		`{"dids": ["@ALICE"], "collections": ["App.bsky.*"], "operations": ["Create"]}, {"kinds": ["sync"]}`,
		`{"subjects": ["BOT", "https://bsky.app/profile/BOT/post/1"], "keywords": ["#Go", "猫", "a b"]}`,
		`{"labels": ["*"], "labelers": ["self", "LABELER"], "where": "event.live"}`,
		`{"where": "record.text.matches('a+') && [record.?n.orValue(1)].all(n, n in [1, 2]) || event.proof == 'none'"}`,
	} {
		f.Add("[" + names.Replace(seed) + "]")
	}
	events := []*Event{
		post(alice, `{"text": "a b #go 猫", "subject": "BOTPOST", "labels": {"values": [{"val": "x"}]}}`),
		commit(alice, "delete", posts, ""), marker("sync", alice), marker("identity", bob), label(labeler, bob, "", "spam"),
	}
	f.Fuzz(func(t *testing.T, text string) {
		var filters []Filter
		if json.Unmarshal([]byte(text), &filters) != nil {
			return
		}
		s, err := Compile(filters)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "filters") || strings.ContainsFunc(err.Error(), unicode.IsControl) {
				t.Fatalf("the message is %q", err)
			}
			return
		}
		if again, err := Compile(s.Filters()); err != nil || !reflect.DeepEqual(again.Filters(), s.Filters()) {
			t.Fatalf("%+v is not a normal form: %v", s.Filters(), err)
		}
		for _, e := range events {
			ask(t, s, e)
		}
	})
}
