//go:build interop

package interop_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/test/internal/harness"
)

// A setChanger puts an account into a set, and returns how to take it out again.
type setChanger func(*account) (remove func())

func (n *network) testList(t *testing.T) {
	owner := n.newAccount(t, "curator")
	list := owner.create(t, simnet.Lists, object{"name": "friends", "purpose": "app.bsky.graph.defs#curatelist"})
	_, rkey := list.path()
	n.testSet(t, owner, "https://bsky.app/profile/"+owner.Handle+"/lists/"+rkey, false, func(a *account) func() {
		item := owner.create(t, simnet.ListItems, object{"list": list.URI, "subject": a.DID})
		return func() { owner.delete(t, item) }
	})
}

func (n *network) testFollows(t *testing.T) {
	owner := n.newAccount(t, "bot")
	n.testSet(t, owner, "follows:"+owner.Handle, false, func(a *account) func() {
		follow := owner.create(t, simnet.Follows, object{"subject": a.DID})
		return func() { owner.delete(t, follow) }
	})
}

func (n *network) testLabelledAccounts(t *testing.T) {
	n.testSet(t, n.newAccount(t, "bot"), "label:trusted@"+n.LabelerHandle, true, func(a *account) func() {
		n.label(t, a.repoRef(), []string{"trusted"}, []string{})
		return func() { n.label(t, a.repoRef(), []string{}, []string{"trusted"}) }
	})
}

// testSet has one account in a set from the start, and another join and leave it. If the changes come on another stream
// than the posts, each post waits until hookd has told of the change.
func (n *network) testSet(t *testing.T, owner *account, set string, otherStream bool, add setChanger) {
	first, joiner := n.newAccount(t, "first"), n.newAccount(t, "joiner")
	add(first)
	in := owner.subscribe(t, n.serve(t, owner), object{"filters": []object{{"didsIn": []string{set}, "collections": []string{simnet.Posts}}}})
	if stats := in.subscription.Stats.Sets[0]; stats.State != wire.SetReady || stats.Members != 1 {
		t.Fatalf("the set is %+v, want it ready with one member", stats)
	}
	awaitMember := func(active bool) {
		in.await(t, "the member event", func(e simnet.Event) bool { return e.Kind == "member" && e.Member.Active == active })
	}

	joiner.post(t, "too early")
	if otherStream {
		in.awaitCommit(t, "create", first.post(t, "hookd has read past that"))
	}
	remove := add(joiner)
	if otherStream {
		awaitMember(true)
	}
	post := joiner.post(t, "as a member")
	if otherStream {
		in.awaitCommit(t, "create", post)
	}
	remove()
	if otherStream {
		awaitMember(false)
	}
	joiner.post(t, "too late")
	awaitMember(false)
	in.awaitCommit(t, "create", first.post(t, "last"))

	// The markers of a new account may come at any time.
	got := describe(slices.DeleteFunc(in.Events(), func(e simnet.Event) bool {
		return e.Kind != "gap" && (e.DID != joiner.DID || e.Kind != "member" && e.Kind != "commit")
	}))
	if want := []string{"member " + joiner.DID, "create " + post.URI, "member " + joiner.DID}; !slices.Equal(got, want) {
		t.Errorf("received %q, want %q", got, want)
	}
}

// Only a relay with a directory of collections can list a lexicon's authors.
func (n *network) testAuthorsFromAPDS(t *testing.T) {
	status, body := harness.Send(t, http.MethodGet, n.PDS+"/xrpc/com.atproto.sync.listReposByCollection?collection="+simnet.Posts, nil, nil)
	t.Logf("the PDS answers %d %s", status, body)

	alice := n.newAccount(t, "alice")
	in := alice.subscribe(t, n.serve(t, alice), object{"filters": []object{{"collections": []string{simnet.Posts}}}, "backfill": object{"source": "repos"}})
	stats := in.subscription.Stats.Sets[0]
	t.Logf("hookd says %+v", stats)
	if stats.State != wire.SetFailed || !strings.Contains(stats.Error, "does not serve com.atproto.sync.listReposByCollection") {
		t.Errorf("the set is %+v, want it to say what the upstream lacks", stats)
	}
}
