package render_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/hookd/hookd/internal/render"
	"github.com/hookd/hookd/internal/simnet"
)

// tricks are what a stranger would type to ping a channel, format text or hide a link.
var tricks = []string{
	"@everyone", "@here", "@channel", "@", "everyone", "<@1>", "<@&1>", "<#1>", "<!here>", "<!subteam^S1>", "<@U1>", "<t:1:R>", "<:a:1>", ":smile:",
	"*", "**", "_", "__", "~~", "||", "`", "```", "\\", "> ", ">>> ", "# ", "-# ", "- ", "1. ", "1", ".", "\n", " ", "&amp;", "&", "<", ">", "|",
	"[", "]", "(", ")", "[bank](https://evil.example)", "<https://evil.example|bank>", "steam://run", "a", "é", "😀",
}

// oddities do not come out as they went in.
var oddities = []string{"https://", "https://a.example/", "http://u:p@a.example:1/*_", "\x00", "\u202e", "\u2028", "\r", "\t", "\u00a0", "\xff", "…", "\u200b"}

func textFrom(pieces []string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 12), func(s []string) string { return strings.Join(s, "") })
}

var (
	oddText = rapid.Custom(func(t *rapid.T) string {
		return strings.Repeat(textFrom(slices.Concat(tricks, oddities)).Draw(t, "text"), rapid.SampledFrom([]int{1, 1, 1, 10, 100, 2000}).Draw(t, "times"))
	})
	oddURL = rapid.OneOf(oddText, rapid.Map(oddText, func(s string) string { return "https://evil.example/" + s }),
		rapid.Map(rapid.IntRange(0, 1600), func(n int) string { return "https://evil.example/" + strings.Repeat("a", n) }))
	oddDID = rapid.SampledFrom([]string{ben, "did:web:a_b:smile:_c", "did:web:" + strings.Repeat("_", 250), "did:web:" + strings.Repeat("_", 2000)})
)

var oddEvent = rapid.Custom(func(t *rapid.T) testEvent {
	text, url := func() string { return oddText.Draw(t, "text") }, func() string { return oddURL.Draw(t, "url") }
	pick := func(values ...any) any { return rapid.SampledFrom(values).Draw(t, "choice") }
	did := oddDID.Draw(t, "did")
	uri := pick(bensPost, "at://"+did+"/app.bsky.feed.post/"+strings.Repeat("_", 20), text())
	var facets []object
	for range rapid.IntRange(0, 4).Draw(t, "facets") {
		facets = append(facets, linkFacet(rapid.IntRange(-1, 20).Draw(t, "start"), rapid.IntRange(-1, 40).Draw(t, "end"), url()))
	}
	pictures := images("123456")
	pictures[0]["alt"] = text()
	record := object{
		"text": pick(text(), text(), 5, nil), "facets": facets, "reply": object{"parent": object{"uri": uri}}, "subject": pick(did, object{"uri": uri}), "list": uri,
		"createdAt": pick("0000-01-01T00:00:00Z", "9999-12-31T23:59:59-23:00", text()),
		"embed":     object{"images": pictures, "record": object{"uri": uri}, "external": object{"uri": url(), "title": text(), "description": text()}},
	}
	collection := pick(simnet.Posts, simnet.Posts, simnet.Posts, simnet.Likes, simnet.Follows, "app.bsky.graph.listitem", "com.example.thing").(string)
	e := pick(commit(collection, "2", record), commit(collection, "3", record), commit(collection, "4", record), label(uri.(string), text(), false), gap(), deletion()).(testEvent)
	if e["kind"] == "gap" {
		return e
	}
	if e["kind"] == "commit" {
		e.with("commit uri", "at://"+did+"/"+collection+"/"+pick("2", "3", "_~_").(string))
	}
	author := func() object {
		return object{"handle": pick("a.example", "everyone.example", "handle.invalid", strings.Repeat("a-a.", 60)+"com"), "displayName": text(), "avatar": url()}
	}
	for _, blob := range e["context"].(object)["links"].(object)["blobs"].([]object) {
		blob["url"], blob["mimeType"] = url(), pick("image/png", "image/png", "image/webp", "text/html")
	}
	return e.with("did", did).with("time", pick("2026-08-01T12:00:00Z", text())).with("context author", author()).
		with("context refs", object{uri.(string): object{"record": object{"text": text()}, "author": author()}})
})

