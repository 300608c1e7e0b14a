//go:build examples

// Package examples_test runs each example against the real hookd, on a simulated network.
// It needs python3, node, and `npm ci` in examples/.
package examples_test

import (
	"net"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/test/internal/harness"
)

const listening = `listening on (http://\S+)`

func TestMain(m *testing.M) { harness.Main(m) }

func TestExamples(t *testing.T) {
	network, err := simnet.New(simnet.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(network.Close)
	// Everyone is a guest, so nothing is delivered to an example that cannot answer a challenge.
	upstream := harness.Upstream{Relay: network.URL, PLC: network.URL, HandleResolver: network.URL, Labeler: network.NewLabeler("").DID}
	hookd := harness.Serve(t, upstream, "--allow", "*")
	goReceiver, err := harness.Build(t.TempDir(), "examples/go")
	if err != nil {
		t.Fatal(err)
	}

	for name, command := range map[string][]string{
		"node":       {"node", "../../examples/node/receiver.mjs"},
		"python":     {"python3", "../../examples/python/receiver.py"},
		"go":         {goReceiver},
		"typescript": {"node", "../../examples/typescript/receiver.ts"},
		"fetch":      {"node", "testdata/serverless.mjs"},
	} {
		t.Run(name, func(t *testing.T) { testReceiver(t, hookd, network.NewAccount(""), "127.0.0.1", command) })
		t.Run(name+" on IPv6", func(t *testing.T) {
			needIPv6(t)
			testReceiver(t, hookd, network.NewAccount(""), "::1", command)
		})
	}
	t.Run("appview", func(t *testing.T) { testAppView(t, hookd, network) })
	t.Run("bot", func(t *testing.T) { testBot(t, hookd, network) })
	t.Run("bot greets by handle", func(t *testing.T) { testBotGreetsByHandle(t, hookd, network) })
	t.Run("bot on IPv6", func(t *testing.T) { testBotOnIPv6(t, hookd, network) })
	t.Run("bot with a failing PDS", func(t *testing.T) { testBotWithAFailingPDS(t, hookd, network) })
}

func needIPv6(t *testing.T) {
	listener, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skipf("this machine has no IPv6 loopback: %v", err)
	}
	listener.Close()
}

func testReceiver(t *testing.T, hookd harness.Hookd, alice *simnet.Account, host string, command []string) {
	secret := deliver.NewSecret()
	example := harness.Start(t, harness.Command([]string{"WEBHOOK_SECRET=" + secret, "HOST=" + host, "PORT=0"}, command[0], command[1:]...))
	rec := newRecorder(t)
	rec.forwardTo(example.Await(t, listening))
	post := func(text string) string {
		uri := alice.Write(simnet.Post(text)).URI
		example.Await(t, regexp.QuoteMeta(uri))
		return uri
	}
	call := func(method, path string, body harness.Object) wire.Subscription {
		token := alice.Token(hookd.DID, "dev.hookd."+method)
		return harness.Call[wire.Subscription](t, http.MethodPost, hookd.URL+path, harness.Bearer(token), body)
	}

	sub := call("createSubscription", "/v1/subscriptions", harness.Object{
		"url": rec.url, "secret": secret, "filters": []harness.Object{{"dids": []string{alice.DID}}},
	})
	if sub.State != wire.Active {
		t.Fatalf("the subscription is %s: %s", sub.State, sub.StateReason)
	}

	first := post("héllo 🎉 \u2028 <b>") // text that changes if the body is parsed and encoded again
	genuine := rec.request(t, first)
	rec.mustRefuse(t, "a tampered body", genuine.replacing(`"id":"evt_`, `"id":"evt_x`))
	rec.mustRefuse(t, "no signature", request{body: genuine.body})
	rec.mustRefuse(t, "another secret's signature", signed(t, genuine, deliver.NewSecret(), time.Now()))
	rec.mustRefuse(t, "an hour-old signature", signed(t, genuine, secret, time.Now().Add(-time.Hour)))
	rec.mustAccept(t, "a repeat", genuine)
	rec.mustAccept(t, "a repeat in another batch", signed(t, genuine, secret, time.Now()))

	// The example still has the old secret, whose signature now comes second.
	call("rotateSecret", "/v1/subscriptions/"+sub.ID+"/rotate-secret", harness.Object{})
	second := post("after the rotation")

	if got, want := example.Find(`^evt_\S+ commit (\S+)$`), []string{first, second}; !slices.Equal(got, want) {
		t.Errorf("handled %q, want %q", got, want)
	}
}

// signed puts r's body under a new webhook id and signature.
func signed(t *testing.T, r request, secret string, at time.Time) request {
	t.Helper()
	webhook, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		t.Fatal(err)
	}
	signature, err := webhook.Sign("msg_other", at, r.body)
	if err != nil {
		t.Fatal(err)
	}
	return request{body: r.body, header: http.Header{
		"Webhook-Id":        {"msg_other"},
		"Webhook-Timestamp": {strconv.FormatInt(at.Unix(), 10)},
		"Webhook-Signature": {signature},
	}}
}
