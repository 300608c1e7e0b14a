package fault

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/cli/client"
	"github.com/hookd/hookd/internal/natstest"
	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
	"github.com/hookd/hookd/test/internal/harness"
)

var (
	seed   = flag.Uint64("seed", 1, "decides the traffic and the faults")
	seeds  = flag.Uint64("seeds", 1, "how many seeds the tests of backfills and sets try, from -seed on")
	kills  = flag.Int("kills", 15, "how often the fault test kills hookd")
	faults = flag.Int("faults", 9, "how many faults the test of a cluster injects; there are 9 kinds")
	wipe   = flag.Bool("wipe", false, "in the tests of backfills and sets, run hookd on NATS and wipe its folder at each kill")
	full   = flag.Bool("full", false, "test the bounds at full size")
	binary = flag.String("hookd", "", "the binary to test (default: a fresh build)")

	stallTimeout = flag.Duration("stall-timeout", 75*time.Second, "how long a wait may see no change before the test fails")
)

const adminToken = "the-fault-tests-admin-token"

func TestMain(m *testing.M) { harness.Main(m) }

// A world is a simulated network and hookd. Its methods are for the test's own goroutine.
type world struct {
	*testing.T
	network *simnet.Network
	archive *simnet.Jetstream // nil if the relay's log is bounded, since it keeps every event
	random  *rand.Rand
	wiped   bool // whether hookd loses its folder before each start

	*process // nil if hookd is a cluster
	service
}

// A service is one hookd, or a cluster.
type service interface {
	api() *client.Client
	// answers reports whether a call is worth waiting for just now.
	answers() bool
	// supervise is called during every wait. It fails the test if a process has ended by itself.
	supervise()
}

// newWorld returns once a single hookd is reading the relay.
func newWorld(t *testing.T, o simnet.Options, flags ...string) *world {
	w := newEmptyWorld(t, o)
	w.process = w.newProcess("hookd", flags...)
	w.service = single{w}
	w.start()
	w.awaitReady()
	return w
}

// newWipedWorld is newWorld, unless -wipe is set. Then hookd is a cluster of one node, which starts on an empty folder.
func newWipedWorld(t *testing.T, o simnet.Options, flags ...string) *world {
	if !*wipe {
		return newWorld(t, o, flags...)
	}
	w := newWorld(t, o, append(flags, "--nats", natstest.ForTest(t, 1, "").URL())...)
	w.wiped = true
	return w
}

func newEmptyWorld(t *testing.T, o simnet.Options) *world {
	w := &world{T: t, random: rand.New(rand.NewPCG(o.Seed, 0))}
	network, err := simnet.New(o)
	w.must(err)
	w.network = network
	t.Cleanup(w.network.Close)
	if o.KeepEvents == 0 {
		w.archive = w.network.EnableJetstream(simnet.JetstreamOptions{BlockRows: 200, PageSize: 3})
	}
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// await polls until pending returns "". It fails the test if pending returns the same text for -stall-timeout.
// A poll counts for at most two seconds, because on a starved machine hookd has stood as still as the test.
func (w *world) await(pending func() string) {
	w.Helper()
	var last string
	var unchanged time.Duration
	polled := time.Now()
	for wait := 2 * time.Millisecond; ; wait = min(wait+wait/2, 250*time.Millisecond) {
		unchanged, polled = unchanged+min(time.Since(polled), 2*time.Second), time.Now()
		switch now := pending(); {
		case now == "":
			return
		case now != last:
			last, unchanged = now, 0
		case unchanged > *stallTimeout:
			w.Fatalf("after %v with no change: %s", *stallTimeout, now)
		}
		time.Sleep(wait)
		w.supervise()
	}
}

func unless(done bool, format string, args ...any) string {
	if done {
		return ""
	}
	return fmt.Sprintf(format, args...)
}

type single struct{ w *world }

// api waits until hookd is listening and, if it is on NATS, is the reader.
func (s single) api() *client.Client {
	s.w.await(func() string { return unless(s.w.url() != "", "hookd is not listening") })
	api := &client.Client{URL: s.w.url(), Token: adminToken}
	if s.w.wiped {
		s.w.await(func() string {
			_, err := api.Status(s.w.Context())
			return unless(err == nil, "hookd does not answer: %v", err)
		})
	}
	return api
}

func (single) answers() bool { return true }

func (s single) supervise() { s.w.checkAlive() }

func (w *world) awaitReady() {
	w.await(func() string { return unless(w.api().Ready(w.Context()) == nil, "hookd is not ready") })
}

func (w *world) status() wire.Status {
	status, err := w.api().Status(w.Context())
	w.must(err)
	return status
}

// subscribe returns the new subscription's receiver, which replies as answer says.
func (w *world) subscribe(name string, filter match.Filter, backfill *wire.BackfillRequest, answer func(*simnet.Webhook) simnet.Answer) *simnet.Receiver {
	receiver, err := simnet.NewReceiver()
	w.must(err)
	receiver.Answer(answer)
	w.Cleanup(func() {
		receiver.Close()
		if invalid := receiver.Invalid(); len(invalid) > 0 {
			w.Errorf("%s was sent %d invalid requests, the first: %v", name, len(invalid), invalid[0])
		}
	})
	request := client.Request{SubscriptionRequest: wire.SubscriptionRequest{Name: &name, URL: &receiver.URL, Secret: &receiver.Secret}}
	encoded, err := json.Marshal(filter)
	w.must(err)
	request.Filters = append(request.Filters, encoded)
	if backfill != nil {
		request.Backfill = &backfill
	}
	_, err = w.api().Put(w.Context(), name, request) // A call to a cluster may be made twice.
	w.must(err)
	return receiver
}

func (w *world) subscription(name string) wire.Subscription {
	s, err := w.api().Subscription(name).Get(w.Context())
	w.must(err)
	return s
}

func (w *world) resume(name string) {
	_, err := w.api().Subscription(name).Resume(w.Context())
	w.must(err)
}

func (w *world) pause(name string) {
	_, err := w.api().Subscription(name).Pause(w.Context())
	w.must(err)
}

// setBackfill cancels the backfill if the request is nil.
func (w *world) setBackfill(name string, backfill *wire.BackfillRequest) {
	_, err := w.api().Subscription(name).Update(w.Context(), client.Request{Backfill: &backfill})
	w.must(err)
}

// stallJetstreamHistory keeps every backfill from Jetstream waiting, until resume is called.
func (w *world) stallJetstreamHistory() (resume func()) {
	resumed := make(chan struct{})
	w.archive.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.HasSuffix(r.URL.Path, "planSnapshot") {
			body, _ := io.ReadAll(r.Body) // The server notices that a client has gone only after its body is read.
			r.Body = io.NopCloser(bytes.NewReader(body))
			select {
			case <-resumed:
			case <-r.Context().Done():
			}
		}
		return false
	})
	return func() { close(resumed) }
}

func (w *world) oneIn(n int) bool { return w.random.IntN(n) == 0 }

// sleepRandom varies how far hookd gets in its work before the next fault.
func (w *world) sleepRandom(atMost time.Duration) {
	time.Sleep(time.Duration(w.random.Int64N(int64(atMost))))
}

func pick[T any](w *world, from []T) T { return from[w.random.IntN(len(from))] }

func dids(accounts []*simnet.Account) (all []string) {
	for _, a := range accounts {
		all = append(all, a.DID)
	}
	return all
}

// summary shortens a list of problems, and is empty if the list is.
func summary(problems []string) string {
	return unless(len(problems) == 0, "%d in all:\n%s", len(problems), strings.Join(problems[:min(len(problems), 8)], "\n"))
}
