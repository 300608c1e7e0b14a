package api

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/internal/guard"
	"github.com/hookd/hookd/internal/wire"
)

func TestSubscriptionLifecycle(t *testing.T) {
	w := newWorld(t)
	alice := w.as(w.alice)
	made := alice.do("POST /v1/subscriptions",
		`{"name": " my bot/1 ", "url": " %s ", "filters": [{"kinds": ["commit"]}], "headers": {"X-Api-Key": "hush"}}`, w.receiver.URL).is(201).sub()
	equal(t, "secret", deliver.CheckSecret(made.Secret), nil)
	equal(t, "url", made.URL, w.receiver.URL)
	equal(t, "state", made.State, wire.Active)
	equal(t, "batch", made.Batch, wire.Batch{MaxEvents: 100, MaxBytes: 98304})
	equal(t, "header", made.Headers["X-Api-Key"], wire.Hidden)

	w.restart()
	path := "/v1/subscriptions/my%20bot%2F1"
	for _, r := range []reply{
		alice.do("GET " + path), alice.do(list), alice.do("PATCH "+path, "{}"), alice.do("POST " + path + "/pause"), alice.do("POST " + path + "/resume"),
	} {
		if body := string(r.is(200).body); !strings.Contains(body, made.ID) || strings.Contains(body, "whsec_") || strings.Contains(body, "hush") {
			t.Errorf("%s: %s", r.call, body)
		}
	}
	equal(t, "SetSecret", w.receiver.SetSecret(made.Secret), nil)
	w.enqueue(made.ID, w.deletions("a")...)
	w.received(1)
	equal(t, "header sent", w.receiver.Webhooks()[0].Header.Get("X-Api-Key"), "hush")

	alice.post("", `"name": "my bot/1"`).refuses(409, "name")
	alice.do("DELETE " + path).is(204)
	alice.do("GET /v1/subscriptions/" + made.ID).refuses(404)
	alice.post("", `"name": "my bot/1"`).is(201)

	key := alice.newKey().Key
	for _, secret := range []string{"whsec_", "hush", key, adminToken} {
		if strings.Contains(w.log.String(), secret) {
			t.Errorf("the log holds %s", secret)
		}
	}
}

func TestPutCanRunTwice(t *testing.T) {
	w := newWorld(t)
	put := func(fields string) reply {
		return w.admin.do("PUT /v1/subscriptions/bot", `{"url": %q, "filters": [{"dids": ["alice.test"]}]%s}`, w.receiver.URL, fields)
	}
	const fields = `, "name": "bot", "batch": {"maxEvents": 5}, "headers": {"A": "1"}, "backfill": {}`
	first := put(fields).is(201).sub()
	stored := w.stored(first.ID)
	second := put(fields).is(200).sub()
	equal(t, "secret shown again", second.Secret, "")
	second.Secret = first.Secret
	equal(t, "second answer", asJSON(second), asJSON(first))
	equal(t, "stored", asJSON(w.stored(first.ID)), asJSON(stored))
	equal(t, "compiled filters", w.stored(first.ID).Compiled, stored.Compiled)

	w.admin.do("POST /v1/subscriptions/bot/pause").is(200)
	bare := put("").is(200).sub()
	equal(t, "what was left out", fmt.Sprint(bare.Batch.MaxEvents, bare.Headers, bare.Backfill), "100 map[] <nil>")
	equal(t, "state", bare.State, wire.Paused)
	equal(t, "secret", w.stored(first.ID).Secret, first.Secret)

	equal(t, "name after a PUT by id", w.admin.do("PUT /v1/subscriptions/"+first.ID, "%s", w.spec("")).is(200).sub().Name, "bot")
	put(`, "name": "other"`).refuses(400, "name: differs")
	w.admin.do("PUT /v1/subscriptions/sub_none", "%s", w.spec("")).refuses(404)
}

