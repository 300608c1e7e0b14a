package source

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/engine"
	"github.com/hookd/hookd/internal/include"
	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/match"
	"github.com/hookd/hookd/subscribe"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// newParts returns parts with one subscription, and without a resolver.
func newParts(t *testing.T, filters ...match.Filter) Parts {
	p := Parts{DB: must(state.Open(t.TempDir(), state.Options{})), Registry: subscription.NewRegistry(), Context: include.New(include.Options{}), Reject: func(string) {}, Log: slog.New(slog.DiscardHandler)}
	t.Cleanup(func() { _ = p.DB.Close() })
	p.Engine = must(engine.New(engine.Options{DB: p.DB, Registry: p.Registry, Reject: p.Reject, Log: p.Log}))
	s := &subscription.Subscription{Spec: subscription.Spec{Filters: filters}, FiltersAt: time.Now()}
	if err := s.Compile(); err != nil {
		t.Fatal(err)
	}
	if err := p.Engine.Save(nil, s); err != nil {
		t.Fatal(err)
	}
	return p
}

// A directory is a PLC directory without a socket, so that it works in fake time.
type directory struct {
	mu        sync.Mutex
	documents map[string]string
	status    int // Every request gets this, unless it is 0.
	requests  int
}

// publish makes the directory serve an account's present key, both for commits and for labels.
func (d *directory) publish(did string, key func() (methodType, multibase string)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	methodType, multibase := key()
	method := fmt.Sprintf(`"type": %q, "controller": %q, "publicKeyMultibase": %q`, methodType, did, multibase)
	d.documents[did] = fmt.Sprintf(`{"id": %q, "verificationMethod": [{"id": "#atproto", %s}, {"id": "#atproto_label", %[2]s}],
		"service": [{"id": "#atproto_labeler", "type": "AtprotoLabeler", "serviceEndpoint": "http://127.0.0.1:1"}]}`, did, method)
}

func (d *directory) answer(status int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.status = status
}

func (d *directory) requestCount() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.requests
}

func (d *directory) RoundTrip(r *http.Request) (*http.Response, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.requests++
	answer := httptest.NewRecorder()
	if document := d.documents[strings.TrimPrefix(r.URL.Path, "/")]; document == "" || d.status != 0 {
		answer.WriteHeader(cmp.Or(d.status, http.StatusNotFound))
	} else {
		_, _ = answer.WriteString(document)
	}
	return answer.Result(), nil
}

// A world is the sources, the engine and a database, in fake time. A test hands it frames in place of a socket.
type world struct {
	*testing.T
	Parts
	net       *simnet.Network
	directory *directory
	relay     *relayReader
	stop      func()
	seq       int64
	read      uint64 // want has passed over the events before this position.
}

// idleReader takes the place of a reader's connection.
type idleReader struct{ reader }

func (idleReader) run(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

var allPosts = match.Filter{Collections: []string{simnet.Posts}}

func note(rkey string) simnet.Op { return simnet.Put(simnet.Posts, rkey, simnet.Record{"text": rkey}) }

// inWorld runs a test with one subscription, which has the filters that the test gives to start.
func inWorld(t *testing.T, test func(*world)) {
	t.Parallel()
	network, now := must(simnet.New(simnet.Options{})), time.Now()
	defer network.Close()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(now)) // Fake time starts in 2000.
		test(&world{T: t, net: network, directory: &directory{documents: map[string]string{}}})
	})
}

func (w *world) start(filters ...match.Filter) {
	w.Parts = newParts(w.T, filters...)
	w.restart()
}

func (w *world) restart() {
	if w.stop != nil {
		w.stop()
	}
	resolver := identity.New(identity.Options{PLC: "http://127.0.0.1:1", Trusted: &http.Client{Transport: w.directory}, Cache: w.DB.Identities()})
	w.Resolver = resolver
	repos := must(NewRepos(w.Parts, ReposOptions{}))
	w.relay, repos.reader = repos.reader.(*relayReader), idleReader{repos.reader}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := repos.Run(ctx); err != nil {
			w.Error(err)
		}
	})
	w.stop = sync.OnceFunc(func() {
		cancel()
		running.Wait()
		resolver.Close()
	})
	w.Cleanup(w.stop)
}

// account returns a new account that the directory knows.
func (w *world) account() *simnet.Account {
	a := w.net.NewAccount("")
	w.directory.publish(a.DID, a.PublicKey)
	return a
}

func (w *world) parse(frame simnet.Frame) *subscribe.Frame {
	w.seq++
	f := new(subscribe.Frame)
	if err := f.Parse(frame.Encode(w.seq)); err != nil {
		w.Fatal(err)
	}
	return f
}

func (w *world) send(frames ...simnet.Frame) {
	for _, frame := range frames {
		if err := w.relay.readFrame(w.parse(frame)); err != nil {
			w.Fatal(err)
		}
	}
}

func post(a *simnet.Account, rkey string) simnet.Frame { return a.Withhold(note(rkey)).Frame }

func forged(a *simnet.Account) simnet.Frame { return a.Forge(simnet.WrongKey, note("forged")).Frame }

func marker(kind string, a *simnet.Account) simnet.Frame {
	return simnet.Frame{Type: kind, Body: map[string]any{"did": a.DID, "active": false, "time": time.Now().UTC().Format(time.RFC3339Nano)}}
}

// queuedAfter lets some time pass, and returns the events that have been queued since it was last called.
func (w *world) queuedAfter(wait time.Duration) (events []simnet.Event) {
	time.Sleep(wait)
	synctest.Wait()
	w.DB.Queue(slices.Collect(w.Registry.All())[0].Number).Peek(w.read, func(m deliver.Message) bool {
		var e simnet.Event
		if err := json.Unmarshal(m.Body, &e); err != nil {
			w.Error(err)
		}
		events, w.read = append(events, e), m.Position+1
		return true
	})
	return events
}

// want checks what queuedAfter returns. It names a record by its key, a label by its value and a gap by its reason.
func (w *world) want(wait time.Duration, want ...string) []simnet.Event {
	w.Helper()
	events := w.queuedAfter(wait)
	var got []string
	for _, e := range events {
		got = append(got, cmp.Or(e.Commit.RKey, e.Label.Val, e.Gap.Reason, e.Kind))
	}
	if !slices.Equal(got, want) {
		w.Fatalf("queued %q, want %q", got, want)
	}
	return events
}
