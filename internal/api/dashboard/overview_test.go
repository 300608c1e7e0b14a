//go:build browser

package dashboard_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/hookd/hookd/internal/natstest"
	"github.com/hookd/hookd/internal/server"
	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
)

func (b *tab) seeFirstRows(names string, count int) {
	b.t.Helper()
	const rows = `[...document.querySelectorAll(".subscriptions a")]`
	b.wait(fmt.Sprintf(`%s.map((a) => a.innerText).join(" ").startsWith(%s) && %[1]s.length === %[3]d`, rows, quote(names), count))
}

func TestOneOfThirtyIsFound(t *testing.T) {
	w := newWorld(t)
	for i := range 29 {
		w.subscribe(fmt.Sprintf("idle-%02d", i), match.Filter{Collections: []string{simnet.Likes}})
	}
	w.refuse()
	id := w.subscribe("broken").ID
	w.change(id, wire.SubscriptionRequest{URL: new(w.receiver.URL + "?own-breaker")})
	w.alice.Write(simnet.Post("refused"))
	w.await(id, func(s wire.Stats) bool { return s.LastError != "" })
	w.signIn(adminToken)
	w.see("30 in all", "Page 1 of 2", "1 subscription is failing", "Owner")
	w.inspect("thirty")

	w.click("Show it")
	w.seeFirstRows("broken", 1)
	w.seeValue("state", "failing")
	w.act(id, "pause")
	w.refresh()
	w.see("Paused, failing")
	w.back()
	w.seeValue("state", "")
	w.choose("sort", "name")
	w.seeFirstRows("broken idle-00", 20)
	w.do(chromedp.Focus(chromedp.CSS("[name=q]")))
	w.press("LE-1")
	w.seeFirstRows("idle-10", 10)
	w.see("10 of 30")
	w.click("idle-12")
	w.click("Overview")
	w.seeValue("q", "LE-1")
	w.visit("#/?q=nothing")
	w.click("Show all")

	w.resize(phone)
	w.seeFirstRows("idle-00", 20)
	w.click("Next")
	w.seeFirstRows("idle-20", 10)
	w.wait(`(({top, bottom}) => top >= 0 && bottom < innerHeight)(document.querySelector(".subscriptions a").getBoundingClientRect())`)
	w.do(chromedp.Reload())
	w.seeFirstRows("idle-20", 10)
	w.click("Previous")
	w.seeFirstRows("idle-00", 20)
}

func TestAnAddressOpensWhatItNames(t *testing.T) {
	w := newWorld(t)
	w.subscribe("bot")
	names := map[string]string{"bot.prod": "bot.prod", "my%20bot%2F2%3F/events": "my bot/2?", "caf%C3%A9": "café", "100%": "100%"}
	for _, name := range names {
		w.subscribe(name)
	}
	w.signIn(adminToken)
	for address, name := range names {
		w.visit("#/subscriptions/" + address)
		w.wait(`document.querySelector(".named h1")?.innerText === ` + quote(name))
	}
	w.visit("#/nowhere")
	w.see("No such page")
}

func TestAGuestSeesOnlyItsOwnCounts(t *testing.T) {
	w := newWorld(t)
	id := w.subscribe("the admin's").ID
	w.act(id, "pause")
	w.alice.Write(simnet.Post("queued for the admin"))
	w.await(id, func(s wire.Stats) bool { return s.Queued == 1 })
	key := w.guestKey().Key
	w.signIn(key)
	w.see("Your queues", "Events queued\n0")
	for _, others := range []string{"Disk", "Rejections", "delivered"} {
		w.seeNo(others)
	}
	w.inspect("guest")

	call[wire.Subscription](w, key, http.MethodPost, "subscriptions", &wire.SubscriptionRequest{URL: &w.receiver.URL, Filters: w.subscription(id).Filters})
	w.signIn(adminToken)
	w.wait(`[...document.querySelectorAll("td.owner")].map((e) => e.innerText).join() === "admin,alice.test"`)
}

func TestAClustersNodesAreShown(t *testing.T) {
	nats := natstest.ForTest(t, 1, "")
	w := newWorld(t, func(c *server.Config) { c.NATS, c.NATSReplicas, c.NATSPrefix = nats.URL(), 1, "hookd" })
	w.tolerate("503") // A node that is starved of CPU loses its lease, and joins again.
	w.subscribe("bot")
	w.config.Data = t.TempDir()
	w.start(t) // The page is that of this second node, which does not read the relay.
	w.signIn(adminToken)
	w.see("2 nodes", "Reading", "delivers 1 subscription", "delivers 0 subscriptions")
	w.inspect("cluster")

	w.click("New subscription")
	w.fill("Accounts", "alice.test")
	w.postUntil("heard by the other node", "heard by the other node")
	w.click("Cancel")
	w.click("Discard")
	w.see("2 nodes")
	w.do(chromedp.Navigate("about:blank")) // This node stops before the browser does.
}
