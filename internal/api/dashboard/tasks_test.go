//go:build browser

package dashboard_test

import (
	"fmt"
	"net/http"
	"reflect"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
)

func TestLifeOfASubscription(t *testing.T) {
	w := newWorld(t)
	w.signIn(adminToken)
	w.see("No subscriptions yet", "Connected", "Nothing rejected")
	w.inspect("empty")

	w.click("New subscription")
	w.fill("Endpoint URL", " "+w.receiver.URL+" ")
	w.fill("Name", "bot")
	w.fill("Accounts", "@Alice.test")
	w.click("Likes")
	w.click("Create")
	w.see("cannot be shown again")
	w.inspect("secret")
	first := w.takeSecret()
	w.see("Active", "No requests yet", "alice.test", simnet.Posts, simnet.Likes)

	w.click("Send test")
	w.see("accepted the test")
	w.click("Done")

	w.click("Pause")
	w.see("Delivery is paused")
	w.alice.Write(simnet.Post("while paused"))
	w.await("bot", func(s wire.Stats) bool { return s.Queued == 1 })
	w.click("Events")
	w.see("while paused", "Oldest has waited")
	w.inspect("paused")
	w.awaitEvents(0)
	w.click("Resume")
	w.awaitEvents(1)
	w.await("bot", func(s wire.Stats) bool { return s.Queued == 0 })

	w.click("Replay")
	w.see("Since")
	w.inspect("replay")
	w.click("Replay")
	w.awaitToast("1 event queued again")
	w.awaitEvents(2)

	w.click("Rotate secret")
	w.click("Rotate")
	if w.takeSecret() == first {
		t.Error("rotation showed the old secret")
	}
	w.click("Send test")
	w.see("accepted the test")
	w.click("Done")

	w.click("Delete")
	w.see("cannot be undone")
	w.click("Delete")
	w.see("No subscriptions yet")
}

func TestEditChangesOnlyWhatWasEdited(t *testing.T) {
	w := newWorld(t)
	filter := match.Filter{
		DIDs: []string{w.alice.DID}, Keywords: []string{"hello, world"}, Operations: []string{"create"}, Where: "!has(record.reply)",
		KeywordFields: []string{"text", "alt"}, Domains: []string{"example.com"}, Langs: []string{"en"}, Embeds: []string{"link"},
	}
	id := w.subscribe("bot", filter).ID
	before := call[wire.Subscription](w, adminToken, http.MethodPatch, "subscriptions/"+id,
		&wire.SubscriptionRequest{Headers: map[string]*string{"X-Kept": new("kept"), "X-Dropped": new("dropped")}})
	w.signIn(adminToken)
	w.click("bot")
	w.click("Edit")
	w.fill("Name", "renamed")
	w.click("Add a filter")
	w.fill("Subjects", "alice.test")
	w.click("Batching and headers")
	w.fill("Most events", "7")
	w.fill("Headers", "no colon")
	w.click("Save")
	w.seeNote("headers", "Write each as Name: value")
	w.fill("Headers", "x-kept: ***\nX-New: a: b")
	w.inspect("edit")
	w.click("Save")
	w.see("renamed", "7 events")

	after := w.subscription(id)
	if want := []match.Filter{before.Filters[0], {Subjects: []string{w.alice.DID}}}; !reflect.DeepEqual(after.Filters, want) {
		t.Errorf("the filters are %+v, want %+v", after.Filters, want)
	}
	w.click("Send test")
	w.see("accepted the test")
	if h := w.receiver.Webhooks()[0].Header; h.Get("X-Kept") != "kept" || h.Get("X-New") != "a: b" || h.Get("X-Dropped") != "" {
		t.Errorf("the receiver got the headers %v", h)
	}
}

