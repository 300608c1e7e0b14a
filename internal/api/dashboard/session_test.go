//go:build browser

package dashboard_test

import (
	"net/http"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/hookd/hookd/internal/wire"
)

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