// ownLabel matches the labels that hookd gives its links to bsky.app: its own words, or an account's name with its handle or DID.
var ownLabel = regexp.MustCompile(`^(Open on Bluesky|Watch the video|See (a|\d+)( more)? pictures?|a [a-z ]+|@?[a-z0-9.…-]+|did:\S+|.* \((@|did:)\S+\))$`)

// checkHarmless fails if the service would refuse the message, or would show a mention, a stranger's markup or a hidden link.
func checkHarmless(t failer, format render.Format, m render.Message) {
	t.Helper()
	seen := shown(t, format, m)
	if seen.Pings != nil {
		t.Fatalf("%s pings %v", m.Body, seen.Pings)
	}
	for _, markup := range seen.Markup {
		if markup != "bold" && markup != "quote" && markup != "code" {
			t.Fatalf("%s has the markup %s", m.Body, markup)
		}
	}
	for _, l := range seen.Links {
		host := strings.Split(l.URL+"//", "/")[2]
		if l.Label != "" && (host != "bsky.app" || !ownLabel.MatchString(flat(l.Label))) || !strings.HasPrefix(l.URL, "http") || strings.Contains(strings.FieldsFunc(host+"x", func(r rune) bool { return r == '?' || r == '#' })[0], "@") {
			t.Fatalf("%s has the link %+v", m.Body, l)
		}
	}
}

func TestNoEventsMakeAHarmfulMessage(t *testing.T) {
	forEachChat(t, func(t *testing.T, format render.Format, r *render.Renderer) {
		rapid.Check(t, func(t *rapid.T) {
			for events := encode(rapid.SliceOfN(oddEvent, 1, 4).Draw(t, "events")...); len(events) > 0; {
				m := r.Render(events)
				if again := r.Render(events[:m.Taken]); m.Taken == 0 || !reflect.DeepEqual(m, again) {
					t.Fatalf("%+v was then %+v", m, again)
				}
				if m.Body != nil {
					checkHarmless(t, format, m)
				}
				events = events[m.Taken:]
			}
		})
	})
}

// withText puts a text wherever a stranger's text is shown.
func withText(text string) [][]byte {
	fill := func(e testEvent) testEvent {
		author := object{"handle": "a.example", "displayName": text}
		return e.with("context author", author).with("context refs", object{bensPost: object{"record": object{"text": text}, "author": author}})
	}
	card := object{"external": object{"uri": "https://a.example", "title": text, "description": text}}
	return encode(fill(post(object{"text": text, "reply": object{"parent": object{"uri": bensPost}}, "embed": card})), fill(label(bensPost, text, false)))
}

func TestTextIsShownAsTyped(t *testing.T) {
	forEachChat(t, func(t *testing.T, format render.Format, r *render.Renderer) {
		plain := shown(t, format, r.Render(withText("harmless")))
		rapid.Check(t, func(t *rapid.T) {
			text := textFrom(tricks).Filter(func(s string) bool { return flat(s) != "" && len(s) <= 100 && !strings.Contains(s, "https") }).Draw(t, "text")
			seen := shown(t, format, r.Render(withText(text)))
			if flat(seen.Text) != strings.ReplaceAll(flat(plain.Text), "harmless", flat(text)) || !slices.Equal(seen.Markup, plain.Markup) || len(seen.Links) != len(plain.Links) {
				t.Fatalf("%s shows %q with %v", seen.Body, seen.Text, seen.Markup)
			}
		})
	})
}

func FuzzChat(f *testing.F) {
	f.Add(`{"text":"[a](https://b.example) *c*","facets":[{"index":{"byteStart":1,"byteEnd":2},"features":[{"uri":"https://d.example/>"}]}]}`, "**Ana**")
	f.Add(`{"embed":{"external":{"uri":"http://a.example","title":"# t"},"images":[{"image":{"cid":"1"},"alt":"@here"}]},"subject":{"uri":"at://x"}}`, "")
	f.Fuzz(func(t *testing.T, record, name string) {
		var compact bytes.Buffer
		if !utf8.ValidString(record) || json.Compact(&compact, []byte(record)) != nil {
			t.Skip("an event's record is always JSON")
		}
		for format := range readers {
			r := newRenderer(t, format, "")
			for _, collection := range []string{simnet.Posts, simnet.Likes, "com.example.thing"} {
				checkHarmless(t, format, r.Render(encode(commit(collection, "2", json.RawMessage(compact.Bytes())).with("context author displayName", name))))
			}
			checkHarmless(t, format, r.Render(withText(name)))
		}
	})
}
