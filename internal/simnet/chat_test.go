package simnet_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hookd/hookd/internal/simnet"
)

func TestChatsRefuseWhatTheServicesDo(t *testing.T) {
	many := func(count int, item string) string { return strings.Repeat(item+",", count-1) + item }
	for _, body := range []string{
		`{}`, `{"text": "x"}`, `{"content": "` + strings.Repeat("x", 2001) + `"}`, `{"embeds": [{}]}`,
		`{"embeds": [` + many(11, `{"title": "x"}`) + `]}`,
		`{"embeds": [{"description": "` + strings.Repeat("x", 4097) + `"}]}`,
		`{"embeds": [` + many(2, `{"description": "`+strings.Repeat("x", 3001)+`"}`) + `]}`,
		`{"embeds": [{"image": {"url": "javascript:x"}}]}`, `{"embeds": [{"title": "x", "timestamp": "now"}]}`,
	} {
		if _, err := simnet.ReadDiscord([]byte(body)); err == nil {
			t.Errorf("Discord took %.100s", body)
		}
	}
	for _, body := range []string{
		`{}`, `{"content": "x"}`, `{"blocks": [` + many(51, `{"type": "divider"}`) + `]}`,
		`{"blocks": [{"type": "image", "image_url": "https://a.example/b"}]}`,
		`{"blocks": [{"type": "context", "elements": [{"type": "plain_text", "text": "` + strings.Repeat("x", 3001) + `"}]}]}`,
		`{"blocks": [{"type": "rich_text", "elements": [{"type": "text", "text": "x"}]}]}`,
		`{"blocks": [{"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": [{"type": "text", "text": ""}]}]}]}`,
	} {
		if _, err := simnet.ReadSlack([]byte(body)); err == nil {
			t.Errorf("Slack took %.100s", body)
		}
	}
}

func TestChatsSeeMentionsMarkupAndLinks(t *testing.T) {
	describe := func(m *simnet.ChatMessage, err error) string {
		if err != nil {
			t.Fatal(err)
		}
		return fmt.Sprint(m.Pings, m.Markup, m.Links)
	}
	if got := describe(simnet.ReadDiscord([]byte(`{"content": "# a \\* ||b <@&1> @here [c](https://d.example) https://e.example/_f\n1. g"}`))); got !=
		"[<@&1> @here] [heading spoiler list] [{c https://d.example} { https://e.example/_f}]" {
		t.Errorf("Discord sees %s", got)
	}
	if got := describe(simnet.ReadSlack([]byte(`{"text": "*a <!here> <@U1> &lt;!here&gt; <https://b.example|c>"}`))); got != "[<!here> <@U1>] [mrkdwn] [{c https://b.example}]" {
		t.Errorf("Slack sees %s", got)
	}
}
