//go:build interop

package interop_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/hookd/hookd/test/internal/harness"
)

// signIn goes from the dashboard's sign-in page to the PDS's question, and gives the answer.
func (b *browser) signIn(a *account, answer string) {
	b.t.Helper()
	b.fill("Your handle", " @"+strings.ToUpper(a.Handle))
	b.press("Continue")
	b.await("location.origin === " + quote(a.pds))
	b.fill("Password", a.password)
	b.press("Sign in")
	b.press(answer)
}

const sessionToken = `sessionStorage.getItem("hookd.token")`

// A page at localhost is the harder case, because OAuth returns only to 127.0.0.1, which has other cookies.
func (n *network) testSignInAndOut(t *testing.T) {
	alice, bob := n.newAccount(t, "alice"), n.newAccount(t, "bob")
	hookd, b := n.serve(t, alice), newBrowser(t)
	origin := strings.Replace(hookd.URL, "127.0.0.1", "localhost", 1)
	page := origin + "/#/subscriptions/" + alice.subscribe(t, hookd, following(alice.DID)).subscription.ID
	b.do(chromedp.Navigate(page))
	b.see("--url " + origin)
	b.fill("Your handle", bob.Handle)
	b.press("Continue")
	b.see("its operator can add it to --allow")

	b.signIn(alice, "Deny")
	b.see("The sign-in was not approved")
	b.signIn(alice, "Authorize")
	b.see("Attempts")
	b.await("location.href === " + quote(page))

	session := harness.Bearer(b.await(sessionToken))
	b.do(chromedp.Reload())
	b.see("Attempts")
	b.press("Sign out")
	b.see("Sign in to hookd")
	harness.Until(t, "the session has ended", func() bool {
		status, _ := harness.Send(t, http.MethodGet, hookd.URL+"/v1/subscriptions", session, nil)
		return status == http.StatusUnauthorized
	})
}

// This is all that a new user does, with nothing but the browser.
func (n *network) testFirstSubscription(t *testing.T) {
	alice, in := n.newAccount(t, "alice"), newInbox(t)
	hookd, b := n.serve(t, alice), newBrowser(t)
	b.do(chromedp.Navigate(hookd.URL))
	b.signIn(alice, "Authorize")
	b.await(`document.querySelector("header").innerText.includes(` + quote(alice.Handle) + `) && ` + sessionToken)

	b.press("New subscription")
	b.fill("Accounts", "@"+alice.Handle)
	b.see("Listening")
	harness.Until(t, "the preview shows a post", func() bool { // It sees only what is posted while it listens.
		alice.post(t, "for the preview")
		time.Sleep(250 * time.Millisecond)
		return strings.Contains(b.await(`document.querySelector(".preview").innerText`), "for the preview")
	})
	b.see("would have matched")
	// The inbox lacks the secret until the page shows it, so hookd must have read those posts before it subscribes.
	alice.subscribe(t, hookd, following(alice.DID)).awaitCommit(t, "create", alice.post(t, "after the preview"))

	b.fill("Endpoint URL", in.URL)
	b.press("Create")
	if err := in.SetSecret(b.await(`document.querySelector(".secret code")?.innerText`)); err != nil {
		t.Fatal(err)
	}
	b.press("I have saved it")
	post := alice.post(t, "my first webhook")
	in.awaitCommit(t, "create", post)
	in.mustHold(t, "create "+post.URI)

	b.press("Events")
	b.await(`[...document.querySelectorAll("summary")].some((row) => row.innerText.includes("my first webhook") && row.innerText.includes("Delivered"))`)
}
