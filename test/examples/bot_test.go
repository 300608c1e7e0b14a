//go:build examples

package examples_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/test/internal/harness"
)

// A botTest is a bot's account and its PDS, and another account that mentions it.
type botTest struct {
	hookd          harness.Hookd
	account, alice *simnet.Account
	pds            *botPDS
}

func newBotTest(t *testing.T, hookd harness.Hookd, network *simnet.Network, handle string) *botTest {
	account := network.NewAccount(handle)
	return &botTest{hookd: hookd, account: account, alice: network.NewAccount("alice." + handle), pds: newBotPDS(t, account)}
}

func (b *botTest) start(t *testing.T, host, webhookURL string) *harness.Process {
	return harness.Start(t, harness.Command([]string{
		"BOT_HANDLE=@" + b.account.Handle(), "BOT_PASSWORD=secret", "BOT_PDS=" + b.pds.url, "HOOKD_URL=" + b.hookd.URL + "/",
		"WEBHOOK_URL=" + webhookURL, "WEBHOOK_SECRET=", "HOST=" + host, "PORT=0",
	}, "node", "../../examples/bot/bot.mjs"))
}

func (b *botTest) startRecorded(t *testing.T) (bot *harness.Process, rec *recorder, subscription string) {
	rec = newRecorder(t)
	bot = b.start(t, "127.0.0.1", rec.url)
	rec.forwardTo(bot.Await(t, listening))
	return bot, rec, bot.Await(t, active)
}

// mention returns the post's URI once the bot has answered it.
func (b *botTest) mention(t *testing.T, bot *harness.Process) string {
	uri := b.alice.Write(simnet.Mention(b.account, "hello")).URI
	bot.Await(t, "answered "+regexp.QuoteMeta(uri))
	return uri
}

const active = `subscription (\S+) is active`

func testBot(t *testing.T, hookd harness.Hookd, network *simnet.Network) {
	b := newBotTest(t, hookd, network, "bot.test")
	var subscription string
	var mentions []string
	var genuine request
	t.Run("first start", func(t *testing.T) {
		bot, rec, id := b.startRecorded(t)
		subscription = id
		b.alice.Write(simnet.Reply(b.account.Write(simnet.Post("news")), "a reply is no mention"))
		b.alice.Write(simnet.Create(simnet.Posts, simnet.Record{"text": b.account.DID, "facets": []any{nil, "odd"}}))
		first := b.mention(t, bot)
		genuine = rec.request(t, first)
		rec.mustRefuse(t, "a tampered body", genuine.replacing(`"id":"evt_`, `"id":"evt_x`))
		rec.mustAccept(t, "a repeat", genuine)
		b.pds.expireSession()
		mentions = append(mentions, first, b.mention(t, bot))
	})
	t.Run("restart", func(t *testing.T) {
		bot, rec, id := b.startRecorded(t)
		if id != subscription {
			t.Errorf("made subscription %s beside %s", id, subscription)
		}
		rec.mustAccept(t, "a request signed before the restart", genuine)
		mentions = append(mentions, b.mention(t, bot))
	})
	if got := b.pds.answered(); !slices.Equal(got, mentions) {
		t.Errorf("replied to %q, want one reply to each of %q", got, mentions)
	}
}

// The author's handle is not in the post, and the bot's PDS answers no look-up, so only the event's context can give it.
func testBotGreetsByHandle(t *testing.T, hookd harness.Hookd, network *simnet.Network) {
	b := newBotTest(t, hookd, network, "greeter.test")
	bot := b.start(t, "127.0.0.1", "")
	bot.Await(t, active)
	mustAnswer := func(want string) {
		t.Helper()
		if got := b.pds.replyTo(b.mention(t, bot)); got != want {
			t.Errorf("the reply is %q, want %q", got, want)
		}
	}
	mustAnswer("You called, alice.greeter.test?")
	b.alice.SetHandle("renamed.greeter.test")
	mustAnswer("You called, renamed.greeter.test?")
	b.alice = network.NewAccount("")
	mustAnswer("You called?")
}

// With no WEBHOOK_URL, the bot registers the address on which it listens.
func testBotOnIPv6(t *testing.T, hookd harness.Hookd, network *simnet.Network) {
	needIPv6(t)
	b := newBotTest(t, hookd, network, "bot6.test")
	bot := b.start(t, "::1", "")
	bot.Await(t, active)
	b.mention(t, bot)
}

