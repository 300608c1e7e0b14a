package render_test

import (
	"strings"
	"testing"

	"github.com/hookd/hookd/internal/render"
)

func TestMasking(t *testing.T) {
	// Each secret stands between braces.
	for _, marked := range []string{
		"https://bot.example/hooks/bluesky-notifications",
		"http://[::1]:8080/xrpc/com.atproto.identity.resolveHandle",
		"https://user:{p@ssword}@bot.example:8443/@ana",
		"https://user:{pass/word#1}@bot.example/hook",
		"https://{tokenvalue}@bot.example/hook?key={secret%20one}&wait=true&{bareToken}",
		"https://discord.com/api/v10/webhooks/123456789012345678/{simple}/slack?thread_id=1",
		"https://hooks.slack.com/services/T012/B034/{abcdefgh}",
		"https://hooks.slack.com/{triggers}/{T012345}/{abcdefgh}",
		"https://api.telegram.org/{bot123456:ABC-DEF1234ghIkl}/sendMessage",
		"https://corp.webhook.office.com/webhookb2/{0a1b2c3d-1111-2222-3333-444455556666@0a1b}/IncomingWebhook/{0123456789abcdef0123456789abcdef}",
		"https://x.logic.azure.com:443/workflows/{0123456789abcdef0123456789abcdef}/triggers/manual/paths/invoke?api-version=2016-06-01&sig={Zm9v_YmFy}",
		"https://ntfy.sh/{my-topic}",
		"https://chat.example/hooks/{qwertyuiopasdfghjklzxcvbnm}",
		"https://script.google.com/macros/s/{AKfycbxAbCdEfGhIjKlMnOp}/exec",
	} {
		var url, want string
		var secrets []string
		for i, part := range strings.FieldsFunc(marked, func(r rune) bool { return r == '{' || r == '}' }) {
			if url += part; i%2 == 1 {
				secrets, part = append(secrets, part), "***"
			}
			want += part
		}
		if got := render.MaskURL(url); got != want || render.MaskURL(got) != got {
			t.Errorf("%s became %s", url, got)
		}
		if got := render.MaskText(`Post "` + url + `": refused (` + url + `).`); got != `Post "`+want+`": refused (`+want+`).` {
			t.Errorf("in a text, %s became %s", url, got)
		}
		if got := render.MaskText("no "+strings.Join(secrets, " no "), url); got != "no "+strings.TrimSuffix(strings.Repeat("*** no ", len(secrets)), " no ") {
			t.Errorf("the secrets of %s became %s", url, got)
		}
	}
}

func FuzzMask(f *testing.F) {
	f.Add("https://u:p@a.example/b?c=d#e", "text")
	f.Fuzz(func(t *testing.T, url, text string) {
		const token = "7oken7oken"
		render.MaskText(text, url)
		if got := render.MaskText(text + " https://discord.com/api/webhooks/1/" + token); strings.HasSuffix(got, token) {
			t.Errorf("got %s", got)
		}
	})
}
