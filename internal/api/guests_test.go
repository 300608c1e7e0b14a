package api

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
)

// ignoreChallenges makes the receiver accept everything at /no-echo without echoing a challenge, as a stranger's site might.
func (w *world) ignoreChallenges() string {
	w.receiver.Answer(func(hook *simnet.Webhook) simnet.Answer {
		if strings.HasSuffix(hook.Path, "/no-echo") {
			return simnet.Answer{Body: `{"challenge": "a guess"}`}
		}
		return simnet.Answer{}
	})
	return w.receiver.URL + "/no-echo"
}

func (w *world) requests() string {
	var seen []string
	for _, hook := range w.receiver.Webhooks() {
		seen = append(seen, hook.Type+strings.TrimPrefix(hook.Path, "/hook"))
	}
	return strings.Join(seen, " ")
}

func TestChallenge(t *testing.T) {
	w := newWorld(t)
	guest, noEcho := w.as(w.guest), w.ignoreChallenges()
	path := guest.create()
	equal(t, "state", guest.do("PATCH "+path, `{"name": "bot", "url": %q}`, w.receiver.URL).sub().State, wire.Active)
	equal(t, "requests", w.requests(), "challenge")

	moved := guest.do("PATCH "+path, `{"url": %q}`, noEcho).sub()
	if moved.State != wire.Unconfirmed || !strings.Contains(moved.StateReason, "the value sent") {
		t.Errorf("after a change of URL: %s, %q", moved.State, moved.StateReason)
	}
	w.enqueue(path, w.deletions("a")...)
	w.restart()
	guest.do("POST "+path+"/test").refuses(409, "challenge")
	equal(t, "after pause", guest.do("POST "+path+"/pause").sub().State, wire.Unconfirmed)
	equal(t, "after resume", guest.do("POST "+path+"/resume").sub().State, wire.Unconfirmed)
	equal(t, "after the admin's resume", w.admin.do("POST "+path+"/resume").sub().State, wire.Unconfirmed)

	w.receiver.Answer(nil)
	confirmed := guest.do("POST " + path + "/resume").sub()
	equal(t, "state and reason", string(confirmed.State)+confirmed.StateReason, "active")
	w.received(1)
	equal(t, "requests", w.requests(), "challenge"+strings.Repeat(" challenge/no-echo", 4)+" events/no-echo")

	guest.do("POST " + path + "/pause").is(200)
	equal(t, "a paused one, moved", guest.do("PATCH "+path, `{"url": %q}`, w.receiver.URL).sub().State, wire.Paused)
}

func TestAnswerFromOneURLCannotConfirmAnother(t *testing.T) {
	w := newWorld(t)
	guest := w.as(w.guest)
	asked, release := make(chan struct{}), make(chan struct{})
	w.receiver.Answer(func(hook *simnet.Webhook) simnet.Answer {
		if strings.HasSuffix(hook.Path, "/no-echo") {
			return simnet.Answer{Status: 404}
		}
		close(asked)
		<-release
		return simnet.Answer{}
	})
	together(2, func(i int) reply {
		if i == 0 {
			return guest.post("", `"name": "bot"`)
		}
		<-asked
		time.AfterFunc(100*time.Millisecond, func() { close(release) }) // Either order must end unconfirmed.
		return guest.do("PATCH /v1/subscriptions/bot", `{"url": "%s/no-echo"}`, w.receiver.URL)
	})
	got := guest.do("GET /v1/subscriptions/bot").sub()
	equal(t, "url", got.URL, w.receiver.URL+"/no-echo")
	equal(t, "state", got.State, wire.Unconfirmed)
}

func TestFailedChallengesAreLimited(t *testing.T) {
	w := newWorld(t)
	guest, path := w.as(w.guest), w.as(w.guest).create()
	guest.do("PATCH "+path, `{"url": %q}`, w.ignoreChallenges()).is(200)
	eventually(t, "the limit", func() bool { return guest.do("POST "+path+"/resume").status == 429 })
	if sent := len(w.receiver.Webhooks()); sent <= failedChallengesPerMinute {
		t.Errorf("only %d challenges before the limit", sent)
	}
	equal(t, "secret of one made meanwhile", guest.post("").is(201).sub().Secret, w.receiver.Secret)
}

func TestGuestDisabledByItsEndpointIsChallengedAgain(t *testing.T) {
	w := newWorld(t)
	guest, path := w.as(w.guest), w.as(w.guest).create()
	var gone atomic.Int64
	w.receiver.Answer(func(*simnet.Webhook) simnet.Answer { gone.Add(1); return simnet.Answer{Status: 410} })
	w.enqueue(path, w.deletions("a")...)
	eventually(t, "it to be disabled", func() bool { return w.stored(path).State == wire.Disabled })
	guest.do("POST "+path+"/test").refuses(409, "challenge")
	guest.do("POST " + path + "/pause").is(200)
	equal(t, "state", guest.do("POST "+path+"/resume").sub().State, wire.Unconfirmed)
	equal(t, "requests", gone.Load(), 2)
}

func TestSubscriptionFollowsItsOwnersStanding(t *testing.T) {
	w := newWorld(t)
	guests, alices := w.as(w.guest).create(), w.as(w.alice).create()
	w.as(w.guest).do("PATCH "+guests, `{"url": %q}`, w.ignoreChallenges()).is(200)
	w.restart(allow("guest.test", "*"))
	equal(t, "a new member's", w.as(w.guest).do("POST "+guests+"/resume").sub().State, wire.Active)
	equal(t, "still paced", w.stored(guests).Guest, false)
	equal(t, "a former member's", w.as(w.alice).do("PATCH "+alices, `{"url": %q}`, w.ignoreChallenges()).sub().State, wire.Unconfirmed)
}

