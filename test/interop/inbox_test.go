//go:build interop

package interop_test

import (
	"maps"
	"net/http"
	"slices"
	"testing"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/test/internal/harness"
)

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

// mustFoldTo waits until a receiver that keeps records would hold exactly what the account's PDS does.
func (in *inbox) mustFoldTo(t *testing.T, a *account) []simnet.Event {
	t.Helper()
	want := map[string]string{}
	for _, p := range a.posts(t) {
		want[p.URI] = p.CID
	}
	events, err := in.Wait(harness.Context(t), func(events []simnet.Event) bool { return maps.Equal(simnet.Fold(events), want) })
	if err != nil {
		t.Fatalf("the events fold to %d records that are not the PDS's %d: %v\n%q", len(simnet.Fold(events)), len(want), err, describe(events))
	}
	return events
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
