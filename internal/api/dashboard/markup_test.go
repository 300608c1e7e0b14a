//go:build browser

package dashboard_test

import (
	"bytes"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
)

const markup = `<img id=injected src=x onerror=alert(1)></pre><script>alert(1)</script>`

func TestMarkupStaysTextAndDeadLettersAreRedriven(t *testing.T) {
	unbroken := strings.Repeat("W", 400)
	w := newWorld(t)
	bob := w.network.NewAccount("bob.test")
	w.receiver.Answer(func(hook *simnet.Webhook) simnet.Answer {
		if hook.Type == "ping" || bytes.Contains(hook.Body, []byte("poison")) {
			return simnet.Answer{Status: http.StatusRequestEntityTooLarge, Body: "answer" + markup + unbroken}
		}
		return simnet.Answer{}
	})
	id := w.subscribe("name"+markup, match.Filter{DIDs: []string{w.alice.DID, bob.DID}}, match.Filter{Where: `event.did == "filter` + markup + `"`}).ID
	post := simnet.Post("poison" + markup + unbroken)
	post.Record["big"] = int64(1<<53 + 1)
	w.alice.Write(post)
	bob.Write(simnet.Create(simnet.Posts, simnet.Record{"text": simnet.Record{"onclick": "alert(1)"}, "subject": []int{1}}))
	w.await(id, func(s wire.Stats) bool { return s.Dead == 1 && s.Delivered == 1 })

	w.signIn(adminToken)
	w.see("name" + markup)
	w.inspect("markup-overview")
	w.click("name<img")
	w.click("413")
	w.see("name"+markup, "answer"+markup, "filter"+markup)
	w.inspect("markup-attempts")
	w.click("Send test")
	w.see("did not accept", "answer"+markup)
	w.inspect("markup-test")
	w.click("Done")
	w.click("Events")
	w.click("poison")
	w.see(`"text": "poison`+markup, `"big": 9007199254740993`, "bob.test")
	w.inspect("markup-events")
	w.click("Dead letters")
	w.see("Redrive all")
	w.click("poison")
	w.see(`"text": "poison`+markup, "answer"+markup)
	w.inspect("markup-dead-letters")

	w.click("Edit")
	w.wait(`document.querySelector("[name=name]")?.value === ` + quote("name"+markup))
	w.inspect("markup-edit")
	w.click("Cancel")
	w.click("Delete")
	w.see("name" + markup + " and its history")
	w.inspect("markup-delete")
	w.click("Cancel")

	w.receiver.Answer(nil)
	w.click("Redrive all")
	w.see("No dead letters")
	w.awaitEvents(2)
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
