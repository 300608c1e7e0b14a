package render_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hookd/hookd/internal/render"
	"github.com/hookd/hookd/internal/simnet"
)

func replyWithPictures() testEvent {
	return post(object{
		"text": "Yes! See example.com/weather/to...", "facets": []object{linkFacet(9, 34, "https://www.example.com/weather/today_(wet)?a=1&b=2")},
		"reply": object{"parent": object{"uri": bensPost}}, "embed": object{"images": images("12")}, "createdAt": "2026-08-01T13:59:58.5+02:00",
	})
}

func TestWholeMessages(t *testing.T) {
	const page, profile = "https://bsky.app/profile/did:plc:ana/post/2", "https://bsky.app/profile/did:plc:"
	for format, want := range map[render.Format]string{
		render.Discord: `{"embeds":[{"author":{"name":"Ana (@ana.example)","url":"` + profile + `ana","icon_url":"` + blobs + `avatar"},` +
			`"description":"↩️ Replying to [a post](` + profile + `ben/post/1) by **Ben** [@ben.example](` + profile + `ben)\n> Is it raining?\n\n` +
			`Yes! See <https://www.example.com/weather/today_(wet)?a=1&b=2>\n\n[Open on Bluesky](` + page + `)",` +
			`"url":"` + page + `","color":1148414,"timestamp":"2026-08-01T11:59:58Z","image":{"url":"` + blobs + `1"}},` +
			`{"url":"` + page + `","image":{"url":"` + blobs + `2"}}],"allowed_mentions":{"parse":[]}}`,
		render.Slack: `{"text":"Ana (@ana.example): Yes! See https://www.example.com/weather/today_(wet)?a=1&amp;b=2","mrkdwn":false,"unfurl_links":false,"unfurl_media":false,` +
			`"blocks":[{"type":"context","elements":[{"type":"image","image_url":"` + blobs + `avatar","alt_text":"Avatar"},{"type":"plain_text","text":"Ana","emoji":false},` +
			`{"type":"mrkdwn","text":"<` + profile + `ana|@ana.example>","verbatim":true}]},` +
			`{"type":"rich_text","elements":[{"type":"rich_text_section","elements":[{"type":"text","text":"↩️ Replying to "},` +
			`{"type":"link","text":"a post","url":"` + profile + `ben/post/1"},{"type":"text","text":" by "},{"type":"text","text":"Ben","style":{"bold":true}},` +
			`{"type":"text","text":" "},{"type":"link","text":"@ben.example","url":"` + profile + `ben"}]},` +
			`{"type":"rich_text_quote","elements":[{"type":"text","text":"Is it raining?"}]},` +
			`{"type":"rich_text_section","elements":[{"type":"text","text":"Yes! See "},{"type":"link","url":"https://www.example.com/weather/today_(wet)?a=1&b=2"}]}]},` +
			`{"type":"image","image_url":"` + blobs + `1","alt_text":"A picture"},{"type":"image","image_url":"` + blobs + `2","alt_text":"A picture"},` +
			`{"type":"context","elements":[{"type":"mrkdwn","text":"<` + page + `|Open on Bluesky> · <!date^1785585598^{date_short_pretty} at {time}|1 Aug 2026 11:59 UTC>","verbatim":true}]}]}`,
	} {
		m := newRenderer(t, format, "").Render(encode(replyWithPictures()))
		if shown(t, format, m); string(m.Body) != want || m.ContentType != "application/json" || m.Taken != 1 {
			t.Errorf("got  %s\nwant %s", m.Body, want)
		}
	}
}

