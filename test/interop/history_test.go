//go:build interop

package interop_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/coder/websocket"

	"github.com/hookd/hookd/internal/simnet"
)

func backfilling(a *account) object {
	request := following(a.DID)
	request["backfill"] = object{}
	return request
}

func (n *network) testBackfill(t *testing.T) {
	alice := n.newAccount(t, "alice")
	const batches, batchSize = 3, 200 // the most that applyWrites takes
	for range batches {
		writes := make([]object, batchSize)
		for i := range writes {
			writes[i] = object{"$type": "com.atproto.repo.applyWrites#create", "collection": simnet.Posts, "value": dated(simnet.Posts, object{"text": fmt.Sprint("old ", i)})}
		}
		procedure[struct{}](t, alice, "com.atproto.repo.applyWrites", object{"repo": alice.DID, "writes": writes})
	}
	old := alice.posts(t)
	change := func() {
		alice.post(t, "new")
		alice.update(t, old[0].ref, object{"text": "edited"})
		alice.delete(t, old[1].ref)
		old = old[2:]
	}
	hookd := n.serve(t, alice)

	// She writes up to the registration, during the download, while the receiver holds up the history, and after it.
	in := newInbox(t)
	held := make(chan struct{})
	release := sync.OnceFunc(func() { close(held) })
	defer release()
	in.Answer(func(*simnet.Webhook) simnet.Answer { <-held; return simnet.Answer{} })
	change()
	alice.register(t, hookd, in, backfilling(alice))
	for round := range 20 {
		if change(); round == 10 {
			release()
		}
	}
	in.await(t, "the history", func(e simnet.Event) bool { return e.Kind == "commit" })
	in.awaitCommit(t, "create", alice.post(t, "last"))

	ids, live := map[string]bool{}, false
	for _, e := range in.mustFoldTo(t, alice) {
		switch {
		case ids[e.ID]:
			t.Fatalf("%+v came twice", e)
		case e.Kind == "gap", e.Kind == "commit" && live && !e.Live:
			t.Fatalf("got %+v among the live events", e)
		case e.Kind == "commit" && !e.Live && e.Proof != "signed":
			t.Fatalf("the proof of history is %s", e.Proof)
		}
		ids[e.ID], live = true, live || e.Kind == "commit" && e.Live
	}
	if !live {
		t.Error("no event was live")
	}
}

// withheld is the text of a post that lossyRelay does not pass on.
const withheld = "this commit never leaves the proxy"

// lossyRelay passes on the PDS's stream, but for the frames that hold the text withheld.
func (n *network) lossyRelay(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		from, _, err := websocket.Dial(r.Context(), n.PDS+r.URL.RequestURI(), nil) //nolint:bodyclose // the library owns it
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer func() { _ = from.CloseNow() }()
		from.SetReadLimit(-1)
		to, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		defer func() { _ = to.CloseNow() }()
		for ctx := to.CloseRead(r.Context()); ; {
			kind, frame, err := from.Read(ctx)
			if err != nil || !bytes.Contains(frame, []byte(withheld)) && to.Write(ctx, kind, frame) != nil {
				return
			}
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func (n *network) testRepair(t *testing.T) {
	alice := n.newAccount(t, "alice")
	in := alice.subscribe(t, n.serveFrom(t, n.lossyRelay(t), alice), following(alice.DID))
	before := alice.post(t, "before")
	in.awaitCommit(t, "create", before)
	lost, after := alice.post(t, withheld), alice.post(t, "after")

	gap := in.await(t, "the gap", func(e simnet.Event) bool { return e.Kind == "gap" })
	if gap.Gap.Reason != "chain" || gap.DID != alice.DID {
		t.Errorf("got %+v, want a gap in the chain of %s", gap, alice.DID)
	}
	if e := in.awaitCommit(t, "create", lost); e.Live || e.Commit.CID != lost.CID {
		t.Errorf("got %+v, want %s as history", e, lost.CID)
	}
	in.awaitCommit(t, "create", after)
	last := alice.post(t, "last")
	in.awaitCommit(t, "create", last)

	// A bot must not answer any of them twice.
	got := describe(slices.DeleteFunc(in.mustFoldTo(t, alice), func(e simnet.Event) bool { return e.Kind != "commit" }))
	if len(got) != 4 {
		t.Errorf("received %q, want each of four posts once", got)
	}
}

// Only a whole repository can tell of a lost delete.
func (n *network) testRepairWithBackfill(t *testing.T) {
	alice := n.newAccount(t, "alice")
	doomed := alice.post(t, "doomed")
	alice.post(t, "kept")
	in := alice.subscribe(t, n.serveFrom(t, n.lossyRelay(t), alice), backfilling(alice))
	in.awaitCommit(t, "create", doomed)
	in.awaitCommit(t, "create", alice.post(t, "before"))

	collection, rkey := doomed.path()
	procedure[struct{}](t, alice, "com.atproto.repo.applyWrites", object{"repo": alice.DID, "writes": []object{
		{"$type": "com.atproto.repo.applyWrites#delete", "collection": collection, "rkey": rkey},
		{"$type": "com.atproto.repo.applyWrites#create", "collection": collection, "value": dated(collection, object{"text": withheld})},
	}})
	alice.post(t, "after")
	in.mustFoldTo(t, alice)
	in.awaitCommit(t, "create", alice.post(t, "last"))
	in.mustFoldTo(t, alice)
}
