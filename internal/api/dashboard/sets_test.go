//go:build browser

package dashboard_test

import (
	"testing"

	"github.com/hookd/hookd/internal/simnet"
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
