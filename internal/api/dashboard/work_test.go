//go:build browser

package dashboard_test

import (
	"net/http"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
)

// These tests are of the ways to lose work: a slip of the hand, a bad connection, and another editor.

const asksBeforeUnloading = `!dispatchEvent(new Event("beforeunload", {cancelable: true}))`

func TestAFormAndASecretSurviveSlips(t *testing.T) {
	w := newWorld(t)
	w.signIn(adminToken)
	w.click("New subscription")
	w.fill("Accounts", "alice.test")
	w.fill("Endpoint URL", w.receiver.URL)
	w.press(kb.Escape + kb.Escape)
	w.wait(asksBeforeUnloading)
	w.click("A hashtag")
	w.click("An account")
	w.click("Cancel")
	w.click("Keep editing")
	w.back()
	w.click("Create the first one")
	w.see("This is as you left it")
	w.seeValue("filters[0].dids", "alice.test")

	w.click("Create")
	w.see("whsec_")
	w.wait("!" + asksBeforeUnloading)
	w.press(kb.Escape)
	w.back()
	w.click("alice.test")
	w.do(chromedp.Reload())
	w.takeSecret()
	w.click("Send test")
	w.see("accepted the test")

	w.back()
	w.wait(`!document.querySelector("dialog")`)
	w.click("New subscription")
	w.seeValue("filters[0].dids", "")
	w.fill("Accounts", "unwanted.test")
	w.tolerate("400")
	w.click("Cancel")
	w.click("Discard")
	w.click("New subscription")
	w.seeValue("filters[0].dids", "")
}

func TestADoubleClickIsOneClick(t *testing.T) {
	w := newWorld(t)
	w.subscribe("bot")
	w.signIn(adminToken)
	w.click("bot")
	w.click("Pause")
	w.see("Delivery is paused")
	w.clickAgain()

	w.click("Rotate secret")
	w.click("Rotate")
	w.see("whsec_")
	w.clickAgain()
	w.takeSecret()
	w.click("Send test")
	w.see("accepted the test")
	if state := w.subscription("bot").State; state != wire.Paused {
		t.Errorf("the subscription is %s", state)
	}
}

func TestACallThatWasSentCannotBeCancelled(t *testing.T) {
	w := newWorld(t)
	w.subscribe("bot")
	p := w.signInThroughProxy()
	const cancelIsOff = `[...` + front + `.querySelectorAll("button:disabled")].some((e) => e.innerText === "Cancel")`
	w.click("bot")
	w.click("Edit")
	w.fill("Name", "renamed")
	release := p.hold("PATCH")
	w.click("Save")
	w.wait(cancelIsOff)
	release()
	w.awaitToast("Saved")

	w.click("Rotate secret")
	release = p.hold("POST")
	w.click("Rotate")
	w.wait(cancelIsOff)
	w.press(kb.Escape + kb.Escape)
	w.wait(`document.querySelector("dialog[open]")`)
	w.back() // That does close it, and the secret is kept for the reader's return.
	w.wait(`!document.querySelector("dialog")`)
	release()
	w.visit("#/subscriptions/renamed")
	w.takeSecret()
}

func TestRetryingAfterALostAnswerDoesNothingTwice(t *testing.T) {
	w := newWorld(t)
	w.tolerate("504")
	w.tolerate("404")
	p := w.signInThroughProxy()
	w.click("New subscription")
	w.fill("Accounts", "alice.test")
	w.fill("Endpoint URL", w.receiver.URL)
	p.loseAnswer("POST /v1/subscriptions")
	w.click("Create")
	w.see("safe to try again")
	w.inspect("lost-answer")
	w.fill("Name", "bot")
	w.click("Create")
	first := w.takeSecret()
	if all := w.subscriptions(); len(all) != 1 || all[0].Name != "bot" {
		t.Fatalf("the subscriptions are %+v", all)
	}

	w.click("Rotate secret")
	p.loseAnswer("POST /v1/subscriptions")
	w.click("Rotate")
	w.see("safe to try again")
	w.click("Cancel")
	w.click("Rotate secret")
	w.click("Rotate")
	for _, secret := range []string{w.takeSecret(), first} { // A second rotation would have ended the first secret.
		must(t, w.receiver.SetSecret(secret))
		if attempt := call[wire.Attempt](w, adminToken, http.MethodPost, "subscriptions/bot/test", &wire.Ref{}); !attempt.OK {
			t.Errorf("a secret does not sign: %+v", attempt)
		}
	}

	w.click("Delete")
	p.loseAnswer("DELETE")
	w.click("Delete")
	w.see("safe to try again")
	w.click("Delete")
	w.see("No subscriptions yet")
}

func TestAStaleEditorOverwritesNothingUntold(t *testing.T) {
	w := newWorld(t)
	w.tolerate("412")
	id := w.subscribe("bot").ID
	theirs, mine := w.receiver.URL+"?by=them", w.receiver.URL+"?by=me"
	w.signIn(adminToken)
	w.click("bot")
	w.click("Edit")
	w.fill("Name", "renamed")
	w.change(id, wire.SubscriptionRequest{Include: []string{"links"}})
	w.click("Save")
	w.see("renamed", "Context\nlinks")

	w.click("Edit")
	w.fill("Endpoint URL", mine)
	w.change(id, wire.SubscriptionRequest{URL: &theirs})
	w.click("Save")
	w.see("Not saved, because “URL” changed")
	w.inspect("conflict")
	if url := w.subscription(id).URL; url != theirs {
		t.Errorf("the URL is %s", url)
	}
	w.click("Save")
	w.see("Rotate secret")
	if url := w.subscription(id).URL; url != mine {
		t.Errorf("the URL is %s", url)
	}
}

func TestAnAccountShownByItsHandleStaysThatAccount(t *testing.T) {
	w := newWorld(t)
	w.subscribe("bot")
	w.signIn(adminToken)
	w.click("bot")
	w.see("alice.test")
	w.click("Edit")
	w.seeValue("filters[0].dids", "alice.test")
	w.alice.SetHandle("moved.test")
	w.network.NewAccount("alice.test")
	w.fill("Collections", simnet.Likes)
	w.click("Save")
	w.see("Rotate secret")
	if f := w.subscription("bot").Filters[0]; len(f.DIDs) != 1 || f.DIDs[0] != w.alice.DID || len(f.Collections) != 1 {
		t.Errorf("the filter is %+v", f)
	}
}

func TestAHandleThatChangedHandsIsToldAtItsField(t *testing.T) {
	w := newWorld(t)
	w.tolerate("409")
	w.subscribe("bot", match.Filter{DIDs: []string{"alice.test"}})
	w.alice.SetHandle("moved.test")
	newHolder := w.network.NewAccount("alice.test")
	newHolder.EmitIdentity()
	w.await(w.subscribe("probe", match.Filter{Kinds: []string{"commit"}}).ID, func(s wire.Stats) bool {
		newHolder.Write(simnet.Post("This follows both changes of handle."))
		return s.Delivered > 0
	})
	w.signIn(adminToken)
	w.visit("#/subscriptions/bot/edit")
	w.fill("Accounts", "@alice.test")
	w.click("Save")
	w.seeNote("filters[0].dids", newHolder.DID+"; write the DID of the one that you mean.")
}
