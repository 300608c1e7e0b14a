//go:build examples

package examples_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/test/internal/harness"
)

func testBot(t *testing.T, hookd harness.Hookd, network *simnet.Network) {
	alice, account := network.NewAccount("alice.test"), network.NewAccount("bot.test")
	pds := newBotPDS(t, account)
	start := func(t *testing.T) (*harness.Process, *recorder, string) {
		rec := newRecorder(t)
		bot := harness.Start(t, harness.Command([]string{
			"BOT_HANDLE=@bot.test", "BOT_PASSWORD=secret", "BOT_PDS=" + pds.url,
			"HOOKD_URL=" + hookd.URL + "/", "WEBHOOK_URL=" + rec.url, "HOST=127.0.0.1", "PORT=0",
		}, "node", "../../examples/bot/bot.mjs"))
		rec.forwardTo(bot.Await(t, listening))
		return bot, rec, bot.Await(t, `subscription (\S+) is active`)
	}
	mention := func(t *testing.T, bot *harness.Process) string {
		uri := alice.Write(simnet.Mention(account, "hello")).URI
		bot.Await(t, "answered "+regexp.QuoteMeta(uri))
		return uri
	}

	var subscription string
	var mentions []string
	t.Run("first start", func(t *testing.T) {
		bot, rec, id := start(t)
		subscription = id
		alice.Write(simnet.Reply(account.Write(simnet.Post("news")), "a reply is no mention"))
		alice.Write(simnet.Create(simnet.Posts, simnet.Record{"text": account.DID, "facets": []any{nil, "odd"}}))
		first := mention(t, bot)
		genuine := rec.request(t, first)
		rec.mustRefuse(t, "a tampered body", genuine.replacing(`"id":"evt_`, `"id":"evt_x`))
		rec.mustAccept(t, "a repeat", genuine)
		pds.expireSession()
		mentions = append(mentions, first, mention(t, bot))
	})
	t.Run("restart", func(t *testing.T) {
		bot, _, id := start(t)
		if id != subscription {
			t.Errorf("made subscription %s beside %s", id, subscription)
		}
		mentions = append(mentions, mention(t, bot))
	})
	if got := pds.answered(); !slices.Equal(got, mentions) {
		t.Errorf("replied to %q, want one reply to each of %q", got, mentions)
	}
}

// A botPDS adds the three account methods that the bot calls, which the simulated network lacks.
// The interop test runs the bot against a real PDS.
type botPDS struct {
	url string

	mu      sync.Mutex
	session int
	parents map[string]string // the URI that each reply answers, by record key
}

func newBotPDS(t *testing.T, account *simnet.Account) *botPDS {
	p := &botPDS{parents: map[string]string{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var in struct {
			RKey   string
			Record struct {
				Reply struct{ Parent struct{ URI string } }
			}
		}
		_ = json.NewDecoder(r.Body).Decode(&in) // a GET has none
		p.mu.Lock()
		defer p.mu.Unlock()
		out, session := map[string]string{}, strconv.Itoa(p.session)
		switch {
		case r.URL.Path == "/xrpc/com.atproto.server.createSession":
			out["did"], out["accessJwt"] = account.DID, session
		case r.Header.Get("Authorization") != "Bearer "+session:
			w.WriteHeader(http.StatusBadRequest)
			out["error"] = "ExpiredToken"
		case r.URL.Path == "/xrpc/com.atproto.server.getServiceAuth":
			out["token"] = account.Token(r.FormValue("aud"), r.FormValue("lxm"))
		case r.URL.Path == "/xrpc/com.atproto.repo.putRecord":
			p.parents[in.RKey] = in.Record.Reply.Parent.URI
		default:
			w.WriteHeader(http.StatusNotImplemented)
		}
		_ = json.NewEncoder(w).Encode(out)
	}))
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func (p *botPDS) expireSession() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.session++
}

// answered lists each reply's parent. Record keys sort by time, so the oldest comes first.
func (p *botPDS) answered() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Sorted(maps.Values(p.parents))
}
