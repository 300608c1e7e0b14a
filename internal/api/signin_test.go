package api

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/hookd/hookd/internal/api/oauth"
	"github.com/hookd/hookd/internal/guard"
	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
)

// A browser is the dashboard's page at one origin, with its cookie.
type browser struct {
	w      *world
	origin string
	cookie *http.Cookie
}

func (w *world) browser() *browser { return &browser{w: w, origin: "https://hookd.test"} }

func (b *browser) post(step string, body any) reply {
	b.w.t.Helper()
	c := b.w.bearer("")
	if c.header = (http.Header{"Sec-Fetch-Site": {"same-origin"}}); b.cookie != nil {
		c.header.Set("Cookie", b.cookie.Name+"="+b.cookie.Value)
	}
	r := c.do("POST /oauth/"+step, "%s", must(json.Marshal(body)))
	if set := r.header.Get("Set-Cookie"); set != "" {
		if b.cookie = must(http.ParseSetCookie(set)); b.cookie.MaxAge < 0 {
			b.cookie = nil
		}
	}
	return r
}

func (b *browser) start(typed string) reply {
	b.w.t.Helper()
	return b.post("start", wire.SignInRequest{Account: typed, Origin: b.origin})
}

// approve starts a sign-in and approves it, and returns the callback's query.
func (b *browser) approve(server *authServer, a *simnet.Account) url.Values {
	b.w.t.Helper()
	_, callback := server.approve(read[wire.SignInRedirect](b.start(a.Handle())).URL, a.DID)
	return callback
}

func (b *browser) finish(callback url.Values) reply {
	b.w.t.Helper()
	return b.post("finish", wire.SignInCallback{Query: callback.Encode()})
}

func (b *browser) signIn(server *authServer, a *simnet.Account) client {
	b.w.t.Helper()
	return b.w.bearer(read[wire.Session](b.finish(b.approve(server, a))).Token)
}

func (b *browser) editCookie(edit func(*oauth.Pending)) {
	var pending oauth.Pending
	if err := json.Unmarshal(must(base64.RawURLEncoding.DecodeString(b.cookie.Value)), &pending); err != nil {
		b.w.t.Fatal(err)
	}
	edit(&pending)
	b.cookie.Value = base64.RawURLEncoding.EncodeToString(must(json.Marshal(pending)))
}

func TestSignInByOAuth(t *testing.T) {
	w := newWorld(t)
	pds, entryway, b := newAuthServer(t, w.alice), newAuthServer(t), w.browser()
	pds.set(resourcePath, "authorization_servers", []string{entryway.URL})

	approveURL := read[wire.SignInRedirect](b.start(" \u202a@Alice.Test\u202c ")).URL
	if c := b.cookie; c.Name != "__Host-hookd-sign-in" || !c.HttpOnly || !c.Secure || c.Path != "/" || c.SameSite != http.SameSiteLaxMode || c.MaxAge != 900 {
		t.Errorf("the cookie is %v", c)
	}
	pushed, callback := entryway.approve(approveURL, w.alice.DID)
	equal(t, "scope", pushed.Get("scope"), "atproto")
	equal(t, "login_hint", pushed.Get("login_hint"), "alice.test")
	equal(t, "the page that approves", approveURL, entryway.URL+"/authorize?"+url.Values{"client_id": pushed["client_id"], "request_uri": callback["code"]}.Encode())
	equal(t, "metadata", strings.TrimSpace(string(w.bearer("").do("GET /oauth-client-metadata.json").is(200).body)),
		fmt.Sprintf(`{"client_id":%q,"application_type":"web","grant_types":["authorization_code"],"scope":"atproto","response_types":["code"],`+
			`"redirect_uris":[%q],"token_endpoint_auth_method":"none","dpop_bound_access_tokens":true,"client_name":"hookd","client_uri":"https://hookd.test"}`,
			pushed.Get("client_id"), pushed.Get("redirect_uri")))

	w.dir = t.TempDir() // Another node, which shares nothing with the first, gets the callback.
	w.restart()
	kept := *b
	session := read[wire.Session](b.finish(callback))
	if session.DID != w.alice.DID || session.Handle != "alice.test" || b.cookie != nil {
		t.Errorf("signed in as %s, %s, with the cookie %v", session.DID, session.Handle, b.cookie)
	}
	equal(t, "owner", w.bearer(session.Token).post("").is(201).sub().Owner, w.alice.DID)
	kept.finish(callback).refuses(400, "did not confirm", "Invalid code")

	backup := httptest.NewRecorder()
	if err := w.options.DB.Backup(backup); err != nil {
		t.Fatal(err)
	}
	w.stop()
	for _, secret := range []string{pdsAccessToken, session.Token, callback.Get("code")} {
		if bytes.Contains(backup.Body.Bytes(), []byte(secret)) || strings.Contains(w.log.String(), secret) {
			t.Errorf("the database or the log holds %s", secret)
		}
	}
}

