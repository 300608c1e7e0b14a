package server

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/hookd/hookd/internal/natstest"
	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
)

var inCluster = flag.Bool("cluster", false, "run each hookd as two nodes on a NATS server")

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A world is a whole hookd on a simulated network.
type world struct {
	*testing.T
	ctx    context.Context
	net    *simnet.Network
	config Config
	server *Server
	nodes  []*Server // all of them, of which server is the last
	stop   func()
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := singleWorld(t)
	if *inCluster {
		w.useNATS("")
	}
	return w
}

// singleWorld's hookd runs by itself, whatever -cluster says.
func singleWorld(t *testing.T) *world { return worldOn(t, newNetwork(t)) }

func newNetwork(t *testing.T) *simnet.Network {
	network, err := simnet.New(simnet.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(network.Close)
	return network
}

func worldOn(t *testing.T, network *simnet.Network) *world {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	return &world{T: t, ctx: ctx, net: network, config: Config{
		Listen: "127.0.0.1:0", Data: t.TempDir(), AllowPrivate: true, Version: "test",
		Relay: network.URL, PLC: network.URL, HandleResolver: network.URL, Jetstream: network.URL,
		Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
	}}
}

// useNATS makes the world's hookd a cluster.
func (w *world) useNATS(jetstream string) natstest.Deployment {
	nats := natstest.ForTest(w.T, 1, jetstream)
	w.config.NATS, w.config.NATSPrefix, w.config.NATSReplicas, w.config.AdminToken = nats.URL(), "hookd", 1, "the-admin-token-of-every-node"
	w.config.ServiceDID = "did:web:hookd.test"
	return nats
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) same(what, got, want string) {
	w.Helper()
	if got != want {
		w.Errorf("%s is %q, want %q", what, got, want)
	}
}

// start returns once the upstream is connected. In a cluster it starts two nodes on empty folders. The first reads, and
// the second takes the test's calls and delivers its first subscription.
func (w *world) start() {
	w.Helper()
	w.nodes = nil
	stopFirst := w.startNode()
	w.stop = stopFirst
	if w.config.NATS != "" {
		stopSecond := w.startNode()
		w.stop = func() { stopSecond(); stopFirst() }
	}
}

func (w *world) startNode() (stop func()) {
	w.Helper()
	config := w.config
	if config.NATS != "" {
		config.Data = w.TempDir()
	}
	stop = w.launch(config)
	w.eventually("hookd is ready", func() bool { return w.statusOf(http.MethodGet, w.server.URL()+"/readyz") == http.StatusOK })
	return stop
}

// launch does not wait for hookd to be ready.
func (w *world) launch(config Config) (stop func()) {
	w.Helper()
	ctx, cancel := context.WithCancel(w.ctx)
	server, err := Start(ctx, config)
	w.must(err)
	w.server, w.nodes, stop = server, append(w.nodes, server), func() {
		cancel()
		if err := server.Wait(); err != nil {
			w.Error(err)
		}
	}
	w.Cleanup(stop)
	return stop
}

func (w *world) statusOf(method, url string) int {
	status, _ := w.send(method, url, nil)
	return status
}

// parts are the reader's.
func (w *world) parts() (p *parts) {
	w.eventually("a node reads", func() bool {
		for _, node := range w.nodes {
			p = cmp.Or(p, node.parts.Load())
		}
		return p != nil
	})
	return p
}

// eventually polls, for what the service tells only when asked.
func (w *world) eventually(what string, holds func() bool) {
	w.Helper()
	for tick := time.Tick(5 * time.Millisecond); !holds(); {
		select {
		case <-tick:
		case <-w.ctx.Done():
			w.Fatalf("it never came true that %s", what)
		}
	}
}

// startFromJetstream starts hookd with Jetstream as its live source.
func (w *world) startFromJetstream() *simnet.Jetstream {
	j := w.net.EnableJetstream(simnet.JetstreamOptions{})
	w.config.FromJetstream = true
	w.start()
	return j
}

func (w *world) heldEvents() int64 {
	count, _ := w.parts().db.HeldSize()
	return count
}

func (w *world) hasNoWorkLeft() {
	w.Helper()
	w.eventually("no job or held event is left", func() bool {
		jobs, _ := w.parts().db.JobsSize()
		return jobs+w.heldEvents() == 0
	})
}

func (w *world) fetch(method, url string, body []byte) []byte {
	w.Helper()
	status, answer := w.send(method, url, body)
	if status >= 300 {
		w.Fatalf("%s %s: %d %s", method, url, status, answer)
	}
	return answer
}

func (w *world) send(method, url string, body []byte) (status int, answer []byte) {
	w.Helper()
	req, err := http.NewRequestWithContext(w.ctx, method, url, bytes.NewReader(body))
	w.must(err)
	req.Header.Set("Authorization", "Bearer "+w.server.AdminToken())
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	w.must(err)
	defer resp.Body.Close()
	answer, err = io.ReadAll(resp.Body)
	w.must(err)
	return resp.StatusCode, answer
}

func call[T any](w *world, method, path string, body *wire.SubscriptionRequest) (answer T) {
	w.Helper()
	var sent []byte
	if body != nil {
		sent, _ = json.Marshal(body)
	}
	if got := w.fetch(method, w.server.URL()+path, sent); len(got) > 0 {
		w.must(json.Unmarshal(got, &answer))
	}
	return answer
}

func (w *world) newReceiver() *simnet.Receiver {
	r, err := simnet.NewReceiver()
	w.must(err)
	w.Cleanup(r.Close)
	return r
}

// hostOnSilentServers moves each account to a PDS of its own that never answers, and counts the requests open there.
func (w *world) hostOnSilentServers(accounts []*simnet.Account) (open *atomic.Int64) {
	open = new(atomic.Int64)
	for _, a := range accounts {
		pds := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			open.Add(1)
			defer open.Add(-1)
			<-r.Context().Done()
		}))
		w.Cleanup(pds.Close)
		a.SetPDS(pds.URL)
	}
	return open
}

func note(rkey, text string) simnet.Op {
	return simnet.Put(simnet.Posts, rkey, simnet.Record{"text": text})
}

func remove(rkey string) simnet.Op { return simnet.Delete(simnet.Posts, rkey) }

func from(accounts ...*simnet.Account) (f match.Filter) {
	for _, a := range accounts {
		f.DIDs = append(f.DIDs, a.DID)
	}
	return f
}

var (
	allPosts      = match.Filter{Collections: []string{simnet.Posts}}
	fromRepos     = &wire.BackfillRequest{}
	fromJetstream = &wire.BackfillRequest{Source: new(wire.FromJetstream)}
)
