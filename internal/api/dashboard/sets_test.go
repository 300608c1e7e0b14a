//go:build browser

package dashboard_test

import (
	"net/http"
	"reflect"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
)

func TestASetIsMadeFilledAndDeleted(t *testing.T) {
	w := newWorld(t)
	for _, status := range []string{"400", "404", "409"} {
		w.tolerate(status)
	}
	w.network.NewAccount("bob.test")
	w.signIn(adminToken)
	create := func() {
		w.click("Sets")
		w.click("New set")
		w.fill("Name", "Customers")
		w.click("Create")
	}
	create()
	w.see("set:customers", "No members")
	w.fill("Accounts", "alice.test, nobody.test")
	w.refresh() // A poll must leave what is typed alone.
	w.click("Add")
	w.seeNote("add", "nobody.test")
	w.fill("Accounts", "alice.test, @bob.test")
	w.click("Add")
	w.see("2 members")
	create() // The same name again must not empty it.
	w.see("set:customers", "2 members")

	id := w.subscribe("bot", match.Filter{DIDsIn: []string{"set:customers"}, Kinds: []string{"commit"}}).ID
	w.alice.Write(simnet.Post("from a member"))
	w.awaitEvents(1)
	w.visit("#/subscriptions/" + id)
	w.click("set:customers")
	w.see("used by 1 subscription")
	w.inspect("set")
	w.click("Remove")
	w.see("1 member ·")
	w.click("Delete")
	w.click("Delete")
	w.see("A subscription uses this set")

	w.visit("#/subscriptions/" + id)
	w.see("Rotate secret")
	w.click("Delete")
	w.click("Delete")
	w.see("No subscriptions yet")
	w.click("Sets")
	w.see("used by 0 subscriptions")
	w.inspect("sets-list")
	w.click("customers")
	w.click("Delete")
	w.click("Delete")
	w.see("No sets yet")
}

func TestSetsAreEditedAndShown(t *testing.T) {
	w := newWorld(t)
	bob := w.network.NewAccount("bob.test")
	list := w.alice.Write(simnet.List("friends"))
	filter := match.Filter{DIDsIn: []string{list.URI}, DIDsNotIn: []string{"blocks:" + bob.DID}, Kinds: []string{"commit", "member"}}
	id := w.subscribe("bot", filter, match.Filter{Labels: []string{"spam"}}).ID
	before := call[wire.Subscription](w, adminToken, http.MethodPatch, "subscriptions/"+id,
		&wire.SubscriptionRequest{Backfill: &wire.BackfillRequest{Labels: new(true), Since: new(time.Unix(1e9, 0))}})
	w.alice.Write(simnet.ListItem(list, bob.DID))
	w.signIn(adminToken)
	w.click("bot")
	w.click("Events")
	w.see("member joined", "bob.test · ", "at://alice.test/app.bsky.graph.list/", "blocks:bob.test", "Except members of", "Ready", "1 member", "Past labels")
	w.inspect("sets")

	w.click("Edit")
	w.click("Stop at the end of history")
	w.click("Add a filter")
	w.fill("Accounts", "alice.test")
	w.inspect("edit-sets")
	w.click("Save")
	w.awaitToast("Saved")
	after := w.subscription(id)
	if before.Backfill.Snapshot = true; !reflect.DeepEqual(after.Filters[:2], before.Filters) || *after.Backfill != *before.Backfill {
		t.Errorf("got %+v and %+v, want %+v and %+v", after.Filters, after.Backfill, before.Filters, before.Backfill)
	}

	w.alice.Write(list.Delete())
	w.see("The list does not exist", "Failed")
}
