package api

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
)

const (
	list    = "GET /v1/subscriptions"
	listLXM = "dev.hookd.listSubscriptions"
)

func allow(entries ...string) func(*Options) { return func(o *Options) { o.Allow = entries } }

func claim(name string, value any) func(*simnet.JWT) {
	return func(j *simnet.JWT) {
		if j.Claims[name] = value; value == nil {
			delete(j.Claims, name)
		}
	}
}

func TestTokenRules(t *testing.T) {
	w := newWorld(t)
	header := func(name, value string) func(*simnet.JWT) { return func(j *simnet.JWT) { j.Header[name] = value } }
	in := func(name string, d time.Duration) func(*simnet.JWT) {
		return func(j *simnet.JWT) { j.Claims[name] = time.Now().Add(d).Unix() }
	}
	for _, account := range []*simnet.Account{w.alice, w.bob} { // one for each curve
		for _, edit := range []func(*simnet.JWT){
			func(*simnet.JWT) {}, func(j *simnet.JWT) { j.HighS = true }, claim("aud", serviceDID+"#hookd"),
			header("kid", "#atproto"), in("exp", time.Hour+50*time.Second), in("iat", 50*time.Second),
		} {
			w.as(account, edit).do(list).is(200)
		}
		for _, bad := range []struct {
			edit func(*simnet.JWT)
			says string
		}{
			{claim("aud", "did:web:other.test"), "aud=" + serviceDID},
			{claim("aud", serviceDID+"#other"), "aud=" + serviceDID},
			{claim("lxm", "dev.hookd.createKey"), "lxm=" + listLXM},
			{claim("lxm", nil), "lxm=" + listLXM},
			{claim("jti", nil), "jti"},
			{claim("jti", strings.Repeat("x", 300)), "jti"},
			{claim("exp", nil), "exp"},
			{in("exp", -time.Second), "expired"},
			{in("exp", time.Hour+3*time.Minute), "more than an hour"},
			{in("iat", 3*time.Minute), "clock"},
			{header("typ", "at+jwt"), "typ"},
			{header("typ", "refresh+jwt"), "typ"},
			{header("typ", "dpop+jwt"), "typ"},
			{header("kid", "#atproto_label"), "kid"},
			{header("alg", "none"), "alg"},
			{claim("iss", w.guest.DID), "not by the #atproto key of " + w.guest.DID},
			{claim("iss", "did:plc:aaaaaaaaaaaaaaaaaaaaaaaa"), "does not exist"},
		} {
			r := w.as(account, bad.edit).do(list)
			r.refuses(401, bad.says)
			equal(t, "WWW-Authenticate", r.header.Get("WWW-Authenticate"), `Bearer realm="hookd"`)
		}
	}
}

func TestEveryMethodNeedsACredential(t *testing.T) {
	w := newWorld(t)
	for _, m := range methods {
		w.bearer("").do(m.verb+" "+strings.Replace(m.path, ":id", "x", 1)).refuses(401, "Authorization: Bearer", serviceDID)
		w.bearer("").do(m.xrpcVerb() + " /xrpc/" + m.nsid()).refuses(401)
	}
	w.bearer("").do("GET /v1/backup").refuses(401)
	w.bearer("nonsense").do(list).refuses(401, "not the admin token")
	w.bearer("a.b.c").do(list).refuses(401, "well-formed")
	w.bearer("hk_").do(list).refuses(401, "unknown or was revoked")
	w.bearer("hk_"+strings.Repeat("a", 40_000)).do(list).refuses(401, "unknown or was revoked")

	w.bearer("").with("Authorization", "bearer   "+adminToken).do(list).is(200)
	w.restart(func(o *Options) { o.AdminToken = "" })
	w.bearer("").with("Authorization", "Bearer ").do(list).refuses(401)
}

func TestTokenWorksOnce(t *testing.T) {
	w := newWorld(t)
	once := w.bearer(w.alice.Token(serviceDID, listLXM, claim("jti", "one"), claim("exp", time.Now().Add(time.Hour).Unix())))
	counts := together(8, func(int) reply { return once.do(list) })
	equal(t, "accepted", counts[200], 1)
	equal(t, "refused", counts[401], 7)
	w.restart()
	once.do("GET /xrpc/"+listLXM).refuses(401, "already used")

	// Neither another issuer nor a forger can use up a jti.
	w.as(w.bob, claim("jti", "one")).do(list).is(200)
	w.as(w.guest, claim("iss", w.alice.DID), claim("jti", "two")).do(list).refuses(401, "signature")
	w.as(w.alice, claim("jti", "two")).do(list).is(200)
}

