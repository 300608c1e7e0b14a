//go:build browser

package dashboard_test

import (
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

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