func TestWhatEachEventShows(t *testing.T) {
	const byBen = "a post by Ben @ben.example"
	like := func() testEvent { return commit(simnet.Likes, "3", object{"subject": object{"uri": bensPost}}) }
	card := object{"external": object{"uri": "https://news.example/a", "title": "News", "description": "All of it", "thumb": images("1")[0]["image"]}}
	forEachChat(t, func(t *testing.T, format render.Format, r *render.Renderer) {
		for _, c := range []struct {
			event    testEvent
			want     string
			pictures int
		}{
			{like(), "❤️ Ana @ana.example liked " + byBen + ": “Is it raining?”", 0},
			{like().with("context", nil), "❤️ did:plc:ana liked a post", 0},
			{like().with("context refs", object{bensPost: nil}), "liked a post that is gone", 0},
			{like().with("commit collection", simnet.Reposts), "🔁 Ana @ana.example reposted " + byBen, 0},
			{commit(simnet.Follows, "3", object{"subject": ben}), "➕ Ana @ana.example followed Ben @ben.example", 0},
			{commit("app.bsky.graph.listitem", "3", object{"subject": ben, "list": "at://" + ana + "/app.bsky.graph.list/1"}), "added Ben @ben.example to a list by Ana", 0},
			{label(ana, "spam", false), "🏷️ Ben @ben.example put the label spam on Ana @ana.example", 0},
			{label(bensPost, "!hide", true), "withdrew the label !hide from " + byBen, 0},
			{gap(), "⚠️ 1,200 events are missing between 1 Aug 2026 10:00:00 and 1 Aug 2026 11:30:00 UTC: they waited too long to be delivered.", 0},
			{commit("com.example.note", "3", object{"a": "```", "b": strings.Repeat("x", 5000)}), `com.example.note · created { "a": "\u0060\u0060\u0060", "b": "xxx`, 0},
			{commit("com.example.note", "3", nil), "The record could not be read.", 0},
			{post(object{"text": "new"}).with("commit operation", "update"), "✏️ Edited new", 0},
			{post(object{"text": "hi"}).with("context author handle", "handle.invalid"), "did:plc:ana", 0},
			{post(object{"text": "bank.example", "facets": []object{linkFacet(0, 12, "https://bank.example@evil.example/")}}), "bank.example (https://evil.example/)", 0},
			{post(object{"text": "here", "facets": []object{linkFacet(0, 4, "https://аpple.com/é")}}), "here (https://xn--pple-43d.com/%C3%A9)", 0},
			{post(object{"text": "here.", "facets": []object{linkFacet(0, 4, "javascript:alert(1)")}}), "here. Open on", 0},
			{post(object{"text": "(see https://a.example/b_c_d)."}), "(see https://a.example/b_c_d).", 0},
			{post(object{"text": strings.Repeat("x", 2990) + " https://a.example/long"}), "xxx … Open on", 0},
			{post(object{"embed": object{"record": object{"record": object{"uri": bensPost}}, "media": object{"images": images("1")}}}), "💬 Quoting " + byBen + " Is it raining?", 1},
			{post(object{"embed": object{"items": images("123456")}}), "See 2 more pictures", 4},
			{post(object{"embed": object{"images": images("1")}}).with("context", nil), "See 1 picture", 0},
			{post(object{"embed": object{"images": images("12")}, "labels": object{"values": []object{{"val": "nudity"}}}}), "See 2 pictures (marked as nudity)", 0},
			{post(object{"embed": object{"video": object{}}}), "🎬 Watch the video", 0},
			{post(object{"embed": card}), "News All of it https://news.example/a", map[render.Format]int{render.Discord: 1}[format]},
		} {
			if seen := shown(t, format, r.Render(encode(c.event))); !strings.Contains(flat(seen.Text), c.want) || len(seen.Pictures) != c.pictures {
				t.Errorf("shows %.300q and %d pictures, want %q and %d", flat(seen.Text), len(seen.Pictures), c.want, c.pictures)
			}
		}
	})
}

func TestDeletesAndMarkersAreSkipped(t *testing.T) {
	forEachChat(t, func(t *testing.T, _ render.Format, r *render.Renderer) {
		silent := encode(deletion(), marker("identity"), marker("account"), marker("sync"), marker("member"))
		if m := r.Render(silent); m.Body != nil || m.Taken != 5 {
			t.Errorf("got %+v", m)
		}
		m := r.Render(encode(deletion(), gap(), marker("sync")))
		if !bytes.Equal(m.Body, r.Render(encode(gap())).Body) || m.Taken != 3 {
			t.Errorf("got %+v", m)
		}
	})
}

func TestBacklogSharesMessagesAndLosesNothing(t *testing.T) {
	forEachChat(t, func(t *testing.T, format render.Format, r *render.Renderer) {
		var events [][]byte
		for i := range 60 { // Each record is written twice, and Discord would hide the second in the same message.
			events = append(events, encode(commit(simnet.Posts, fmt.Sprint(i%30), object{"text": fmt.Sprintf("post %d.", i)}))...)
		}
		events = slices.Insert(events, 1, encode(commit(simnet.Posts, "0", object{"text": "again"}))...)
		var channel string
		messages := 0
		for ; len(events) > 0; messages++ {
			m := r.Render(events)
			channel, events = channel+shown(t, format, m).Text, events[m.Taken:]
		}
		if messages > 8 || !strings.Contains(channel, "again") {
			t.Errorf("%d messages show %s", messages, channel)
		}
		for i := range 60 {
			var found bool
			if _, channel, found = strings.Cut(channel, fmt.Sprintf("post %d.", i)); !found {
				t.Fatalf("post %d is missing or out of order", i)
			}
		}
	})
}

func TestNotices(t *testing.T) {
	forEachChat(t, func(t *testing.T, format render.Format, r *render.Renderer) {
		if text := flat(shown(t, format, r.Test("*news*")).Text); text != "✅ hookd is connected · *news* This is a test. Matching events will be posted here." {
			t.Errorf("a test shows %q", text)
		}
		seen := shown(t, format, render.Alert(format, "news", "failing", "https://discord.com/api/webhooks/1/secret said: <!here> @everyone"))
		if text := flat(seen.Text); text != "🔴 Deliveries are failing · news https://discord.com/api/webhooks/1/*** said: <!here> @everyone" || seen.Pings != nil {
			t.Errorf("an alert shows %q and pings %v", text, seen.Pings)
		}
		long := strings.Repeat("*", 100_000)
		shown(t, format, render.Alert(format, long, long, long))
	})
}

func BenchmarkRender(b *testing.B) {
	events := encode(replyWithPictures())
	for format, body := range map[render.Format]string{render.Discord: "", render.Slack: "", render.Custom: recipes(b)["Telegram"]} {
		r := newRenderer(b, format, body)
		b.Run(string(format), func(b *testing.B) {
			for b.Loop() {
				r.Render(events)
			}
		})
	}
}
