package api

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/hookd/hookd/internal/wire"
)

// The tests never resume a subscription to this, and queue nothing for it, so it is not dialled.
const discordURL = "https://discord.com/api/webhooks/1234567890123456789/a-token-that-is-long-and-secret"

func TestAChatServicesURLGetsItsFormatOnlyWhenItIsNew(t *testing.T) {
	w := newWorld(t)
	put := func(c client, fields string) wire.Subscription {
		return c.do("PUT /v1/subscriptions/chat", `{"url": %q, "filters": [{"dids": [%q]}]%s}`, discordURL, w.alice.DID, fields).sub()
	}
	equal(t, "a new one", put(w.admin, "").Format, "discord")
	equal(t, "put again", put(w.admin, "").Format, "discord")
	equal(t, "asked for", put(w.admin, `, "format": "events"`).Format, "events")
	equal(t, "one that was sent events", put(w.admin, "").Format, "events")
	equal(t, "cleared", w.admin.do("PATCH /v1/subscriptions/chat", `{"format": null}`).sub().Format, "discord")
	equal(t, "any other URL", w.admin.post("").sub().Format, "events")
	equal(t, "a guest's, unchallenged", put(w.as(w.guest), "").State, wire.Active)
}

func TestOutputFieldsAreMergedAndKept(t *testing.T) {
	w := newWorld(t)
	w.admin.nonCanonical = true
	path := w.admin.create(`"include": [" Author", "refs", "author"], "body": "record.text", "delivery": {"concurrency": 8, "successStatuses": [302, 302]}`)
	w.admin.do("PATCH "+path, `{"delivery": {"maxRequestsPerSecond": 0.5, "concurrency": null}}`).is(http.StatusOK)
	w.restart()
	s := w.admin.do("GET " + path).sub()
	equal(t, "shown", fmt.Sprint(s.Include, s.Format, s.Body, s.Delivery), "[author refs]customrecord.text{1 15000 0.5 [302]}")
	s = w.admin.do("PATCH "+path, `{"format": "slack", "include": null, "delivery": null}`).sub()
	equal(t, "cleared", fmt.Sprint(s.Include, s.Format, s.Body, s.Delivery), "[]slack{1 15000 0 []}")
}

func TestOutputFieldsThatWillNotDoAreNamed(t *testing.T) {
	w := newWorld(t)
	for fields, want := range map[string]string{
		`"include": ["author", "parent"]`:             "include[1]",
		`"format": "teams"`:                           "format:",
		`"format": "custom"`:                          "body:",
		`"format": "slack", "body": "record.text"`:    "body:",
		`"body": "record.text +"`:                     "body:",
		`"delivery": {"concurrency": 65}`:             "from 1 to 64",
		`"delivery": {"timeoutMs": 15}`:               "from 1000 to 120000",
		`"delivery": {"maxRequestsPerSecond": 0}`:     "no limit",
		`"delivery": {"successStatuses": [302, 30]}`:  "successStatuses[1]",
		`"alertUrl": "ftp://user:hunter2@127.0.0.1/"`: "alertUrl:",
	} {
		if refusal := w.admin.post("", fields).refuses(http.StatusBadRequest, want); strings.Contains(refusal.Message, "hunter2") {
			t.Errorf("the password is in %q", refusal.Message)
		}
	}
	w.as(w.guest).post("", `"delivery": {"concurrency": 5}`).refuses(http.StatusForbidden, "4 requests")
}

func TestAGuestsAlertURLIsChallengedToo(t *testing.T) {
	w := newWorld(t)
	guest, noEcho := w.as(w.guest), w.ignoreChallenges()
	path := guest.create()
	if s := guest.do("PATCH "+path, `{"alertUrl": %q}`, noEcho).sub(); s.State != wire.Unconfirmed || !strings.Contains(s.StateReason, "alertUrl") {
		t.Errorf("it is %s: %s", s.State, s.StateReason)
	}
	equal(t, "with one that answers", guest.do("PATCH "+path, `{"alertUrl": %q}`, w.receiver.URL+"/alerts").sub().State, wire.Active)
}