func TestSignInObeysAllow(t *testing.T) {
	w := newWorld(t, func(o *Options) { o.Guests.Subscriptions = 1 })
	server, b := newAuthServer(t, w.alice, w.guest), w.browser()
	guest, alice := b.signIn(server, w.guest), b.signIn(server, w.alice)
	guest.create()
	guest.post("").refuses(403)
	alice.create()
	alice.create()

	callback := b.approve(server, w.guest)
	w.restart(func(o *Options) { o.Allow = []string{"alice.test"} })
	asked := server.requests.Load()
	guest.do("GET /v1/sets").refuses(403, "--allow")
	b.finish(callback).refuses(403, "--allow")
	b.start("guest.test").refuses(403, w.guest.DID, "--allow")
	equal(t, "requests for a stranger", server.requests.Load(), asked)
	guest.do("POST /oauth/sign-out").is(204)
	b.signIn(server, w.alice).do("GET /v1/sets").is(200)

	w.restart(func(o *Options) { o.Allow = nil })
	b.start("alice.test").refuses(403, "no account", "--allow", "admin token")
}

func TestSignInExplainsWhatWasTyped(t *testing.T) {
	w := newWorld(t)
	newAuthServer(t, w.alice)
	b := w.browser()
	for _, typed := range []string{w.alice.DID, "https://bsky.app/profile/alice.test", "at://alice.test", "ALICE.TEST."} {
		b.start(typed).is(200)
	}
	b.start("alice").refuses(400, "did you mean alice.bsky.social")
	b.start("alice@example.test").refuses(400, "email address")
	b.start("").refuses(400, "empty")
	b.start("nobody.test").refuses(400, "nobody.test does not resolve")
	b.start("did:plc:aaaaaaaaaaaaaaaaaaaaaaaa").refuses(400, "does not exist")
	b.start("bob.test").refuses(400, "did not say where to sign in by OAuth")
}

func TestSignInRefusesABadServer(t *testing.T) {
	w := newWorld(t)
	other := newAuthServer(t)
	for i, c := range []struct {
		spoil  func(*authServer)
		status int
		says   string
	}{
		{func(s *authServer) { s.answerWith(resourcePath, 200, "<html>") }, 400, "other than the JSON"},
		{func(s *authServer) { s.answerWith(resourcePath, 502, "") }, 503, "answered 502"},
		{func(s *authServer) { s.Close() }, 503, "did not answer"},
		{func(s *authServer) {
			s.handle(resourcePath, http.RedirectHandler(other.URL+resourcePath, http.StatusFound).ServeHTTP)
		}, 400, "answered 302"},
		{func(s *authServer) { s.set(resourcePath, "padding", strings.Repeat("x", 64<<10)) }, 400, "more than 64 KiB"},
		{func(s *authServer) { s.set(resourcePath, "authorization_servers", nil) }, 400, "one OAuth server"},
		{func(s *authServer) { s.set(resourcePath, "authorization_servers", []string{s.URL + "/path?"}) }, 400, "one OAuth server"},
		{func(s *authServer) { s.set(serverPath, "issuer", other.URL) }, 400, "says that it is"},
		{func(s *authServer) { s.set(serverPath, "scopes_supported", []string{"openid"}) }, 400, "atproto's kind"},
		{func(s *authServer) { s.set(serverPath, "authorization_endpoint", "javascript://x/%0Aalert(1)") }, 400, "sign-in page"},
		{func(s *authServer) { s.answerWith(pushPath, 400, `{"error": "invalid_client_metadata"}`) }, 400, "fetch https://hookd.test/oauth-client-metadata.json, so check --public-url"},
		{func(s *authServer) { s.answerWith(pushPath, 400, `{"error": "x", "error_description": "not\ntoday"}`) }, 400, `saying "not today"`},
		{func(s *authServer) { s.answerWith(pushPath, 400, `{"error": "use_dpop_nonce"}`) }, 400, "did not begin"},
		{func(s *authServer) {
			s.handle(pushPath, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("DPoP-Nonce", strings.Repeat("n", 4000))
				fmt.Fprint(w, "{}")
			})
		}, 400, "more than a browser can keep"},
	} {
		account, b := w.network.NewAccount(fmt.Sprintf("user%d.test", i)), w.browser()
		c.spoil(newAuthServer(t, account))
		b.start(account.Handle()).refuses(c.status, c.says)
		equal(t, "cookie", b.cookie, nil)
	}
	equal(t, "requests that followed a redirect", other.requests.Load(), 0)
}

