//go:build browser

package dashboard_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/api"
	"github.com/hookd/hookd/internal/server"
	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
)

const adminToken = "admin+token/for=tests" // with the characters that a URL parser would change

// A world is the real service on a simulated network, with a receiver and a browser.
type world struct {
	*tab
	config   server.Config
	hookd    *server.Server
	stop     func()
	network  *simnet.Network
	alice    *simnet.Account
	labeler  *simnet.Labeler
	receiver *simnet.Receiver
}

func newWorld(t *testing.T, changes ...func(*server.Config)) *world {
	t.Helper()
	t.Parallel()
	network, err := simnet.New(simnet.Options{})
	must(t, err)
	t.Cleanup(network.Close)
	labeler := network.NewLabeler("labeler.test")
	receiver, err := simnet.NewReceiver()
	must(t, err)
	t.Cleanup(receiver.Close)

	w := &world{network: network, labeler: labeler, receiver: receiver, config: server.Config{
		Listen: "127.0.0.1:0", Data: t.TempDir(), AdminToken: adminToken, AllowPrivate: true, Allow: []string{"*"},
		Relay: network.URL, PLC: network.URL, HandleResolver: network.URL, Jetstream: network.URL,
		Labeler: labeler.DID,
		Guests:  api.Quotas{Subscriptions: 10, Accounts: 1000, Labelers: 3, CallsPerMinute: 60}, GuestEventsPerSecond: 10,
		Version: "dev", Log: slog.New(slog.DiscardHandler),
	}}
	for _, change := range changes {
		change(&w.config)
	}
	w.start(t)
	w.tab, w.alice = newTab(t), network.NewAccount("alice.test")
	return w
}

// start also starts hookd again after stop, on the same data.
func (w *world) start(t *testing.T) {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	t.Cleanup(cancel)
	hookd, err := server.Start(ctx, w.config)
	must(t, err)
	w.hookd, w.stop = hookd, sync.OnceFunc(func() {
		cancel()
		must(t, hookd.Wait())
	})
	t.Cleanup(w.stop)
	awaitReader(t, w.network.Relay)
	ready := eventually(func() bool { // A cluster's node answers nothing else until it has joined.
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, hookd.URL()+"/readyz", nil)
		must(t, err)
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		must(t, response.Body.Close())
		return response.StatusCode == http.StatusOK
	})
	if !ready {
		t.Fatal("hookd is not ready")
	}
}

func awaitReader(t *testing.T, stream *simnet.Stream) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), waitTimeout)
	defer cancel()
	must(t, stream.WaitReaders(ctx, 1))
}

func (w *world) signIn(token string) {
	w.t.Helper()
	w.open(w.hookd.URL() + "/#token=" + token)
	w.see("Upstreams")
}

func (w *world) guestKey() wire.Key {
	w.t.Helper()
	return call[wire.Key](w, w.alice.Token(w.hookd.ServiceDID(), "dev.hookd.createKey"), http.MethodPost, "keys", &wire.KeyRequest{})
}

// takeSecret gives the receiver the secret that is showing, and puts it away.
func (w *world) takeSecret() string {
	w.t.Helper()
	w.see("whsec_")
	secret := eval[string](w.tab, `document.querySelector(".secret code").textContent`)
	must(w.t, w.receiver.SetSecret(secret))
	w.click("I have saved it")
	w.wait(`!(document.documentElement.outerHTML + JSON.stringify(sessionStorage)).includes("whsec_")`)
	return secret
}

func call[Answer, Body any](w *world, token, method, path string, body *Body) Answer {
	w.t.Helper()
	var encoded bytes.Buffer
	if body != nil {
		must(w.t, json.NewEncoder(&encoded).Encode(body))
	}
	request, err := http.NewRequestWithContext(w.t.Context(), method, w.hookd.URL()+"/v1/"+path, &encoded)
	must(w.t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	must(w.t, err)
	text, err := io.ReadAll(response.Body)
	must(w.t, err)
	must(w.t, response.Body.Close())
	if response.StatusCode >= http.StatusMultipleChoices {
		w.t.Fatalf("%s %s: %s", method, path, text)
	}
	var answer Answer
	must(w.t, json.Unmarshal(text, &answer))
	return answer
}

// subscribe sends the receiver what the filters match, or else everything of alice's.
func (w *world) subscribe(name string, filters ...match.Filter) wire.Subscription {
	w.t.Helper()
	if filters == nil {
		filters = []match.Filter{{DIDs: []string{w.alice.DID}}}
	}
	request := wire.SubscriptionRequest{Name: &name, URL: &w.receiver.URL, Secret: &w.receiver.Secret, Filters: filters}
	return call[wire.Subscription](w, adminToken, http.MethodPost, "subscriptions", &request)
}

func (w *world) subscription(id string) wire.Subscription {
	w.t.Helper()
	return call[wire.Subscription, wire.Ref](w, adminToken, http.MethodGet, "subscriptions/"+id, nil)
}

func (w *world) subscriptions() []wire.Subscription {
	w.t.Helper()
	return call[wire.SubscriptionList, wire.Ref](w, adminToken, http.MethodGet, "subscriptions", nil).Subscriptions
}

func (w *world) change(id string, request wire.SubscriptionRequest) {
	w.t.Helper()
	call[wire.Subscription](w, adminToken, http.MethodPatch, "subscriptions/"+id, &request)
}

// act posts to a route such as pause.
func (w *world) act(id, action string) {
	w.t.Helper()
	call[struct{}](w, adminToken, http.MethodPost, "subscriptions/"+id+"/"+action, &wire.Ref{})
}

// refuse has the receiver answer 500, and ask not to be tried again during the test.
func (w *world) refuse() {
	w.receiver.Answer(func(*simnet.Webhook) simnet.Answer {
		return simnet.Answer{Status: http.StatusInternalServerError, Header: http.Header{"Retry-After": {"600"}}, Body: "it broke"}
	})
}

func (w *world) await(id string, done func(wire.Stats) bool) {
	w.t.Helper()
	if !eventually(func() bool { return done(w.subscription(id).Stats) }) {
		w.t.Fatalf("stuck at %+v", w.subscription(id).Stats)
	}
}

func (w *world) awaitEvents(count int) {
	w.t.Helper()
	if !eventually(func() bool { return w.receiver.Count() == count }) {
		w.t.Fatalf("the receiver has %d events, want %d", w.receiver.Count(), count)
	}
}

func eventually(done func() bool) bool {
	deadline := time.After(waitTimeout)
	for !done() {
		select {
		case <-deadline:
			return false
		case <-time.After(50 * time.Millisecond):
		}
	}
	return true
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
