//go:build browser

package dashboard_test

import (
	"net/http"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
)

func (w *world) guestKey() wire.Key {
	w.t.Helper()
	return call[wire.Key](w, w.alice.Token(w.hookd.ServiceDID(), "dev.hookd.createKey"), http.MethodPost, "keys", &wire.KeyRequest{})
}

func TestSigningInAndOut(t *testing.T) {
	w := newWorld(t)
	w.tolerate("401")
	w.subscribe("the admin's")
	w.open(w.hookd.URL() + "/#token=stale")
	w.see("Sign in to hookd", "not the admin token")
	w.inspect("sign-in")
	w.fill("API key", "hk_“pasted”")
	w.click("Sign in")
	w.see("holds characters")

	key := w.guestKey()
	w.fill("API key", " Bearer "+key.Key+" ")
	w.click("Sign in")
	w.see("No subscriptions yet")
	call[struct{}](w, adminToken, http.MethodPost, "../xrpc/dev.hookd.deleteKey", &wire.Ref{ID: key.ID})
	w.see("Sign in to hookd", "revoked")

	w.signIn(adminToken)
	if address := eval[string](w.tab, "location.href"); address != w.hookd.URL()+"/" {
		t.Errorf("the address bar shows %s", address)
	}
	w.do(chromedp.Reload())
	w.see("the admin's")
	w.click("Sign out")
	w.see("Sign in to hookd")
	w.wait("sessionStorage.length + localStorage.length === 0")
}

func TestTroubleIsExplained(t *testing.T) {
	w := newWorld(t)
	w.subscribe("bot")
	w.receiver.Answer(func(*simnet.Webhook) simnet.Answer {
		return simnet.Answer{Status: http.StatusServiceUnavailable, Header: http.Header{"Retry-After": {"600"}}}
	})
	w.alice.Forge(simnet.WrongKey, simnet.Post("forged"))
	w.alice.Write(simnet.Post("genuine"))
	w.await("bot", func(s wire.Stats) bool { return s.LastError != "" })
	w.network.Relay.Refuse(http.StatusBadGateway)
	w.signIn(adminToken)
	w.see("The firehose is not connected", "Disconnected", "bad_signature", "Failing")

	w.wait(`document.querySelectorAll(".trace").length === 4`)
	w.do(chromedp.Focus(chromedp.CSS(".plot")))
	w.press(kb.Home)
	w.wait(`document.activeElement.ariaValueNow === "0" && document.querySelector(".marker")`)
	w.inspect("trouble-overview")

	w.click("bot")
	w.see("The endpoint is failing", "503", "The next attempt is in")
	w.inspect("trouble")
	w.receiver.Answer(nil)
	w.click("Retry now")
	w.awaitEvents(1)

	w.tolerate("404")
	w.open(w.hookd.URL() + "/#/subscriptions/sub_missing")
	w.see("No such subscription")
	w.click("Overview")
	w.see("Upstreams")
	w.tolerate("net::ERR_")
	w.stop()
	w.see("hookd is not answering", "bot")
	w.inspect("offline")
}

// The policy is the second defence, should a change to the page ever treat text as markup.
func TestTheBrowserEnforcesThePolicy(t *testing.T) {
	w := newWorld(t)
	w.signIn(adminToken)
	w.tolerateViolations()
	eval[chromedp.Void](w.tab, `window.violated = new Set();
		addEventListener("securitypolicyviolation", (event) => event.disposition === "enforce" && violated.add(event.effectiveDirective))`)
	for directive, attempt := range map[string]string{
		"require-trusted-types-for": `document.body.innerHTML = "<b>markup</b>"`,
		"trusted-types":             `trustedTypes.createPolicy("default", {})`,
		"style-src-attr":            `document.body.setAttribute("style", "display: none")`,
		"img-src":                   `new Image().src = ` + quote(w.receiver.URL),
		"connect-src":               `await fetch(` + quote(w.receiver.URL) + `)`,
	} {
		eval[chromedp.Void](w.tab, `(async () => { `+attempt+` })().catch(() => {})`)
		w.wait(`violated.has(` + quote(directive) + `)`)
	}
	w.see("Upstreams")
}

// callsInAMinute runs the page's clock ahead, stopping it whenever a request is under way.
func (w *world) callsInAMinute() int {
	w.t.Helper()
	eval[chromedp.Void](w.tab, "performance.clearResourceTimings()")
	expiries := chromedp.Events(w.ctx, emulation.VirtualTimeBudgetExpired)
	_, err := chromedp.Call(w.ctx, emulation.SetVirtualTimePolicy, emulation.SetVirtualTimePolicyParams{
		Policy: emulation.VirtualTimePolicyPauseIfNetworkFetchesPending, Budget: new(60_000.0),
	})
	must(w.t, err)
	for _, err := range expiries {
		must(w.t, err)
		break
	}
	return eval[int](w.tab, `performance.getEntriesByType("resource").length`)
}

func (w *world) setHidden(hidden string) {
	w.t.Helper()
	eval[bool](w.tab, `Object.defineProperty(document, "hidden", {value: `+hidden+`, configurable: true});
		document.dispatchEvent(new Event("visibilitychange"))`)
}

func TestPollingFitsAGuestsQuota(t *testing.T) {
	w := newWorld(t)
	w.signIn(adminToken) // The server's clock does not run ahead, so it would throttle a guest.
	if calls := w.callsInAMinute(); calls < 2 || calls > 30 {
		t.Errorf("%d calls in a minute, want some, and at most half of a guest's 60", calls)
	}
	w.setHidden("true")
	w.callsInAMinute() // This lets a refresh that had begun finish.
	if calls := w.callsInAMinute(); calls != 0 {
		t.Errorf("%d calls from a hidden tab", calls)
	}
	w.setHidden("false")
	if w.callsInAMinute() == 0 {
		t.Error("polling did not start again")
	}
}