func testBotWithAFailingPDS(t *testing.T, hookd harness.Hookd, network *simnet.Network) {
	b := newBotTest(t, hookd, network, "unlucky.test")
	b.pds.failNext(pdsFailure{status: 503}) // The bot must outlast this at its first login.
	bot, rec, _ := b.startRecorded(t)
	genuine := rec.request(t, b.mention(t, bot))

	inAMinute := time.Now().Add(time.Minute)
	reset := http.Header{"Ratelimit-Reset": {strconv.FormatInt(inAMinute.Unix(), 10)}}
	expired := pdsFailure{status: 400, body: `{"error": "ExpiredToken"}`}
	for name, c := range map[string]struct {
		failures []pdsFailure
		status   int
		waits    bool // whether the bot must ask hookd to wait for about a minute
	}{
		"429 with a reset time":     {[]pdsFailure{{429, reset, `{"error": "RateLimitExceeded"}`}}, 429, true},
		"429 with seconds":          {[]pdsFailure{{429, http.Header{"Retry-After": {"60"}}, "slow down"}}, 429, true},
		"429 with no advice":        {[]pdsFailure{{status: 429}}, 429, false},
		"503 with a date":           {[]pdsFailure{{503, http.Header{"Retry-After": {inAMinute.UTC().Format(http.TimeFormat)}}, ""}}, 503, true},
		"500 within the limit":      {[]pdsFailure{{500, reset, `{"error": "InternalServerError"}`}}, 503, false},
		"a proxy's page":            {[]pdsFailure{{status: 502, body: "<html>"}}, 503, false},
		"a proxy's page with 200":   {[]pdsFailure{{status: 200, body: "<html>"}}, 503, false},
		"no answer":                 {[]pdsFailure{{}}, 503, false},
		"a deactivated account":     {[]pdsFailure{{status: 400, body: `{"error": "AccountDeactivated"}`}}, 503, false},
		"an expired session":        {[]pdsFailure{expired}, 204, false},
		"a revoked session":         {[]pdsFailure{{status: 401, body: `{"error": "AuthenticationRequired"}`}}, 204, false},
		"a rate-limited login":      {[]pdsFailure{expired, {429, reset, `{"error": "RateLimitExceeded"}`}}, 429, true},
		"a refused login":           {[]pdsFailure{expired, {status: 400, body: `{"error": "InvalidRequest"}`}}, 503, false},
		"a reply that is not valid": {[]pdsFailure{{status: 400, body: `{"error": "InvalidRequest"}`}}, 422, false},
	} {
		b.pds.failNext(c.failures...)
		req, err := http.NewRequestWithContext(harness.Context(t), http.MethodPost, rec.target, bytes.NewReader(genuine.body))
		if err != nil {
			t.Fatal(err)
		}
		req.Header = genuine.header
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
		wait, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
		if resp.StatusCode != c.status || c.waits != (wait > 0) || wait > 61 {
			t.Errorf("%s: the bot answered %d with Retry-After %q, want %d", name, resp.StatusCode, resp.Header.Get("Retry-After"), c.status)
		}
	}
}

// A pdsFailure is one answer of the PDS. With a status of 0, the PDS closes the connection instead.
type pdsFailure struct {
	status int
	header http.Header
	body   string
}

// A botPDS adds the account methods that the bots call, which the simulated network lacks.
// The interop test runs the bot against a real PDS.
type botPDS struct {
	url string

	mu       sync.Mutex
	session  int
	failures []pdsFailure      // the answers to the next requests
	parents  map[string]string // the URI that each reply answers, by record key
	texts    map[string]string // of each reply, by the URI that it answers
}

func newBotPDS(t *testing.T, account *simnet.Account) *botPDS {
	p := &botPDS{parents: map[string]string{}, texts: map[string]string{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var in struct {
			RKey   string
			Record struct {
				Text  string
				Reply struct{ Parent struct{ URI string } }
			}
		}
		_ = json.NewDecoder(r.Body).Decode(&in) // A GET has no body.
		p.mu.Lock()
		defer p.mu.Unlock()
		if len(p.failures) > 0 {
			failure := p.failures[0]
			p.failures = p.failures[1:]
			if failure.status == 0 {
				panic(http.ErrAbortHandler)
			}
			maps.Copy(w.Header(), failure.header)
			w.WriteHeader(failure.status)
			_, _ = io.WriteString(w, failure.body)
			return
		}
		out, session := map[string]string{}, strconv.Itoa(p.session)
		switch {
		case r.URL.Path == "/xrpc/com.atproto.server.createSession":
			out["did"], out["accessJwt"] = account.DID, session
		case r.Header.Get("Authorization") != "Bearer "+session:
			w.WriteHeader(http.StatusBadRequest)
			out["error"] = "ExpiredToken"
		case r.URL.Path == "/xrpc/com.atproto.server.getServiceAuth":
			out["token"] = account.Token(r.FormValue("aud"), r.FormValue("lxm"))
		case r.URL.Path == "/xrpc/com.atproto.repo.putRecord" || r.URL.Path == "/xrpc/com.atproto.repo.createRecord":
			p.parents[cmp.Or(in.RKey, strconv.Itoa(len(p.parents)))] = in.Record.Reply.Parent.URI
			p.texts[in.Record.Reply.Parent.URI] = in.Record.Text
		default:
			t.Errorf("the bot asked its PDS for %s", r.URL)
			w.WriteHeader(http.StatusNotImplemented)
		}
		_ = json.NewEncoder(w).Encode(out)
	}))
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func (p *botPDS) failNext(failures ...pdsFailure) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failures = failures
}

func (p *botPDS) expireSession() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.session++
}

func (p *botPDS) replyTo(uri string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.texts[uri]
}

// answered lists each reply's parent. Record keys sort by time, so the oldest comes first.
func (p *botPDS) answered() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Sorted(maps.Values(p.parents))
}