func TestSignInGoesThroughTheGuard(t *testing.T) {
	w := newWorld(t, func(o *Options) { o.Guard = guard.Policy{} })
	server := newAuthServer(t, w.alice)
	w.browser().start("alice.test").refuses(400, "may not ask", "--allow-private")
	equal(t, "requests", server.requests.Load(), 0)
}

func TestSignInRefusesABadCallback(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func(*browser, *authServer, url.Values)
		says  string
	}{
		"no cookie":       {func(b *browser, _ *authServer, _ url.Values) { b.cookie = nil }, "no sign-in under way"},
		"garbled cookie":  {func(b *browser, _ *authServer, _ url.Values) { b.cookie.Value = b.cookie.Value[:50] }, "no sign-in under way"},
		"another's start": {func(b *browser, _ *authServer, _ url.Values) { b.start("alice.test") }, "not the sign-in that this browser began"},
		"no state":        {func(_ *browser, _ *authServer, q url.Values) { q.Del("state") }, "not the sign-in that this browser began"},
		"no issuer":       {func(_ *browser, _ *authServer, q url.Values) { q.Del("iss") }, "the answer is from"},
		"another issuer":  {func(_ *browser, s *authServer, q url.Values) { q.Set("iss", s.URL+"0") }, "the answer is from"},
		"denied":          {func(_ *browser, _ *authServer, q url.Values) { q.Set("error", "access_denied") }, "not approved"},
		"failed":          {func(_ *browser, _ *authServer, q url.Values) { q.Set("error", "server_error") }, `saying "server_error"`},
		"no code":         {func(_ *browser, _ *authServer, q url.Values) { q.Del("code") }, "no reason given"},
		"another code":    {func(_ *browser, _ *authServer, q url.Values) { q.Set("code", "x") }, "Invalid code"},
		"another subject": {func(b *browser, s *authServer, _ url.Values) { s.set(tokenPath, "sub", b.w.bob.DID) }, "but approved as"},
		"no subject":      {func(_ *browser, s *authServer, _ url.Values) { s.set(tokenPath, "sub", nil) }, "but approved as"},
		"no scope":        {func(_ *browser, s *authServer, _ url.Values) { s.set(tokenPath, "scope", "atproto-like") }, "did not grant"},
		"a server vouches for another's account": {func(b *browser, s *authServer, _ url.Values) {
			newAuthServer(b.w.t, b.w.bob)
			b.editCookie(func(p *oauth.Pending) { p.DID = b.w.bob.DID })
			s.set(tokenPath, "sub", b.w.bob.DID)
		}, "signs in at"},
		"the account has moved": {func(b *browser, _ *authServer, _ url.Values) {
			newAuthServer(b.w.t, b.w.alice)
			b.w.options.Resolver.Invalidate(b.w.alice.DID)
		}, "signs in at"},
		"a loopback client at a public hookd": {func(b *browser, _ *authServer, _ url.Values) {
			b.editCookie(func(p *oauth.Pending) { p.Origin = "http://127.0.0.1:8080" })
		}, "only at hookd's public URL"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			server, b := newAuthServer(t, w.alice), w.browser()
			callback := b.approve(server, w.alice)
			c.spoil(b, server, callback)
			b.finish(callback).refuses(400, c.says)
		})
	}
}

func TestSignInBelongsToOneBrowser(t *testing.T) {
	w := newWorld(t)
	server, b := newAuthServer(t, w.alice), w.browser()
	callback := b.approve(server, w.alice)
	b.finish(url.Values{"state": {"stray"}, "error": {"x"}, "error_description": {"call this number"}}).refuses(400, "not the sign-in")
	b.finish(callback).is(200)

	otherSite := w.bearer("").with("Sec-Fetch-Site", "cross-site")
	otherSite.do("POST /oauth/start", `{"account": "alice.test", "origin": "https://hookd.test"}`).refuses(403, "own dashboard")
}

