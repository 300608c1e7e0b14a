//go:build browser

package dashboard_test

import (
	"fmt"
	"net/http"
	"path"
	"testing"

	"github.com/hookd/hookd/internal/render"
	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
)

func TestOutputSettingsAreKeptAndEdited(t *testing.T) {
	w := newWorld(t)
	id := w.subscribe("bot", match.Filter{DIDs: []string{w.alice.DID}}).ID
	alertURL := w.receiver.URL + "?key=hunter2hunter2"
	call[wire.Subscription](w, adminToken, http.MethodPatch, "subscriptions/"+id, &wire.SubscriptionRequest{
		Include: []string{"refs", "author"}, Body: new("[event.id]\n"), AlertURL: &alertURL,
		Delivery: &wire.DeliveryRequest{Concurrency: new(8), TimeoutMs: new(60_000), MaxRequestsPerSecond: new(0.25), SuccessStatuses: []int{302, 404}},
	})
	save := func(want string) {
		t.Helper()
		w.click("Save")
		w.see("Rotate secret")
		s := w.subscription(id)
		if got := fmt.Sprintf("%v %s %q %v %s", s.Include, s.Format, s.Body, s.Delivery, s.AlertURL); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	w.signIn(adminToken)
	w.click("bot")
	w.see("Custom", "[event.id]", "refs, author", "0.25", "2xx, 302, 404", "?key=***")
	w.wait(`!document.documentElement.outerHTML.includes("hunter2")`)
	w.inspect("output")

	w.click("Edit")
	w.click("Delivery")
	w.fill("Requests at a time", "3")
	w.inspect("edit-output")
	save(`[refs author] custom "[event.id]\n" {3 60000 0.25 [302 404]} ` + alertURL)

	w.see("Requests at a time\n3")
	w.click("Edit")
	w.click("What it answers")
	w.click("My own URL")
	w.click("Delivery")
	w.fill("Success statuses", "3xx")
	w.click("Save")
	w.seeNote("delivery.successStatuses", "Write numbers")
	w.fill("Success statuses", " ")
	w.fill("Alert URL", " ")
	save(`[author] events "" {3 60000 0.25 []} `)
}

func TestChatSubscriptionShowsNoSecret(t *testing.T) {
	w := newWorld(t)
	chat, err := simnet.NewDiscord()
	must(t, err)
	t.Cleanup(chat.Close)
	masked := fmt.Sprintf(`!document.documentElement.outerHTML.includes(%s)`, quote(path.Base(chat.URL)))
	w.signIn(adminToken)
	w.click("New subscription")
	w.fill("Accounts", "alice.test")
	w.click("Discord")
	w.fill("Discord webhook URL", chat.URL)
	w.click("Create")
	w.see("Discord messages", render.MaskURL(chat.URL))
	w.wait(masked + ` && !document.querySelector(".secret")`)
	w.click("Send test")
	w.see("accepted the test")
	w.click("Done")
	w.click("← Overview")
	w.see("Last success", render.MaskURL(chat.URL))
	w.wait(masked)
}

func TestURLsAreMaskedAsTheServerDoes(t *testing.T) {
	w := newWorld(t)
	w.signIn(adminToken)
	eval[bool](w.tab, `!!import("/assets/mask.js").then((module) => (window.maskURL = module.maskURL))`)
	w.wait(`!!window.maskURL`)
	for _, url := range []string{
		"https://bot.example/hook", "https://bot.example/incoming-webhook-handler/", "https://[::1]:8443/a/0123456789abcdef#part",
		"https://discord.com/api/webhooks/123/a-token?thread_id=5&wait=true", "https://hooks.slack.com/services/T0/B0/token",
		"https://hooks.slack.com/triggers/a/b", "https://api.telegram.org/bot123456:ABC-DEF1234ghIkl/sendMessage", "https://NTFY.sh/topic",
		"https://ana:pass:word@bot.example/", "https://token@bot.example", "https://token:@bot.example", "https://ana:pa/ss@bot.example/",
		"https://bot.example/?sig=a=b&empty=&bare&MDEyMzQ1Njc4OWFiY2RlZg==", "https://bot.example/ééééééééé",
	} {
		if got, want := eval[string](w.tab, "maskURL("+quote(url)+")"), render.MaskURL(url); got != want {
			t.Errorf("%s is shown as %s, want %s", url, got, want)
		}
	}
}
