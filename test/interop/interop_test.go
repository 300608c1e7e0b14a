//go:build interop

// Package interop_test runs the hookd binary against the reference PDS, PLC directory and Ozone, on
// loopback. scripts/interop installs them and runs it.
package interop_test

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"slices"
	"testing"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/test/internal/harness"
)

type object = harness.Object

// network holds what testdata/servers.mjs prints, and what was given to it.
type network struct {
	PLC, PDS, Ozone        string
	Labeler, LabelerHandle string

	adminPassword string
}

func TestMain(m *testing.M) { harness.Main(m) }

func TestInterop(t *testing.T) {
	n := &network{adminPassword: rand.Text()}
	cmd := harness.Command(nil, "node", "testdata/servers.mjs", t.TempDir(), n.adminPassword)
	if _, err := cmd.StdinPipe(); err != nil { // The pipe stops the servers even if this process is killed.
		t.Fatal(err)
	}
	servers := harness.Start(t, cmd)
	harness.Binary(t) // hookd is built while the servers start.
	if err := json.Unmarshal([]byte(servers.Await(t, `^ready (.*)`)), n); err != nil {
		t.Fatal(err)
	}

	t.Run("post", n.testPost)
	t.Run("handle", n.testHandle)
	t.Run("pair", n.testPair)
	t.Run("cluster", n.testCluster)
	t.Run("subjects", n.testSubjects)
	t.Run("context", n.testContext)
	t.Run("labels", n.testLabels)
	t.Run("list", n.testList)
	t.Run("follows", n.testFollows)
	t.Run("labelled accounts", n.testLabelledAccounts)
	t.Run("authors from a PDS", n.testAuthorsFromAPDS)
	t.Run("backfill", n.testBackfill)
	t.Run("repair", n.testRepair)
	t.Run("repair with backfill", n.testRepairWithBackfill)
	t.Run("login", n.testLogin)
	t.Run("sign in and out", n.testSignInAndOut)
	t.Run("first subscription", n.testFirstSubscription)
	t.Run("atproto-proxy", n.testProxy)
	t.Run("bot", n.testBot)
}

// serve starts a hookd that reads the PDS, and admits one account, by its handle.
func (n *network) serve(t *testing.T, owner *account) harness.Hookd {
	t.Helper()
	return n.serveFrom(t, n.PDS, owner)
}

func (n *network) serveFrom(t *testing.T, relay string, owner *account, flags ...string) harness.Hookd {
	t.Helper()
	upstream := harness.Upstream{Relay: relay, PLC: n.PLC, HandleResolver: n.PDS, Labeler: n.Labeler}
	return harness.Serve(t, upstream, append(flags, "--allow", owner.Handle)...)
}

// An inbox is a receiver that checks each signature with the Standard Webhooks library.
type inbox struct {
	*simnet.Receiver
	subscription wire.Subscription
}

func newInbox(t *testing.T) *inbox {
	t.Helper()
	receiver, err := simnet.NewReceiver()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		receiver.Close()
		if invalid := receiver.Invalid(); len(invalid) > 0 {
			t.Errorf("the receiver refused %v", invalid)
		}
	})
	return &inbox{Receiver: receiver}
}

// register subscribes an inbox over REST, with a token from the account's PDS.
func (a *account) register(t *testing.T, hookd harness.Hookd, in *inbox, request object) {
	t.Helper()
	request["url"], request["secret"] = in.URL, in.Secret
	auth := a.serviceAuth(t, hookd, "createSubscription")
	in.subscription = harness.Call[wire.Subscription](t, http.MethodPost, hookd.URL+"/v1/subscriptions", auth, request)
}

// subscribe registers a new inbox.
func (a *account) subscribe(t *testing.T, hookd harness.Hookd, request object) *inbox {
	t.Helper()
	in := newInbox(t)
	a.register(t, hookd, in, request)
	return in
}

// await returns the first event that is wanted.
func (in *inbox) await(t *testing.T, what string, wanted func(simnet.Event) bool) simnet.Event {
	t.Helper()
	events, err := in.Wait(harness.Context(t), func(events []simnet.Event) bool { return slices.ContainsFunc(events, wanted) })
	if err != nil {
		t.Fatalf("waiting for %s: %v\nreceived: %q", what, err, describe(events))
	}
	return events[slices.IndexFunc(events, wanted)]
}

func (in *inbox) awaitCommit(t *testing.T, operation string, record ref) simnet.Event {
	t.Helper()
	return in.await(t, operation+" "+record.URI, func(e simnet.Event) bool {
		return e.Commit.Operation == operation && e.Commit.URI == record.URI
	})
}

// mustHold checks that the commits received are exactly these, each as "operation URI".
// Markers are left out, since those of a new account may come before or after it is subscribed to.
func (in *inbox) mustHold(t *testing.T, want ...string) {
	t.Helper()
	commits := slices.DeleteFunc(in.Events(), func(e simnet.Event) bool { return e.Kind != "commit" })
	if got := describe(commits); !slices.Equal(got, want) {
		t.Errorf("received %q, want %q", got, want)
	}
}

func describe(events []simnet.Event) (lines []string) {
	for _, e := range events {
		if e.Kind == "commit" {
			lines = append(lines, e.Commit.Operation+" "+e.Commit.URI)
		} else {
			lines = append(lines, e.Kind+" "+e.DID)
		}
	}
	return lines
}

// withoutRepeats keeps the first event with each id, as a receiver should.
func withoutRepeats(events []simnet.Event) (kept []simnet.Event) {
	for _, e := range events {
		if !slices.ContainsFunc(kept, func(k simnet.Event) bool { return k.ID == e.ID }) {
			kept = append(kept, e)
		}
	}
	return kept
}