func TestStrangerCostsNoLookup(t *testing.T) {
	w := newWorld(t, allow("alice.test"))
	w.as(w.guest).do(list).refuses(403, w.guest.DID, "--allow")
	equal(t, "look-ups", w.network.PLC.Requests(w.guest.DID), 0)
	w.restart(allow())
	w.as(w.alice).do(list).refuses(403)
	w.admin.do(list).is(200)
}

func TestAllowTakesHandlesAsTyped(t *testing.T) {
	w := newWorld(t, allow(" @Alice.Test ", "https://bsky.app/profile/bob.test/", "nobody.test", "not a handle", ""))
	w.as(w.alice).do(list).is(200)
	w.as(w.bob).do(list).is(200)
	w.as(w.guest).do(list).refuses(403)
}

func TestRotatedKeyAndFailingDirectory(t *testing.T) {
	w := newWorld(t)
	w.as(w.alice).do(list).is(200)
	old := w.bearer(w.alice.Token(serviceDID, listLXM))
	w.alice.RotateKey(simnet.P256)
	w.as(w.alice).do(list).is(200)
	old.do(list).refuses(401, "signature")

	w.network.PLC.Fail(w.bob.DID, 500)
	token := w.bearer(w.bob.Token(serviceDID, listLXM))
	r := token.do(list)
	r.refuses(503, "cannot fetch the DID document")
	equal(t, "Retry-After", r.header.Get("Retry-After"), "5")
	w.network.PLC.Fail(w.bob.DID, 0)
	token.do(list).is(200)
}

func TestFailedSignInsAreLimitedByAddress(t *testing.T) {
	w := newWorld(t, func(o *Options) { o.TrustFlyClientIP = true })
	w.as(w.alice).do(list).is(200)
	from := func(address string, c client) client { return c.with("Fly-Client-Ip", address) }
	wrong := w.as(w.guest, claim("iss", w.bob.DID))
	failures := 0
	for failures < 10*failedLoginsPerMinute && from("2001:db8::1", wrong).do(list).status == 401 {
		failures++
	}
	if failures < failedLoginsPerMinute || failures == 10*failedLoginsPerMinute {
		t.Errorf("%d failures before the limit", failures)
	}
	from("2001:db8::1", w.as(w.alice)).do(list).is(200) // A known key costs no look-up.
	from("2001:db8:1::1", wrong).do(list).refuses(401)
}

func TestClientAddress(t *testing.T) {
	for _, c := range []struct {
		remote, fly string
		trust       bool
		want        string
	}{
		{"192.0.2.1:1", "192.0.2.2", false, "192.0.2.1"},
		{"192.0.2.1:1", "192.0.2.2", true, "192.0.2.2"},
		{"[::ffff:192.0.2.1]:1", "junk", true, "192.0.2.1"},
		{"[2001:db8::7]:1", "", false, "2001:db8::/64"},
	} {
		s := server{Options: Options{TrustFlyClientIP: c.trust}}
		equal(t, c.remote, s.clientAddress(&http.Request{RemoteAddr: c.remote, Header: http.Header{"Fly-Client-Ip": {c.fly}}}), c.want)
	}
}

func TestOwnership(t *testing.T) {
	w := newWorld(t)
	alice, bob := w.as(w.alice), w.as(w.bob)
	id := alice.post("", `"name": "bot"`).sub().ID
	for _, m := range methods {
		body := ""
		if m.verb == http.MethodPut {
			body = w.spec("")
		}
		if strings.HasPrefix(m.path, "/v1/subscriptions/:id") {
			bob.do(m.verb+" "+strings.Replace(m.path, ":id", id, 1), "%s", body).refuses(404)
			bob.do(m.xrpcVerb()+" /xrpc/"+m.nsid()+"?id="+id, "%s", body).refuses(404)
		}
	}
	bob.do("GET /v1/subscriptions/bot").refuses(404)
	equal(t, "bob's list", len(read[wire.SubscriptionList](bob.do(list)).Subscriptions), 0)
	equal(t, "owner, to the admin", w.admin.do("GET /v1/subscriptions/bot").sub().Owner, w.alice.DID)
	equal(t, "owner after the admin's change", w.admin.do("PATCH /v1/subscriptions/bot", `{"batch": null}`).sub().Owner, w.alice.DID)

	// A name belongs to its owner, and the admin's PUT makes its own.
	equal(t, "owner", w.admin.do("PUT /v1/subscriptions/bot", "%s", w.spec("")).is(201).sub().Owner, "admin")
	bob.do("PUT /v1/subscriptions/bot", "%s", w.spec("")).is(201)
	equal(t, "the admin's list", len(read[wire.SubscriptionList](w.admin.do(list)).Subscriptions), 3)
	w.admin.do("DELETE /v1/subscriptions/bot").is(204)
	w.admin.do("DELETE /v1/subscriptions/bot").refuses(409, "use its id")
	equal(t, "alice's", alice.do("GET /v1/subscriptions/bot").sub().ID, id)
}
