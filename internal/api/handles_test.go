package api

import (
	"fmt"
	"testing"
)

func TestHandlesAreShown(t *testing.T) {
	w := newWorld(t)
	sub := w.admin.post(fmt.Sprintf(`{"dids": [%q]}`, w.bob.DID)).sub()
	equal(t, "at once", sub.Handles[w.bob.DID], "bob.test")
	path := w.as(w.guest).create()
	w.restart()
	eventually(t, "the owner's and the account's handles", func() bool {
		handles := w.admin.do("GET " + path).sub().Handles
		return handles[w.guest.DID] == "guest.test" && handles[w.alice.DID] == "alice.test"
	})
}

func TestAHandleThatChangedHandsIsRefused(t *testing.T) {
	w := newWorld(t)
	put := func(name, account string, fields ...string) reply {
		return w.admin.do("PUT /v1/subscriptions/"+name, "%s", w.spec(fmt.Sprintf(`{"subjects": [%q]}`, account), fields...))
	}
	put("one", "alice.test").is(201)
	put("one", w.alice.DID).is(200) // The handle is still remembered.
	put("two", "https://bsky.app/profile/alice.test").is(201)
	w.alice.SetHandle("former.test")
	newHolder := w.network.NewAccount("alice.test")
	w.restart()

	refusal := put("one", "@Alice.test").refuses(409, w.alice.DID, newHolder.DID, "acceptHandleChanges")
	equal(t, "refusal", refusal.Name+" "+refusal.Field, "HandleChanged filters[0].subjects[0]")
	w.admin.do("PATCH /v1/subscriptions/two", `{"filters": [{"dids": ["alice.test"]}]}`).refuses(409)
	equal(t, "stored", w.stored("one").Filters[0].Subjects[0], w.alice.DID)

	put("one", "alice.test", `"acceptHandleChanges": true`).is(200)
	put("two", newHolder.DID).is(200)
	for _, name := range []string{"one", "two"} {
		equal(t, name, put(name, "alice.test").sub().Filters[0].Subjects[0], newHolder.DID)
	}
}