func TestPutTakesBackWhatGetGave(t *testing.T) {
	w := newWorld(t)
	path := w.admin.post(`{"dids": ["alice.test", "did:plc:cut"]}, {"labels": ["spam"], "dids": ["bob.test"]}`,
		`"name": "bot"`, `"headers": {"X-Key": "one"}`, `"backfill": {"since": "2026-01-02T15:04:05.000001Z"}`, `"body": "event.id"`).sub().ID
	path = "/v1/subscriptions/" + path
	w.admin.do("POST " + path + "/rotate-secret").is(200)
	got := w.admin.do("GET " + path)
	for _, call := range []string{"PUT " + path, "PUT /v1/subscriptions/bot", "POST /xrpc/dev.hookd.putSubscription", "POST /xrpc/dev.hookd.putSubscription?id=bot"} {
		equal(t, call, w.admin.do(call, "%s", got.body).is(200).sub().ETag, got.sub().ETag)
	}
	equal(t, "header", w.stored(path).Headers["X-Key"], "one")

	paused := w.admin.do("PUT "+path, "%s", strings.Replace(string(got.body), `"state":"active"`, `"state":"paused"`, 1)).sub()
	equal(t, "state and warnings", fmt.Sprint(paused.State, fieldsOf(paused.Warnings)), "active[filters[0].dids[1] state]")
	w.admin.do("PUT "+path, `{"stat": 1}`).refuses(400, "stat: unknown field; the known ones are name, url")
}

func TestConcurrentChangesAreAllKept(t *testing.T) {
	w := newWorld(t, func(o *Options) { o.Guests.Subscriptions = 1 })
	for _, c := range []client{w.admin, w.as(w.guest)} {
		counts := together(6, func(int) reply { return c.do("PUT /v1/subscriptions/bot", "%s", w.spec("")) })
		equal(t, "statuses", fmt.Sprint(counts), "map[200:5 201:1]")
		together(6, func(i int) reply { return c.do("PATCH /v1/subscriptions/bot", `{"headers": {"H%d": "x"}}`, i) })
		equal(t, "headers", len(c.do("GET /v1/subscriptions/bot").sub().Headers), 6)
	}
}

func TestPatchMerges(t *testing.T) {
	w := newWorld(t)
	path := w.admin.create(`"name": "bot", "batch": {"maxEvents": 5, "maxWaitMs": 9}, "headers": {"A": "1", "B": "2", "C": "3"}`)
	got := w.admin.do("PATCH "+path, `{"name": "new", "batch": {"maxEvents": null, "maxBytes": 7}, "headers": {"a": "***", "b": null, "D": "4"}}`).sub()
	equal(t, "batch", got.Batch, wire.Batch{MaxEvents: 100, MaxBytes: 7, MaxWaitMs: 9})
	equal(t, "headers", fmt.Sprint(w.stored(path).Headers), "map[C:3 D:4 a:1]")
	equal(t, "filters", got.Filters[0].DIDs[0], w.alice.DID)
	w.admin.do("GET /v1/subscriptions/bot").refuses(404)

	before := asJSON(w.stored("new"))
	w.admin.do("PATCH "+path, `{"name": "lost", "filters": [{"dids": ["nobody.test"]}]}`).refuses(400)
	w.admin.do("PATCH "+path, `{"url": null}`).refuses(400, "url: required")
	w.admin.do("PATCH "+path, `{"filters": null}`).refuses(400, "filters: must not be null")
	w.admin.do("PATCH "+path, `{"secret": null}`).refuses(400, "cannot be cleared")
	equal(t, "after refusals", asJSON(w.stored("new")), before)

	got = w.admin.do("PATCH "+path, `{"name": null, "batch": null, "headers": null, "filters": [{"subjects": ["bob.test"]}]}`).sub()
	equal(t, "cleared", fmt.Sprint(got.Name, got.Batch, got.Headers), "{100 98304 0} map[]")
	equal(t, "filters", asJSON(got.Filters), `[{"subjects":["`+w.bob.DID+`"]}]`)
}

