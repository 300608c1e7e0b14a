//go:build interop

// Package interop_test runs the hookd binary against the reference PDS, PLC directory and Ozone, on
// loopback. scripts/interop installs them and runs it.
package interop_test

import (
	"crypto/rand"
	"encoding/json"
	"testing"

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
