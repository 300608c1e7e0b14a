package api

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/engine"
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/guard"
	"github.com/hookd/hookd/internal/include"
	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/source"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/subscription/lifecycle"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
)

const (
	serviceDID  = "did:web:hookd.test"
	adminToken  = "the-admin-token"
	waitTimeout = 30 * time.Second
)

// A world is the API on real parts. alice and bob are members, and anyone else is a guest.
type world struct {
	t                 testing.TB
	network           *simnet.Network
	receiver          *simnet.Receiver
	alice, bob, guest *simnet.Account
	labeler           *simnet.Labeler
	admin             client

	dir     string
	options Options
	handler http.Handler
	url     string
	log     lockedBuffer
	stop    func()
}

type lockedBuffer struct {
	sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.Lock()
	defer b.Unlock()
	return b.text.String()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newWorld(t testing.TB, edits ...func(*Options)) *world {
	w := &world{t: t, network: must(simnet.New(simnet.Options{})), receiver: must(simnet.NewReceiver()), dir: t.TempDir()}
	t.Cleanup(w.network.Close)
	t.Cleanup(w.receiver.Close)
	w.alice, w.bob = w.network.NewAccount("alice.test"), w.network.NewAccount("bob.test", simnet.WithCurve(simnet.P256))
	w.guest, w.labeler = w.network.NewAccount("guest.test"), w.network.NewLabeler("labeler.test")
	w.admin = w.bearer(adminToken)
	w.options = Options{
		Guard: guard.Policy{AllowPrivate: true}, AdminToken: adminToken, ServiceDID: serviceDID, PublicURL: "https://hookd.test/",
		Allow: []string{w.alice.DID, w.bob.DID, "*"}, Labeler: w.labeler.DID,
		Status: func() wire.Status {
			return wire.Status{Upstreams: []wire.Upstream{}, History: []wire.Sample{}, Rejections: map[string]uint64{}, ByState: map[wire.State]int{}}
		},
		Ready:          func() bool { return true },
		CheckJetstream: func(context.Context) error { return nil },
		Log:            slog.New(slog.NewTextHandler(&w.log, &slog.HandlerOptions{Level: slog.LevelDebug})),
	}
	w.stop = func() {}
	w.restart(edits...)
	t.Cleanup(func() { w.stop() })
	return w
}

// restart keeps only what is on disk.
func (w *world) restart(edits ...func(*Options)) {
	w.stop()
	o := &w.options
	for _, edit := range edits {
		edit(o)
	}
	outbound := o.Guard.Client()
	dispatcher, registry := deliver.New(deliver.Options{Client: outbound, Log: o.Log}), subscription.NewRegistry()
	db := must(state.Open(w.dir, state.Options{OnQueued: func(number uint64) {
		if s := registry.ByNumber(number); s != nil {
			dispatcher.Notify(s.ID)
		}
	}}))
	ctx, cancel := context.WithCancel(context.Background())
	var maintenance sync.WaitGroup
	maintenance.Go(func() { _ = db.Maintain(ctx, func(string) bool { return false }) })
	o.DB, o.Registry = db, registry
	o.Resolver = identity.New(identity.Options{PLC: w.network.URL, HandleResolver: w.network.URL, Guarded: outbound})
	// The sources and history never run, so a test puts in the queues whatever it needs.
	parts := source.Parts{DB: db, Registry: registry, Resolver: o.Resolver, Context: include.New(include.Options{}), Reject: func(string) {}, Log: o.Log}
	parts.Engine = must(engine.New(engine.Options{DB: db, Registry: registry, Reject: parts.Reject, Log: o.Log, GuestAccounts: o.Guests.Accounts}))
	o.Engine = parts.Engine
	o.Lifecycle = lifecycle.New(lifecycle.Options{
		DB: db, Registry: registry, Engine: parts.Engine, Dispatcher: dispatcher, Context: parts.Context.(*include.Cache), Log: o.Log,
		Repos: must(source.NewRepos(parts, source.ReposOptions{Relay: w.network.URL})), Labelers: source.NewLabelers(parts, outbound),
	})
	w.handler = New(*o)
	server := httptest.NewServer(w.handler)
	w.url = server.URL
	w.stop = func() {
		server.Close()
		cancel()
		dispatcher.Close(ctx)
		o.Resolver.Close()
		outbound.CloseIdleConnections()
		maintenance.Wait()
		_ = db.Close() // One test closes it early.
	}
}

func (w *world) stored(path string) *subscription.Subscription {
	return must(w.options.Registry.Find(subscription.Admin, strings.TrimPrefix(path, "/v1/subscriptions/")))
}

// enqueue stands in for a source and the engine.
func (w *world) enqueue(path string, events ...*event.Event) {
	err := w.options.DB.Update(func(c *state.Change) {
		for _, e := range events {
			c.Enqueue(e, nil, w.stored(path).Number)
		}
	})
	if err != nil {
		w.t.Fatal(err)
	}
}

// deletions are distinct events, told apart by their record keys.
func (w *world) deletions(rkeys ...string) (events []*event.Event) {
	for _, rkey := range rkeys {
		events = append(events, &event.Event{Event: match.Event{
			Kind: event.KindCommit, Operation: event.Delete, DID: []byte(w.alice.DID), Collection: []byte(simnet.Posts),
			RKey: []byte(rkey), Rev: []byte(w.alice.Rev()), Time: event.Timestamp(time.Now()), Live: true, Proof: event.ProofComplete,
		}})
	}
	return events
}

// received waits for count events, and returns their record keys.
func (w *world) received(count int) string {
	w.t.Helper()
	var rkeys []string
	eventually(w.t, "events to arrive", func() bool { return w.receiver.Count() >= count })
	for _, e := range w.receiver.Events() {
		rkeys = append(rkeys, e.Commit.RKey)
	}
	return strings.Join(rkeys, " ")
}

func (w *world) answerAll(a simnet.Answer) {
	w.receiver.Answer(func(*simnet.Webhook) simnet.Answer { return a })
}

func (w *world) waitStats(path, what string, done func(wire.Stats) bool) {
	w.t.Helper()
	eventually(w.t, what, func() bool { return done(w.admin.do("GET " + path).sub().Stats) })
}

// attempts lists a subscription's attempts, newest first.
func (w *world) attempts(path string) []wire.Attempt {
	w.t.Helper()
	return read[wire.AttemptList](w.admin.do("GET " + path + "/attempts")).Attempts
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(waitTimeout); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func asJSON(v any) string { return string(must(json.Marshal(v))) }

func fieldsOf(warnings []wire.Warning) (fields []string) {
	for _, warning := range warnings {
		fields = append(fields, warning.Field)
	}
	return fields
}

// numbered makes count quoted values for a JSON list.
func numbered(format string, count int) string {
	values := make([]string, count)
	for i := range values {
		values[i] = `"` + fmt.Sprintf(format, i) + `"`
	}
	return strings.Join(values, ",")
}