func TestQuotas(t *testing.T) {
	w := newWorld(t, func(o *Options) { o.Guests = Quotas{Subscriptions: 3, Accounts: 3, Labelers: 1} })
	w.network.NewLabeler("second.test")
	guest := w.as(w.guest)
	guest.post(`{"subjects": ["bob.test"]}, {"collections": ["a.b.c"]}`).refuses(403, "filters[1]", "dids or subjects")
	path := "/v1/subscriptions/" + guest.post(`{"dids": ["alice.test", "bob.test"], "labels": ["spam"]}, {"subjects": ["guest.test"]}`).sub().ID
	equal(t, "error", guest.post(`{"subjects": ["labeler.test"]}`).refuses(403, "3 accounts", "make 4").Name, "QuotaExceeded")
	guest.post(`{"dids": ["alice.test"], "labelers": ["second.test"]}`).refuses(403, "1 labelers")

	// What it has already costs nothing more, however it is spelt.
	again := `{"dids": ["@alice.test", "` + w.alice.DID + `"], "labelers": ["labeler.test", "self"]}`
	equal(t, "statuses", fmt.Sprint(together(5, func(int) reply { return guest.post(again) })), "map[201:2 403:3]")
	guest.do("PATCH "+path, `{"filters": [{"dids": ["labeler.test", "second.test"]}]}`).is(200)
	guest.do("PATCH "+path, `{"filters": [{"kinds": ["commit"]}]}`).refuses(403, "dids or subjects")
	guest.do("POST /v1/subscriptions", "%s", strings.Repeat(" ", minGuestBodyBytes+1)).refuses(413, "256 KiB")

	w.restart(func(o *Options) { o.Guests = Quotas{Subscriptions: 1, Accounts: 1} })
	guest.do("PATCH "+path, `{"name": "still mine"}`).is(200)
	guest.post("").refuses(403, "1 subscriptions")
	for _, member := range []client{w.as(w.alice), w.as(w.alice), w.admin, w.admin} {
		equal(t, "a member's state", member.post(`{"kinds": ["commit"]}, {"dids": ["alice.test", "bob.test"]}`).sub().State, wire.Active)
	}
}

func TestGuestKeywordsAreBounded(t *testing.T) {
	w := newWorld(t)
	filter := `{"dids": ["alice.test"], "keywords": [` + numbered("k%d", 1000) + `]}`
	guest := w.as(w.guest)
	guest.post(filter + "," + filter).is(201)
	guest.post(`{"dids": ["alice.test"], "keywords": ["k1"]}`).refuses(403, "2000 keywords", "make 2001")
	w.as(w.alice).post(filter + "," + filter + "," + filter).is(201)
}

func TestGuestDomainsAreBounded(t *testing.T) {
	w := newWorld(t)
	filter := `{"dids": ["alice.test"], "domains": [` + numbered("d%d.example", 1000) + `]}`
	guest := w.as(w.guest)
	guest.post(`{"domains": ["example.com"]}`).refuses(403, "must have dids")
	guest.post(filter + "," + filter).is(201)
	guest.post(`{"dids": ["alice.test"], "domains": ["d1.example"]}`).refuses(403, "2000 domains", "make 2001")
}

func TestGuestLookupsAreBounded(t *testing.T) {
	w := newWorld(t, func(o *Options) { o.Guests.Accounts = 1000 })
	guest := w.as(w.guest)
	handles := func(count int) string { return `{"dids": [` + numbered("h%d.test", count) + `]}` }
	guest.post(handles(guestLookupsPerMinute+1)).refuses(400, "give DIDs")
	guest.post(handles(guestLookupsPerMinute)).refuses(400, "filters[0].dids[0]", "does not resolve")
	guest.post(handles(guestLookupsPerMinute)).refuses(429, "to look up")
	if asked := w.network.Handles.Requests(simnet.All); asked > 2*parallelLookups {
		t.Errorf("%d look-ups, though the first failed", asked)
	}
}

func TestCallRateIsPerGuest(t *testing.T) {
	w := newWorld(t, func(o *Options) { o.Guests.CallsPerMinute = 1 })
	w.as(w.bob, claim("iss", w.guest.DID)).do(list).refuses(401) // It must not count against the guest's limit.
	key := w.bearer(w.as(w.guest).newKey().Key)
	unspent := w.bearer(w.guest.Token(serviceDID, listLXM))
	for _, c := range []client{key, unspent} {
		r := c.do(list)
		if equal(t, "error", r.refuses(429, "1 API calls a minute").Name, "RateLimitExceeded"); r.header.Get("Retry-After") == "" {
			t.Error("no Retry-After")
		}
	}
	for _, c := range []client{w.as(w.labeler.Account), w.as(w.alice), w.as(w.alice), w.admin, w.admin} {
		c.do(list).is(200)
	}
	w.restart()
	unspent.do(list).is(200)
}

func TestLimiterRefillsEvenly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter(60, "calls")
		drain := func() (n int) {
			for l.take("a", 1) == nil {
				n++
			}
			return n
		}
		equal(t, "at first", drain(), 60)
		equal(t, "message", l.take("a", 5).Error(), "the limit is 60 calls a minute; try again in 5 s")
		l.refund("a")
		equal(t, "after a refund", drain(), 1)
		time.Sleep(10 * time.Second)
		equal(t, "after 10 s", drain(), 10)
		time.Sleep(time.Hour)
		equal(t, "after an hour", drain(), 60)
	})
}