func TestFieldsAreChecked(t *testing.T) {
	w := newWorld(t)
	var many []string
	for i := range maxHeaders + 1 {
		many = append(many, fmt.Sprintf(`"H%d": "x"`, i))
	}
	for _, c := range [][2]string{
		{`"name": "SUB_1"`, "name: must not begin with sub_"},
		{`"name": ".."`, "name: must be more than dots"},
		{`"name": "a\nb"`, "name: must be one line"},
		{`"name": "` + strings.Repeat("é", 101) + `"`, "name: at most 100"},
		{`"batch": {"maxEvents": 0}`, "batch.maxEvents: must be from 1 to 1000"},
		{`"batch": {"maxEvents": 1001}`, "batch.maxEvents"},
		{`"batch": {"maxBytes": 4000001}`, "batch.maxBytes"},
		{`"batch": {"maxWaitMs": 300001}`, "batch.maxWaitMs"},
		{`"batch": {"maxWaitMs": -1}`, "batch.maxWaitMs"},
		{`"headers": {"webhook-SIGNATURE": "x"}`, "part of the signature"},
		{`"headers": {" Transfer-Encoding ": "x"}`, "belongs to the connection"},
		{`"headers": {"Host": "x"}`, "headers.Host"},
		{`"headers": {"Content-Length": "1"}`, "describes the body"},
		{`"headers": {"A": "x\r\nB: y"}`, "line break"},
		{`"headers": {"A": "1", "a": "2"}`, "given twice"},
		{`"headers": {"A": "***"}`, "give the real one"},
		{`"headers": {"A": "` + strings.Repeat("x", maxHeaderBytes) + `"}`, "headers: at most"},
		{`"headers": {` + strings.Join(many, ",") + `}`, "headers: at most 20"},
		{`"id": "x"`, "id: unknown field"},
	} {
		equal(t, "error", w.admin.post("", c[0]).refuses(400, c[1]).Name, "InvalidRequest")
	}
	const create = "POST /v1/subscriptions"
	w.admin.do(create).refuses(400, "url: required")
	w.admin.do(create, `{"url": %q}`, w.receiver.URL).refuses(400, "filters: required")
	w.admin.do(create, `{"url": %q, "filters": [{"kinds": ["commit"]}], "secret": "hunter2"}`, w.receiver.URL).refuses(400, "secret: ", "whsec_")
	equal(t, "subscriptions", w.options.Registry.Len(), 0)
	w.admin.post("", `"name": "`+strings.Repeat("é", 100)+`", "batch": {"maxEvents": 1000, "maxBytes": 4000000, "maxWaitMs": 300000}`).is(201)
}

// Nothing is dialled here: each URL is refused on its text.
func TestGuardJudgesURLsAtRegistration(t *testing.T) {
	w := newWorld(t)
	path := w.admin.create()
	w.restart(func(o *Options) { o.Guard = guard.Policy{} })
	for url, says := range map[string]string{
		w.receiver.URL: "--allow-private",
		strings.Replace(w.receiver.URL, "http://127.0.0.1", "https://localhost", 1): "--allow-private",
		"bot.example/hook": "begin it with https://",
		"":                 "must start with https://",
		w.receiver.URL + "/" + strings.Repeat("x", maxURLBytes): "at most 2048",
	} {
		w.admin.do("POST /v1/subscriptions", `{"url": %q, "filters": [{"kinds": ["commit"]}]}`, url).refuses(400, "url: ", says)
		w.admin.do("PATCH "+path, `{"url": %q}`, url).refuses(400, "url: ", says)
	}
	w.admin.do("PATCH "+path, `{"filters": [{"labels": ["spam"]}]}`).refuses(400, "will not dial", "--allow-private")
}

func TestOddNamesFindTheirSubscription(t *testing.T) {
	w := newWorld(t)
	names := []string{"bot", "bot.prod", "bot.json", "bot/test", "bot/../bot", "bot%2Eprod", "bot?x#y", "bot:1", "bot+ 1", "bot*", "bót", "...", "100%"}
	for _, name := range names {
		w.admin.create(`"name": ` + string(must(json.Marshal(name))))
	}
	w.admin.nonCanonical = true // The checker's router unescapes a slash.
	for _, name := range names {
		equal(t, "REST", w.admin.do("GET /v1/subscriptions/"+url.PathEscape(name)).sub().Name, name)
		equal(t, "XRPC", w.admin.do("GET /xrpc/dev.hookd.getSubscription?id="+url.QueryEscape(name)).sub().Name, name)
	}
}
