//go:build interop

package interop_test

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/natstest"
	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/test/internal/harness"
)

// Each of three nodes in turn is killed, and replaced by one with an empty folder, while an account keeps posting.
func (n *network) testCluster(t *testing.T) {
	nats, alice, adminToken := natstest.ForTest(t, 3, "sync_interval: always"), n.newAccount(t, "alice"), rand.Text()
	pds, err := url.Parse(n.PDS)
	if err != nil {
		t.Fatal(err)
	}
	relay := harness.NewProxy(t, "127.0.0.1:"+pds.Port()) // It counts the connections to the firehose.
	startNode := func() harness.Hookd {
		return n.serveFrom(t, "http://"+relay.Address, alice,
			"--nats", nats.URL(), "--nats-replicas", "3", "--admin-token", adminToken, "--service-did", "did:web:hookd.test")
	}
	nodes := []harness.Hookd{startNode(), startNode(), startNode()}
	awaitEvenShares := func() {
		harness.Until(t, "each node delivers one subscription", func() bool {
			status := harness.Call[wire.Status](t, http.MethodGet, nodes[0].URL+"/v1/status", harness.Bearer(adminToken), nil)
			return len(status.Cluster.Nodes) == 3 && !slices.ContainsFunc(status.Cluster.Nodes, func(n wire.Node) bool { return n.Subscriptions != 1 })
		})
	}
	var inboxes []*inbox
	for _, node := range nodes {
		inboxes = append(inboxes, alice.subscribe(t, node, following(alice.DID)))
	}

	var posted []string
	postUntilDelivered := func() {
		awaited := alice.post(t, "awaited").URI
		posted = append(posted, "create "+awaited)
		harness.Until(t, "every subscription has "+awaited, func() bool {
			posted = append(posted, "create "+alice.post(t, "meanwhile").URI)
			time.Sleep(100 * time.Millisecond) // This is the pace of the posts.
			return !slices.ContainsFunc(inboxes, func(in *inbox) bool { return !slices.Contains(describe(in.Events()), "create "+awaited) })
		})
	}
	for i := range nodes {
		awaitEvenShares()
		postUntilDelivered()
		nodes[i].Process.Kill()
		postUntilDelivered() // The other two do this alone.
		nodes[i] = startNode()
	}
	last := alice.post(t, "last")
	posted = append(posted, "create "+last.URI)

	for _, in := range inboxes {
		in.awaitCommit(t, "create", last)
		events := slices.DeleteFunc(in.Events(), func(e simnet.Event) bool { return e.Kind != "commit" && e.Kind != "gap" })
		if got := describe(simnet.FirstArrivals(events)); !slices.Equal(got, posted) {
			t.Errorf("received %q, want %q", got, posted)
		}
		t.Logf("%d posts, %d repeats", len(posted), len(events)-len(posted))
	}
	if now, most := relay.Connections(); now != 1 || most != 1 {
		t.Errorf("the firehose has %d connections, and once had %d", now, most)
	}

	once := alice.serviceAuth(t, nodes[0], "listSubscriptions")
	for i, want := range []int{http.StatusOK, http.StatusUnauthorized, http.StatusUnauthorized} {
		if status, body := harness.Send(t, http.MethodGet, nodes[i].URL+"/v1/subscriptions", once, nil); status != want {
			t.Errorf("use %d of a token got %d %s, want %d", i+1, status, body, want)
		}
	}
}
