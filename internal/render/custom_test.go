package render_test

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/hookd/hookd/internal/include"
	"github.com/hookd/hookd/internal/render"
	"github.com/hookd/hookd/internal/simnet"
)

// recipes returns the expressions that the manual gives, by their headings.
func recipes(t testing.TB) map[string]string {
	page, err := os.ReadFile("../../docs/formats.md")
	if err != nil {
		t.Fatal(err)
	}
	found := map[string]string{}
	for _, m := range regexp.MustCompile("(?s)### (.*?)\r?\n.*?```cel(.*?)```").FindAllStringSubmatch(string(page), -1) {
		found[m[1]] = m[2]
	}
	return found
}

func TestRecipes(t *testing.T) {
	const page = "https://bsky.app/profile/did:plc:ana/post/2"
	for heading, want := range map[string]string{
		"Telegram": `{"chat_id":"@mychannel","text":"ana.example: \"Hi\"\n\n` + page + `"}`,
		"ntfy":     `{"attach":"` + blobs + `1","click":"` + page + `","icon":"` + blobs + `avatar","message":"\"Hi\"","title":"Ana","topic":"mytopic"}`,
		"Microsoft Teams": `{"attachments":[{"content":{"actions":[{"title":"Open on Bluesky","type":"Action.OpenUrl","url":"` + page + `"}],"body":[` +
			`{"inlines":[{"text":"ana.example","type":"TextRun","weight":"Bolder"}],"type":"RichTextBlock"},` +
			`{"inlines":[{"text":"\"Hi\"","type":"TextRun"}],"type":"RichTextBlock"}],"type":"AdaptiveCard","version":"1.2"},` +
			`"contentType":"application/vnd.microsoft.card.adaptive"}],"type":"message"}`,
	} {
		r := newRenderer(t, render.Custom, recipes(t)[heading])
		m := r.Render(encode(deletion(), gap(), marker("identity"), commit(simnet.Likes, "1", object{}), post(object{"text": `"Hi"`}), gap()))
		if string(m.Body) != want || m.Taken != 5 || r.Parts() != include.Author|include.Links {
			t.Errorf("got %s, %+v\nwant %s", m.Body, m.Err, want)
		}
		if m := r.Render(encode(post(object{"text": strings.Repeat("é", 1500)}).with("context author", nil).with("context links blobs", []object{}))); !strings.Contains(string(m.Body), `"`+ana) {
			t.Errorf("a long post with no author gave %s, %v", m.Body, m.Err)
		}
		if m := r.Test("name"); !strings.Contains(string(m.Body), "This is a test from hookd.") {
			t.Errorf("the test gave %s, %v", m.Body, m.Err)
		}
	}
}

func TestCustomValues(t *testing.T) {
	record := json.RawMessage(`{"z":9007199254740993,"text":"é\u0000","f":0.5,"list":[1,{"b":null,"a":true}],"e":{}}`)
	const sorted = `{"e":{},"f":0.5,"list":[1,{"a":true,"b":null}],"text":"é\u0000","z":9007199254740993}`
	for source, want := range map[string]string{
		`record`:                             sorted,
		`event.commit.record`:                sorted,
		`[event.id, record.z + 1, 1u, b"a"]`: `["evt_2",9007199254740994,1,"YQ=="]`,
		`[timestamp(event.time), duration("1s"), record.?none, record.?f]`:    `["2026-08-01T12:00:00Z","1s",null,0.5]`,
		`record.map(k, k) + {"c": 1, "a": 2, "d": 3, "b": 4}.map(k, k)`:       `["e","f","list","text","z","a","b","c","d"]`,
		`[record.list[1].b == null, "é null", record.e == {}, "f" in record]`: `[true,"é null",true,true]`,
		`[has(event.gap), has(event.commit.prev), event.did.matches("^did")]`: `[false,false,true]`,
	} {
		m := newRenderer(t, render.Custom, source).Render(encode(commit(simnet.Posts, "2", record)))
		if string(m.Body) != want || m.ContentType != "application/json" {
			t.Errorf("%s gave %s, %v", source, m.Body, m.Err)
		}
	}
	r := newRenderer(t, render.Custom, "\"é\" != event.kind &&\n event.kind == 'gap' ? null : record.text")
	if m := r.Render(encode(gap(), post(object{"text": ""}))); m.Body == nil || len(m.Body) != 0 || m.ContentType != "text/plain; charset=utf-8" || r.Parts() != 0 {
		t.Errorf("an empty string gave %+v", m)
	}
	if m := r.Render(encode(gap(), gap())); m.Body != nil || m.Err != nil || m.Taken != 2 {
		t.Errorf("two nulls gave %+v", m)
	}
}