func TestSignInChoosesItsClient(t *testing.T) {
	w := newWorld(t)
	server := newAuthServer(t, w.alice)
	const cannotWork = "--public-url to be https://"
	for _, c := range []struct{ publicURL, origin, redirect, page, refusal string }{
		{"https://hookd.test:443/sub", "https://hookd.test", "https://hookd.test/sub/oauth/callback", "https://hookd.test/sub/", ""},
		{"http://localhost:8080", "http://127.0.0.1:9000", "http://127.0.0.1:9000/oauth/callback", "http://127.0.0.1:9000/", ""},
		{"http://localhost:8080", "http://[::1]:8080", "http://[::1]:8080/oauth/callback", "http://[::1]:8080/", ""},
		{"http://localhost:8080", "http://localhost:9000", "http://127.0.0.1:9000/oauth/callback?page=localhost", "http://localhost:9000/", ""},
		{"http://localhost:80", "http://localhost", "http://127.0.0.1/oauth/callback?page=localhost", "http://localhost/", ""},
		{publicURL: "https://hookd.test", origin: "https://other.test", refusal: "open https://hookd.test"},
		{publicURL: "https://hookd.test", origin: "http://localhost:8080", refusal: "open https://hookd.test"},
		{publicURL: "http://localhost:8080", origin: "https://hookd.test", refusal: cannotWork},
		{publicURL: "http://localhost:8080", origin: "http://127.0.0.1:8080@other.test", refusal: cannotWork},
		{publicURL: "http://hookd.test", origin: "http://hookd.test", refusal: cannotWork},
		{publicURL: "https://hookd.test:8443", origin: "https://hookd.test:8443", refusal: cannotWork},
		{publicURL: "https://192.0.2.1", origin: "https://192.0.2.1", refusal: cannotWork},
	} {
		w.restart(func(o *Options) { o.PublicURL = c.publicURL })
		b := &browser{w: w, origin: c.origin}
		if c.refusal != "" {
			b.start("alice.test").refuses(400, c.refusal)
			continue
		}
		pushed, callback := server.approve(read[wire.SignInRedirect](b.start("alice.test")).URL, w.alice.DID)
		equal(t, "redirect_uri", pushed.Get("redirect_uri"), c.redirect)
		if strings.HasPrefix(c.redirect, "http://") {
			equal(t, "client_id", pushed.Get("client_id"), "http://localhost?"+url.Values{"redirect_uri": {c.redirect}, "scope": {"atproto"}}.Encode())
			equal(t, "a Secure cookie", b.cookie.Secure, false)
			w.bearer("").do("GET /oauth-client-metadata.json").refuses(404, "loopback")
		}

		redirect, answer := must(url.Parse(c.redirect)), httptest.NewRecorder()
		query := strings.TrimPrefix(redirect.RawQuery+"&"+callback.Encode(), "&")
		w.handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "http://"+redirect.Host+oauth.CallbackPath+"?"+query, nil))
		equal(t, "the page", must(redirect.Parse(answer.Header().Get("Location"))).String(), c.page+"#oauth="+url.QueryEscape(query))
		b.finish(callback).is(200)
	}
}

func TestSignInIsBounded(t *testing.T) {
	w := newWorld(t, func(o *Options) { o.TrustFlyClientIP = true })
	server := newAuthServer(t, w.alice)
	start := func(address int, account string) reply {
		c := w.bearer("").with("Fly-Client-Ip", fmt.Sprintf("192.0.2.%d", address)) // This is only counted, and never dialled.
		return c.do("POST /oauth/start", `{"account": %q, "origin": "https://hookd.test"}`, account)
	}
	start(0, strings.Repeat("a", maxSignInBodyBytes)).refuses(400, "8 KiB")
	if statuses := together(2*signInStepsPerMinute, func(int) reply { return start(1, "") }); statuses[400] < signInStepsPerMinute || statuses[429] == 0 {
		t.Errorf("one address got %v", statuses)
	}

	var arrived, starts sync.WaitGroup
	release := make(chan struct{})
	arrived.Add(maxSignInSteps)
	server.handle(resourcePath, func(http.ResponseWriter, *http.Request) {
		arrived.Done()
		<-release
	})
	for i := range maxSignInSteps {
		starts.Go(func() { start(2+i, "alice.test") })
	}
	arrived.Wait()
	start(100, "alice.test").refuses(503, "too many sign-ins")
	w.as(w.alice).do("GET /v1/sets").is(200)
	close(release)
	starts.Wait()
	server.handle(resourcePath, nil)
	start(100, "alice.test").is(200)
}
