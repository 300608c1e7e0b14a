package api

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
)

func (c client) with(header, value string) client {
	c.header = http.Header{header: {value}}
	return c
}

func TestStaleETagsAreRefused(t *testing.T) {
	w := newWorld(t)
	path := w.admin.create(`"name": "bot"`, `"headers": {"X-Key": "one"}`)
	got := w.admin.do("GET " + path)
	first := got.sub().ETag
	equal(t, "header", got.header.Get("ETag"), first)

	w.enqueue(path, w.deletions("a")...)
	eventually(t, "a delivery", func() bool { return w.admin.do("GET "+path).sub().Stats.Delivered == 1 })
	w.restart()
	equal(t, "after a delivery and a restart", w.admin.do("GET "+path).sub().ETag, first)

	second := w.admin.with("If-Match", first).do("PATCH "+path, `{"headers": {"X-Key": "two"}}`).sub().ETag
	stale := w.admin.with("If-Match", first)
	equal(t, "error", stale.do("PATCH "+path, `{"name": "lost"}`).refuses(412, "has changed").Name, "PreconditionFailed")
	stale.do("PUT "+path, "%s", w.spec("")).refuses(412)
	stale.do("PUT /v1/subscriptions/gone", "%s", w.spec("")).refuses(412, "deleted")
	stale.do("DELETE " + path).refuses(412)
	w.admin.do("POST /xrpc/dev.hookd.deleteSubscription?id=bot&ifMatch=" + url.QueryEscape(first)).refuses(412)
	for _, spelling := range []string{"*", "W/" + second, strings.Trim(second, `"`), first + ", " + second} {
		w.admin.with("If-Match", spelling).do("PATCH "+path, `{}`).is(200)
	}

	editors := together(8, func(i int) reply {
		return w.admin.with("If-Match", second).do("PATCH "+path, `{"batch": {"maxEvents": %d}}`, i+1)
	})
	equal(t, "editors at once", fmt.Sprint(editors), "map[200:1 412:7]")
	creators := together(8, func(int) reply {
		return w.admin.with("If-None-Match", "*").do("PUT /v1/subscriptions/new", "%s", w.spec(""))
	})
	equal(t, "creators at once", fmt.Sprint(creators), "map[201:1 412:7]")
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

func fieldsOf(warnings []wire.Warning) (fields []string) {
	for _, warning := range warnings {
		fields = append(fields, warning.Field)
	}
	return fields
}

func TestListsFindAndSort(t *testing.T) {
	w := newWorld(t)
	w.answerAll(simnet.Answer{Status: 503})
	paths := map[string]string{}
	for _, name := range []string{"delta", "Bravo.prod", "", "alpha", "charlie.PROD"} {
		paths[name] = w.admin.create(fmt.Sprintf(`"name": %q`, name))
	}
	w.as(w.alice).create(`"name": "echo"`)
	w.admin.do("POST " + paths["alpha"] + "/pause").is(200)
	w.enqueue(paths["alpha"], w.deletions("a", "b")...)
	time.Sleep(2 * time.Millisecond) // Times are kept to the millisecond.
	w.enqueue(paths["delta"], w.deletions("c")...)
	eventually(t, "a failure", func() bool { return read[wire.Status](w.admin.do("GET /v1/status")).Failing == 1 })

	list := func(c client, query string) string {
		var names []string
		for cursor := ""; ; {
			page := read[wire.SubscriptionList](c.do("GET /v1/subscriptions?limit=2&" + query + "&cursor=" + cursor))
			for _, sub := range page.Subscriptions {
				names = append(names, sub.Name)
			}
			if cursor = page.Cursor; cursor == "" {
				equal(t, "total of "+query, page.Total, len(names))
				return strings.Join(names, ",")
			}
		}
	}
	for query, want := range map[string]string{
		"sort=created":    "delta,Bravo.prod,,alpha,charlie.PROD,echo",
		"sort=-created":   "echo,charlie.PROD,alpha,,Bravo.prod,delta",
		"sort=name":       "alpha,Bravo.prod,charlie.PROD,delta,echo,",
		"sort=-queued":    "alpha,delta,echo,charlie.PROD,,Bravo.prod",
		"sort=-lastMatch": "delta,alpha,echo,charlie.PROD,,Bravo.prod",
		"q=.Prod":         "Bravo.prod,charlie.PROD",
		"q=nothing":       "",
		"state=paused":    "alpha",
		"state=failing":   "delta",

		"q=127.0.0.1&state=active&sort=-name": ",echo,delta,charlie.PROD,Bravo.prod",
		"q=" + w.stored(paths["alpha"]).ID:    "alpha",
	} {
		equal(t, query, list(w.admin, query), want)
	}
	equal(t, "a member's", list(w.as(w.alice), "sort=name"), "echo")
	equal(t, "field", w.admin.do("GET /v1/subscriptions?state=broken").refuses(400, "failing").Field, "state")
	w.admin.do("GET /v1/subscriptions?sort=size").refuses(400, "lastMatch")
	w.admin.do("GET /v1/subscriptions?sort=name&cursor=1.x.").refuses(400, "cursor")
}

func TestWarnings(t *testing.T) {
	w := newWorld(t)
	const stranger = "did:plc:aaaaaaaaaaaaaaaaaaaaaaaa"
	for filter, want := range map[string]string{
		`"collections": ["app.bsky.feed.like", "app.bsky.feed.posts"]`: "collections[1] did you mean app.bsky.feed.post?",
		`"collections": ["app.bksy.graph.follow"]`:                     "collections[0] app.bsky.graph.follow?",
		`"collections": ["app.bsky.feed.follow"]`:                      "collections[0] app.bsky.graph.follow?",
		`"collections": ["app.bsky.graph.listItem"]`:                   "collections[0] app.bsky.graph.listitem?",
		`"collections": ["app.bsky.feed"]`:                             "collections[0] app.bsky.feed.*?",
		`"collections": ["app.bsky.feed.post.*"]`:                      "collections[0] app.bsky.feed.post?",
		`"collections": ["app.bsky.*", "com.example.post"]`:            "",
		`"keywords": ["cats", "\"hot dog\""]`:                          "keywords[1] needs none: hot dog",
		`"keywords": ["“hot dog”"]`:                                    "keywords[0] quotes",
		`"keywords": ["cat*"]`:                                         "keywords[0] wildcard",
		`"keywords": ["dogs'", "'tis", "rock 'n' roll"]`:               "",
		`"subjects": ["https://bsky.app/profile/bob.test/lists/abc"]`:  "subjects[0] didsIn",
		`"dids": ["alice.test", "` + w.bob.DID[:20] + `"]`:             "dids[1] cut off",
		`"subjects": ["at://` + stranger + `/app.bsky.feed.post/a"]`:   "subjects[0] does not know",
		`"dids": ["` + w.bob.DID + `"]`:                                "",
	} {
		warnings := w.admin.post("{" + filter + "}").sub().Warnings
		field, phrase, warns := strings.Cut(want, " ")
		if warns && (len(warnings) != 1 || warnings[0].Field != "filters[0]."+field || !strings.Contains(warnings[0].Message, phrase)) || !warns && len(warnings) > 0 {
			t.Errorf("%s: got %v, want %s", filter, warnings, want)
		}
	}

	sub := w.admin.post(fmt.Sprintf(`{"dids": [%q, "alice.test"]}`, stranger)).sub()
	path := "/v1/subscriptions/" + sub.ID
	w.network.Close()
	w.restart()
	sub = w.admin.do("PATCH "+path, `{"url": "https://discord.com/api/webhooks/1/abc"}`).sub() // Nothing is queued, so nothing is sent.
	equal(t, "without the network", fmt.Sprint(fieldsOf(sub.Warnings), sub.Handles[w.alice.DID]), "[format filters[0].dids[0]]alice.test")
}

func TestHandlesAreShown(t *testing.T) {
	w := newWorld(t)
	sub := w.admin.post(fmt.Sprintf(`{"dids": [%q]}`, w.bob.DID)).sub()
	equal(t, "at once", sub.Handles[w.bob.DID], "bob.test")
	path := w.as(w.guest).create()
	w.restart()
	eventually(t, "the owner's and the account's handles", func() bool {
		handles := w.admin.do("GET " + path).sub().Handles
		return handles[w.guest.DID] == "guest.test" && handles[w.alice.DID] == "alice.test"
	})
}

func TestAHandleThatChangedHandsIsRefused(t *testing.T) {
	w := newWorld(t)
	put := func(name, account string, fields ...string) reply {
		return w.admin.do("PUT /v1/subscriptions/"+name, "%s", w.spec(fmt.Sprintf(`{"subjects": [%q]}`, account), fields...))
	}
	put("one", "alice.test").is(201)
	put("one", w.alice.DID).is(200) // The handle is still remembered.
	put("two", "https://bsky.app/profile/alice.test").is(201)
	w.alice.SetHandle("former.test")
	heir := w.network.NewAccount("alice.test")
	w.restart()

	refusal := put("one", "@Alice.test").refuses(409, w.alice.DID, heir.DID, "acceptHandleChanges")
	equal(t, "refusal", refusal.Name+" "+refusal.Field, "HandleChanged filters[0].subjects[0]")
	w.admin.do("PATCH /v1/subscriptions/two", `{"filters": [{"dids": ["alice.test"]}]}`).refuses(409)
	equal(t, "stored", w.stored("one").Filters[0].Subjects[0], w.alice.DID)

	put("one", "alice.test", `"acceptHandleChanges": true`).is(200)
	put("two", heir.DID).is(200)
	for _, name := range []string{"one", "two"} {
		equal(t, name, put(name, "alice.test").sub().Filters[0].Subjects[0], heir.DID)
	}
}

func TestErrorsNameTheirFieldAndGiveSafeAdvice(t *testing.T) {
	w := newWorld(t)
	for filter, field := range map[string]string{
		`{"dids": []}`: "filters[0].dids", `{"dids": null}`: "filters[0].dids", `{"keywords": []}`: "filters[0].keywords",
		`{"where": " "}`: "filters[0].where", `{"dids": ["nobody.test"]}`: "filters[0].dids[0]",
	} {
		e := w.admin.post(filter).refuses(400)
		if e.Field != field || strings.Contains(e.Message, "leave") { // A filter without the field would match everyone.
			t.Errorf("%s: got %+v", filter, e)
		}
	}
	w.admin.do("POST /v1/subscriptions", `{"url": "localhost:3000/hook"}`).refuses(400, "url: the URL has no scheme; begin it with http://")
	equal(t, "field", w.admin.do("GET /v1/subscriptions/none").refuses(404).Field, "")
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

func TestStatsAndGraceSurviveARestart(t *testing.T) {
	w := newWorld(t)
	path := w.admin.create()
	stats := func() wire.Stats { return w.admin.do("GET " + path).sub().Stats }
	w.enqueue(path, w.deletions("a")...)
	eventually(t, "a success", func() bool { return stats().Delivered == 1 })
	w.answerAll(simnet.Answer{Status: 503})
	w.enqueue(path, w.deletions("b")...)
	eventually(t, "a failure", func() bool { return stats().LastError != "" })
	w.admin.do("POST " + path + "/pause").is(200)
	before := w.admin.do("POST "+path+"/rotate-secret", `{"graceSeconds": 3600}`).sub()

	w.restart()
	after := w.admin.do("GET " + path).sub()
	equal(t, "last error and match", fmt.Sprint(after.Stats.LastError, after.Stats.LastMatch), fmt.Sprint(before.Stats.LastError, before.Stats.LastMatch))
	equal(t, "last success", after.Stats.LastSuccess.Sub(before.Stats.LastSuccess).Abs() < time.Second, true)
	equal(t, "failing", read[wire.Status](w.admin.do("GET /v1/status")).Failing, 1)
	equal(t, "grace", time.Until(after.OldSecretUntil).Round(time.Hour), time.Hour)
	equal(t, "no grace", w.admin.do("POST "+path+"/rotate-secret", `{"graceSeconds": 0}`).sub().OldSecretUntil.IsZero(), true)
}

func TestAGuestSeesOnlyItsOwnCounts(t *testing.T) {
	w := newWorld(t, func(o *Options) {
		o.Status = func() wire.Status {
			busy := wire.Sample{FramesPerSec: 400, MatchedPerSec: 30, DeliveredPerSec: 30}
			return wire.Status{
				Upstreams: []wire.Upstream{}, Rates: busy, History: []wire.Sample{busy}, Rejections: map[string]uint64{"stale_rev": 1}, Disk: wire.Disk{Used: 9},
				Subscriptions: 9, ByState: map[wire.State]int{wire.Active: 9, wire.Paused: 0}, Queued: 9, Waiting: 9, OpenBreakers: 9,
			}
		}
	})
	w.admin.create()
	path := w.as(w.guest).create()
	w.admin.do("POST " + path + "/pause").is(200)
	w.enqueue(path, w.deletions("a", "b")...)
	s := read[wire.Status](w.as(w.guest).do("GET /v1/status"))
	equal(t, "its own", fmt.Sprint(s.Subscriptions, s.ByState, s.Queued), "1 map[active:0 paused:1] 2")
	equal(t, "the server's", fmt.Sprint(s.Waiting, s.OpenBreakers, s.Disk.Used, len(s.Rejections), s.Rates.MatchedPerSec, s.History[0].DeliveredPerSec), "0 0 0 0 0 0")
	equal(t, "the upstream's", s.Rates.FramesPerSec, 400)
}