func TestCustomFailures(t *testing.T) {
	small, huge := post(object{"n": 1, "text": strings.Repeat("x", 100_000), "list": make([]int, 200)}), post(object{"list": make([]int, 20_000)})
	for _, c := range []struct {
		source string
		event  testEvent
		want   string
	}{
		{`{"text": record.title}`, small, "no such key: title"},
		{`record.n`, small, "but gave int"},
		{`dyn({1: 2})`, small, "keys of a JSON object are strings"},
		{`[1.0 / 0.0]`, small, "NaN or infinity"},
		{`record.list.map(x, record.text)`, small, "cost limit"},
		{`record.list.map(x, record.list.map(y, y))`, small, "cost limit"},
		{`record`, huge, "too many values"},
		{`dyn(event)`, huge, "too many values"},
	} {
		m := newRenderer(t, render.Custom, `event.kind == "gap" ? null : `+c.source).Render(encode(gap(), c.event, small))
		if m.Err == nil || !strings.Contains(m.Err.Error(), c.want) || m.Body != nil || m.Taken != 2 {
			t.Errorf("%s took %d and gave %.100s, %v", c.source, m.Taken, m.Body, m.Err)
		}
	}
	if m := newRenderer(t, render.Custom, `event.did`).Render(encode(huge)); string(m.Body) != ana {
		t.Errorf("a huge record that is not read gave %v", m.Err)
	}
	if m := newRenderer(t, render.Custom, `event.kind == "gap" ? "gap" : null`).Test("name"); m.Err == nil {
		t.Error("a test that sends nothing does not say so")
	}
}

func TestExpressionsThatAreRefused(t *testing.T) {
	for source, want := range map[string]string{
		"":                                    "needs an expression",
		`true ? null : event.dide`:            "undefined field 'dide' (line 1, column 20); a body is CEL",
		`context.?auther.orValue("")`:         `"auther" is not author, links or refs`,
		`has(record.text)`:                    "its type is bool",
		`{"a": `:                              "Syntax error",
		`"` + strings.Repeat("x", 2000) + `"`: "at most 2000",
		`[record.text.matches(event.did)]`:    "one quoted string",
	} {
		if _, err := render.New(render.Custom, source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50s gave %v", source, err)
		}
	}
	if _, err := render.New(render.Discord, `"text"`); err == nil {
		t.Error("a body was taken beside another format")
	}
	if r, err := render.New(render.Events, ""); r != nil || err != nil || r.Parts() != 0 {
		t.Errorf("events gave %v, %v", r, err)
	}
}

func FuzzCustom(f *testing.F) {
	for _, source := range []string{recipes(f)["Telegram"], recipes(f)["ntfy"], `[null, "é", {"a": null}.map(k, k), type(1)]`} {
		f.Add(source)
	}
	events := encode(replyWithPictures())
	f.Fuzz(func(t *testing.T, source string) {
		r, err := render.New(render.Custom, source)
		if err != nil {
			return
		}
		m := r.Render(events)
		if m.Taken != 1 || m.ContentType == "application/json" && !json.Valid(m.Body) || string(m.Body) != string(r.Render(events).Body) {
			t.Errorf("got %+v", m)
		}
	})
}
