//go:build interop

package interop_test

import (
	"encoding/json"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/test/internal/harness"
)

func (n *network) testLogin(t *testing.T) {
	alice := n.newAccount(t, "alice")
	hookd := n.serve(t, alice)
	home := t.TempDir()
	run := func(stdin string, args ...string) (string, error) {
		cmd := harness.Command([]string{"HOME=" + home, "XDG_CONFIG_HOME=" + home}, harness.Binary(t), args...)
		var stderr strings.Builder
		cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
		stdout, err := cmd.Output()
		if err != nil {
			return stderr.String(), err
		}
		return string(stdout), nil
	}

	login := []string{"login", alice.Handle, "--url", hookd.URL, "--plc", n.PLC, "--handle-resolver", n.PDS, "--allow-private"}
	if out, err := run("not-the-password\n", login...); err == nil || !strings.Contains(out, "password") {
		t.Errorf("login with a wrong password: %v: %s", err, out)
	}
	if out, err := run(alice.appPassword(t)+"\n", login...); err != nil {
		t.Fatalf("login: %v: %s", err, out)
	}

	// Neither the address nor a credential is given again.
	in := newInbox(t)
	out, err := run("", "subs", "create", in.URL, "--did", alice.Handle, "--json")
	if err != nil {
		t.Fatalf("subs create: %v: %s", err, out)
	}
	if err := json.Unmarshal([]byte(out), &in.subscription); err != nil || in.subscription.Owner != alice.DID {
		t.Fatalf("subs create printed %s (%v), want a subscription of %s", out, err, alice.DID)
	}
	if err := in.SetSecret(in.subscription.Secret); err != nil {
		t.Fatal(err)
	}
	in.awaitCommit(t, "create", alice.post(t, "from the command line"))
}

// The client talks only to its PDS, which finds hookd through its did:web document and signs each call.
func (n *network) testProxy(t *testing.T) {
	alice := n.newAccount(t, "alice")
	hookd := n.serve(t, alice)
	header := harness.Bearer(alice.AccessJwt)
	header.Set("Atproto-Proxy", hookd.DID+"#hookd")
	xrpc := n.PDS + "/xrpc/dev.hookd."

	in := newInbox(t)
	request := following(alice.DID)
	request["name"], request["url"], request["secret"] = "proxied", in.URL, in.Secret
	created := harness.Call[wire.Subscription](t, http.MethodPost, xrpc+"createSubscription", header, request)
	in.awaitCommit(t, "create", alice.post(t, "through the PDS"))

	got := harness.Call[wire.Subscription](t, http.MethodGet, xrpc+"getSubscription?id=proxied", header, nil)
	if got.ID != created.ID || got.Owner != alice.DID {
		t.Errorf("got %s of %s, want %s of %s", got.ID, got.Owner, created.ID, alice.DID)
	}
	harness.Call[struct{}](t, http.MethodPost, xrpc+"deleteSubscription", header, object{"id": created.ID})
	status, body := harness.Send(t, http.MethodGet, xrpc+"getSubscription?id=proxied", header, nil)
	if status != http.StatusNotFound || !strings.Contains(string(body), "no subscription") {
		t.Errorf("a deleted subscription got %d %s, want hookd's own 404", status, body)
	}
}

func (n *network) testBot(t *testing.T) {
	account, alice := n.newAccount(t, "bot"), n.newAccount(t, "alice")
	hookd := n.serve(t, account)
	bot := harness.Start(t, harness.Command([]string{
		"BOT_HANDLE=" + account.Handle, "BOT_PASSWORD=" + account.appPassword(t), "BOT_PDS=" + n.PDS,
		"HOOKD_URL=" + hookd.URL, "WEBHOOK_URL=", "HOST=127.0.0.1", "PORT=0",
	}, "node", "../../examples/bot/bot.mjs"))
	subscription := bot.Await(t, `subscription (\S+) is active`)

	mention := alice.mention(t, account)
	answered := "answered " + regexp.QuoteMeta(mention.URI)
	bot.Await(t, answered)
	harness.Call[wire.Requeued](t, http.MethodPost, hookd.URL+"/v1/subscriptions/"+subscription+"/replay",
		account.serviceAuth(t, hookd, "replay"), object{"since": "2000-01-01T00:00:00Z"})
	harness.Until(t, "the bot has had the mention twice", func() bool { return len(bot.Find(answered)) == 2 })

	if posts := account.posts(t); len(posts) != 1 || posts[0].Value.Reply.Parent != mention || posts[0].Value.Reply.Root != mention {
		t.Errorf("the bot posted %+v, want one reply to %+v", posts, mention)
	}
}
