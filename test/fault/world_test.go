package fault

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/cli/client"
	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
	"github.com/hookd/hookd/test/internal/harness"
)

var (
	seed   = flag.Uint64("seed", 1, "decides the traffic and the faults")
	seeds  = flag.Uint64("seeds", 1, "how many seeds the tests of backfills and sets try, from -seed on")
	kills  = flag.Int("kills", 15, "how often the fault test kills hookd")
	full   = flag.Bool("full", false, "test the bounds at full size")
	binary = flag.String("hookd", "", "the binary to test (default: a fresh build)")

	stallTimeout = flag.Duration("stall-timeout", 75*time.Second, "how long a wait may see no change before the test fails")
)

const adminToken = "the-fault-tests-admin-token"

func TestMain(m *testing.M) { harness.Main(m) }

// A world is a simulated network and one hookd. Its methods are for the test's own goroutine.
type world struct {
	*testing.T
	network *simnet.Network
	archive *simnet.Jetstream // nil if the relay's log is bounded, since it keeps every event
	random  *rand.Rand

	data, log string
	args      []string
	hookd     *exec.Cmd
	exited    chan struct{} // nil while hookd is not meant to be running
	logStart  int           // the offset in the log at which this process's lines begin
	url       string        // empty until it has been read from the log
	pid       atomic.Int64  // for other goroutines
}

// newWorld returns once hookd is reading the relay.
func newWorld(t *testing.T, o simnet.Options, flags ...string) *world {
	path := *binary
	if path == "" {
		path = harness.Binary(t)
	}
	w := &world{T: t, random: rand.New(rand.NewPCG(o.Seed, 0)), data: t.TempDir(), log: filepath.Join(t.TempDir(), "log")}
	network, err := simnet.New(o)
	w.must(err)
	w.network = network
	t.Cleanup(w.network.Close)
	if o.KeepEvents == 0 {
		w.archive = w.network.EnableJetstream(simnet.JetstreamOptions{BlockRows: 200, PageSize: 3})
	}
	at := w.network.URL
	w.args = append([]string{
		path, "serve", "--listen", "127.0.0.1:0", "--data", w.data, "--admin-token", adminToken, "--allow-private",
		"--relay", at, "--plc", at, "--jetstream", at, "--handle-resolver", at,
	}, flags...)
	t.Cleanup(func() {
		w.kill()
		log := w.readLog()
		if race := bytes.Index(log, []byte("DATA RACE")); race >= 0 {
			t.Errorf("hookd has a data race:\n%s", log[race:min(race+6000, len(log))])
		} else if t.Failed() {
			t.Logf("the end of hookd's log:\n%s", log[max(len(log)-4000, 0):])
		}
	})
	w.start()
	w.awaitReady()
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) readLog() []byte {
	log, _ := os.ReadFile(w.log) // There is none before the first start.
	return log
}

// start does not wait, so that a kill may fall while hookd is still opening its file.
func (w *world) start() {
	log, err := os.OpenFile(w.log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	w.must(err)
	defer log.Close()
	w.logStart, w.url = len(w.readLog()), ""
	hookd, exited := harness.Command(nil, w.args[0], w.args[1:]...), make(chan struct{})
	hookd.Stdout, hookd.Stderr = log, log
	w.must(hookd.Start())
	w.hookd, w.exited = hookd, exited
	w.pid.Store(int64(hookd.Process.Pid))
	go func() {
		_ = hookd.Wait() // kill checks how it ended.
		close(exited)
	}()
}

// kill sends SIGKILL, and fails the test if hookd had ended by itself.
func (w *world) kill() {
	if w.exited == nil {
		return
	}
	_ = w.hookd.Process.Kill()
	<-w.exited
	w.exited = nil
	if w.hookd.ProcessState.String() != "signal: killed" {
		w.Fatalf("hookd ended by itself: %s", w.hookd.ProcessState)
	}
}

// await polls until pending returns "". It fails the test if pending returns the same text for -stall-timeout.
func (w *world) await(pending func() string) {
	w.Helper()
	var last string
	var changed time.Time
	for wait := 2 * time.Millisecond; ; wait = min(wait+wait/2, 250*time.Millisecond) {
		switch now := pending(); {
		case now == "":
			return
		case now != last:
			last, changed = now, time.Now()
		case time.Since(changed) > *stallTimeout:
			w.Fatalf("after %v with no change: %s", *stallTimeout, now)
		}
		select {
		case <-w.exited:
			w.kill()
		case <-time.After(wait):
		}
	}
}

func unless(done bool, format string, args ...any) string {
	if done {
		return ""
	}
	return fmt.Sprintf(format, args...)
}

var listening = regexp.MustCompile(`url=(http://\S+) `)

// api waits until hookd is listening.
func (w *world) api() *client.Client {
	w.await(func() string {
		if w.url == "" {
			if found := listening.FindSubmatch(w.readLog()[w.logStart:]); found != nil {
				w.url = string(found[1])
			}
		}
		return unless(w.url != "", "hookd is not listening")
	})
	return &client.Client{URL: w.url, Token: adminToken}
}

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
	_, err = w.api().Create(w.Context(), request)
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

// firstArrivals drops the events whose id came earlier, as a receiver should.
func firstArrivals(events []simnet.Event) []simnet.Event {
	seen := map[string]bool{}
	return slices.DeleteFunc(events, func(e simnet.Event) bool {
		repeated := seen[e.ID]
		seen[e.ID] = true
		return repeated
	})
}

// summary shortens a list of problems, and is empty if the list is.
func summary(problems []string) string {
	return unless(len(problems) == 0, "%d in all:\n%s", len(problems), strings.Join(problems[:min(len(problems), 8)], "\n"))
}
