//go:build browser

package dashboard_test

import (
	"net/http"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/chromedp/chromedp"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
)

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

func TestAFailedAttemptShowsWhatWasSent(t *testing.T) {
	w := newWorld(t)
	id := w.subscribe("bot").ID
	w.refuse()
	w.alice.Write(simnet.Post("the unlucky post"))
	w.await(id, func(s wire.Stats) bool { return s.LastError != "" })
	w.signIn(adminToken)
	w.click("bot")
	w.click("1 event")
	w.see("it broke", "What was sent")
	w.seeNo("Requests go through")
	w.seeRow("Queued", "the unlucky post · alice.test")
	w.click("the unlucky post")
	w.see(`"text": "the unlucky post"`)
	w.seeNo(`"status"`)
	w.inspect("what-was-sent")
}

func TestAFrozenServerIsToldSoon(t *testing.T) {
	w := newWorld(t)
	p := w.signInThroughProxy()
	release := p.hold("GET /v1/")
	w.see("This page is as it was at", "not answering yet") // The calls have not timed out, which has other words.
	w.inspect("frozen")
	release()
	w.seeNo("This page is as it was at")
}

func TestLagGrowsThroughAnOutage(t *testing.T) {
	w := newWorld(t)
	w.network.Relay.Refuse(http.StatusBadGateway)
	w.signIn(adminToken)
	w.wait(`/^[\d.]+\ss$/.test(document.querySelector(".reading[data-series=lagMs] b").innerText)`)
}

func TestASlowRateIsNotShownAsNone(t *testing.T) {
	w := newWorld(t)
	w.subscribe("bot")
	w.alice.Write(simnet.Post("just one"))
	w.awaitEvents(1)
	quiet := eventually(func() bool {
		status := call[wire.Status, wire.Ref](w, adminToken, http.MethodGet, "status", nil)
		return len(status.History) > 1 && status.Rates.DeliveredPerSec == 0
	})
	if !quiet {
		t.Fatal("no sample is quiet")
	}
	w.signIn(adminToken)
	w.wait(`/^[1-9][\d.]*\/min$/.test(document.querySelector(".reading[data-series=deliveredPerSec] b").innerText)`)
}

func TestASnapshotShowsItsFailures(t *testing.T) {
	w := newWorld(t)
	w.alice.Write(simnet.Post("kept"))
	call[wire.Subscription](w, adminToken, http.MethodPost, "subscriptions", &wire.SubscriptionRequest{
		Name: new("snapshot"), URL: &w.receiver.URL, Secret: &w.receiver.Secret, Backfill: &wire.BackfillRequest{Snapshot: new(true)},
		Filters: []match.Filter{{DIDs: []string{w.alice.DID, "did:plc:aaaaaaaaaaaaaaaaaaaaaaaa"}}},
	})
	w.signIn(adminToken)
	w.see("Incomplete")
	w.click("snapshot")
	w.see("The snapshot ended incomplete", "1 account could not be fetched")
	w.seeNo("is complete")
	w.inspect("incomplete")
}

func TestTheLastSuccessOutlivesARestart(t *testing.T) {
	w := newWorld(t)
	id := w.subscribe("bot").ID
	w.alice.Write(simnet.Post("delivered"))
	w.await(id, func(s wire.Stats) bool { return s.Delivered == 1 })
	w.stop()
	w.start(t)
	w.signIn(adminToken)
	w.click("bot")
	w.see("Rotate secret", "Last success")
	w.do(chromedp.Navigate("about:blank")) // This hookd stops before the browser does.
}