func TestKeyboardAlone(t *testing.T) {
	w := newWorld(t)
	w.alice.Fill(3, func(int) simnet.Op { return simnet.Post("history") })
	w.open(w.hookd.URL())
	w.see("Sign in to hookd")
	w.tabTo("API key")
	w.press(adminToken + kb.Enter)
	w.tabTo("New subscription")
	w.press(kb.Enter)
	w.tabTo("An account")
	w.press(kb.ArrowRight)
	w.see("List or starter pack")
	w.press(kb.ArrowLeft + kb.Tab + "alice.test")
	w.tabTo("Endpoint URL")
	w.press(w.receiver.URL + kb.Tab + "typed")
	w.tabTo("History")
	w.press(kb.Enter + kb.Tab + kb.ArrowDown)
	w.tabTo("Create")
	w.press(kb.Enter)
	w.tabTo("I have saved it")
	w.takeSecret()
	w.await("typed", func(s wire.Stats) bool { return s.Backfill != nil && s.Backfill.State == "done" })
	w.see("1 of 1 account · 3 records")

	w.tabTo("Pause")
	w.press(kb.Enter)
	w.see("Delivery is paused")
	w.wait(focused + ` === "Resume"`)
	w.alice.Write(simnet.Post("seen by polling"))
	w.wait(`document.querySelector(".tiles").innerText.includes("Oldest")`)
	w.press(" ") // The control must have kept the focus through a refresh.
	w.wait(focused + ` === "Pause"`)

	w.tabTo("Replay")
	w.press(kb.Enter)
	w.see("Since")
	w.press(kb.Escape)
	w.wait(focused + ` === "Replay"`)

	w.tabTo("Events")
	w.press(kb.Enter)
	w.tabTo("seen by polling")
	w.press(kb.Enter)
	w.see(`"proof": "complete"`)
	w.inspect("backfill")
}

func TestEveryKindOfEventIsListed(t *testing.T) {
	w := newWorld(t)
	alice := []string{w.alice.DID}
	w.subscribe("bot", match.Filter{DIDs: alice}, match.Filter{DIDs: alice, Labels: []string{"*"}})
	awaitReader(t, w.labeler.Stream)
	w.labeler.Label(simnet.Label{URI: w.alice.DID, Val: markup}, simnet.Label{URI: w.alice.DID, Val: "spam", Neg: true})
	w.alice.Write(simnet.Post("first"))
	w.alice.Withhold(simnet.Post("withheld"))
	w.alice.Write(simnet.Post("after the gap"))
	w.signIn(adminToken)
	w.click("bot")
	w.click("Events")
	w.see("withheld", "Events may be missing")

	w.alice.SetHandle("renamed.test")
	w.alice.Reset()
	w.alice.Deactivate()
	w.see(markup, "label spam removed", "renamed.test", "repository reset", "deactivated")
	w.inspect("kinds")
}

func TestAGuestConfirmsAnEndpointThatLaterGoes(t *testing.T) {
	w := newWorld(t)
	answer := func(status int) {
		w.receiver.Answer(func(*simnet.Webhook) simnet.Answer { return simnet.Answer{Status: status} })
	}
	answer(http.StatusNotFound)
	w.signIn(w.guestKey().Key)
	w.click("Create the first one")
	w.fill("Endpoint URL", w.receiver.URL)
	w.fill("Accounts", "alice.test")
	w.click("Create")
	w.takeSecret()
	w.see("Unconfirmed", "The endpoint has not confirmed")
	w.inspect("unconfirmed")
	w.click("Resume")
	w.awaitToast("still unconfirmed")

	w.receiver.Answer(nil)
	w.click("Resume")
	w.see("Active")
	answer(http.StatusGone)
	w.alice.Write(simnet.Post("too late"))
	w.see("Delivery is disabled", "410")
	w.inspect("disabled")
}

func TestPaging(t *testing.T) {
	w := newWorld(t)
	for i := range 20 {
		w.subscribe(fmt.Sprintf("idle-%02d", i), match.Filter{Collections: []string{simnet.Likes}})
	}
	w.subscribe("busy")
	for i := range 25 {
		w.alice.Write(simnet.Post(fmt.Sprintf("post-%02d", i)))
	}
	w.awaitEvents(25)

	w.signIn(adminToken)
	w.see("idle-19")
	w.click("Next")
	w.click("busy")
	w.click("Events")
	w.see("post-24", "post-05")
	w.click("Older")
	w.see("post-04", "post-00", "Page 2")
	w.wait(`document.querySelectorAll(".rows details").length === 5 && document.activeElement.matches(".activity")`)
	w.click("Newer")
	w.click("post-05")

	// The open row is the last of its page, so one more event would push it off.
	w.alice.Write(simnet.Post("post-25"))
	w.await("busy", func(s wire.Stats) bool { return s.Delivered == 26 })
	w.refresh()
	w.wait(`document.querySelector(".tiles b").innerText === "26"`)
	w.see(`"text": "post-05"`)
	w.click("post-05")
	w.refresh()
	w.see("post-25")
}
