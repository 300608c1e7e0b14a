package api

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hookd/hookd/internal/wire"
)

// numberedDIDs are in order, and need no look-up.
func numberedDIDs(from, count int) (dids []string) {
	for i := range count {
		dids = append(dids, fmt.Sprintf("did:web:n%06d.test", from+i))
	}
	return dids
}

func (c client) putSet(name string, members ...string) reply {
	c.w.t.Helper()
	return c.do("PUT /v1/sets/"+name, "%s", asJSON(wire.PutSetRequest{Members: append([]string{}, members...)}))
}

func (c client) updateSet(name string, add, remove []string) reply {
	c.w.t.Helper()
	return c.do("POST /v1/sets/"+name+"/members", "%s", asJSON(wire.UpdateSetRequest{Add: add, Remove: remove}))
}

// setHas checks a set's count and its first page of members.
func (c client) setHas(name string, want ...string) {
	c.w.t.Helper()
	got := read[wire.MemberList](c.do("GET /v1/sets/" + name + "/members")).Members
	equal(c.w.t, "members of "+name, fmt.Sprint(got), fmt.Sprint(slices.Sorted(slices.Values(want))))
	equal(c.w.t, "count of "+name, read[wire.Set](c.do("GET /v1/sets/"+name)).Count, int64(len(want)))
}

func TestSetsAsPeopleTypeThem(t *testing.T) {
	w := newWorld(t)
	made := read[wire.Set](w.admin.putSet("Team", "@Alice.test", " alice.test ", w.alice.DID, "https://bsky.app/profile/bob.test/").is(201))
	equal(t, "name", made.Name, "team")
	for _, name := range []string{"team", "TEAM", "set:team", "%20team%20"} {
		w.admin.setHas(name, w.alice.DID, w.bob.DID)
	}
	for range 2 {
		w.admin.updateSet("team", []string{"guest.test"}, []string{"@BOB.test"}).is(200)
		w.admin.setHas("team", w.alice.DID, w.guest.DID)
	}
	w.admin.updateSet("team", nil, nil).is(200)
	sub := w.admin.post(`{"didsIn": [" Set: TEAM "]}`).sub()
	equal(t, "stats", asJSON(sub.Stats.Sets), `[{"set":"set:team","state":"ready","members":2}]`)
	w.admin.putSet("team").is(200)
	w.admin.setHas("team")
	for _, name := range []string{"two%20words", "-dash", "a%2Fb", strings.Repeat("a", 65)} {
		w.admin.putSet(name).refuses(400, "name: ", "is not a set's name")
	}
	for filter, message := range map[string]string{
		`{"didsIn": ["alice.test"]}`:          "filters[0].didsIn[0]: ",
		`{"didsIn": ["team"]}`:                "set:NAME",
		`{"subjectsIn": ["set:other"]}`:       "filters[0].subjectsIn[0]: there is no set named other",
		`{"didsIn": ["follows:nobody.test"]}`: "nobody.test",
		`{"didsNotIn": ["set:team"]}`:         "only narrows another field",
		`{"kinds": ["member"]}`:               "has no didsIn",
	} {
		w.admin.post(filter).refuses(400, message)
	}
}

func TestASetIsNamedInTheQueryOrTheBodyOverXRPC(t *testing.T) {
	w := newWorld(t)
	alice, procedure := w.as(w.alice), "POST /xrpc/dev.hookd."
	alice.do(procedure+"putSet?name=Team", `{"members": ["bob.test"]}`).is(200)
	alice.do(procedure+"updateSet", `{"name": "TEAM", "add": ["alice.test"]}`).is(200)
	alice.do(procedure+"updateSet?name=team", `{"name": "Team", "remove": ["bob.test"]}`).is(200)
	alice.do(procedure+"putSet?name=team", `{"name": "other", "members": []}`).refuses(400, "another set")
	alice.do(procedure+"putSet", `{"members": []}`).refuses(400, "name: required")
	alice.do(procedure+"deleteSet", `{"id": "team"}`).refuses(400, "id: unknown field; the known ones are name")
	alice.do("GET /xrpc/dev.hookd.getSet").refuses(400, "name: required")
	alice.setHas("team", w.alice.DID)
	alice.do(procedure + "deleteSet?name=team").is(200)
	alice.do("GET /xrpc/dev.hookd.listSetMembers?name=team").refuses(404, "no set with that name")
}

func TestSetsAndMembersComeInPages(t *testing.T) {
	w := newWorld(t)
	dids := numberedDIDs(0, 4)
	for _, name := range []string{"d", "b", "a", "c"} {
		w.admin.putSet(name, dids[2], dids[0], dids[3], dids[1]).is(201)
	}
	for _, paths := range [][2]string{{"/v1/sets?", "/v1/sets/a/members?"}, {"/xrpc/dev.hookd.listSets?", "/xrpc/dev.hookd.listSetMembers?name=a&"}} {
		first := read[wire.SetList](w.admin.do("GET " + paths[0] + "limit=2"))
		last := read[wire.SetList](w.admin.do("GET " + paths[0] + "limit=2&cursor=" + first.Cursor))
		var names string
		for _, set := range append(first.Sets, last.Sets...) {
			names += set.Name
		}
		equal(t, "sets, and no further cursor", names+last.Cursor, "abcd")

		page := read[wire.MemberList](w.admin.do("GET " + paths[1] + "limit=2"))
		w.admin.updateSet("a", nil, []string{page.Cursor}).is(200) // A cursor outlasts its member.
		rest := read[wire.MemberList](w.admin.do("GET " + paths[1] + "limit=2&cursor=" + page.Cursor))
		equal(t, "members, and no further cursor", fmt.Sprint(append(page.Members, rest.Members...))+rest.Cursor, fmt.Sprint(dids))
		w.admin.putSet("a", dids...).is(200)
		w.admin.do("GET "+paths[1]+"cursor=nonsense").refuses(400, "cursor")
	}
}

func TestARefusedChangeLeavesASetAsItWas(t *testing.T) {
	w := newWorld(t)
	w.admin.putSet("team", w.alice.DID).is(201)
	alice, bob := []string{"alice.test"}, []string{w.bob.DID}
	var handles []string
	for i := range wire.MaxLookups + 1 {
		handles = append(handles, fmt.Sprintf("h%d.test", i))
	}
	w.admin.do("PUT /v1/sets/team", `{}`).refuses(400, "members: required")
	w.admin.do("PUT /v1/sets/team", `{"members": null}`).refuses(400, "members: required")
	w.admin.do("PUT /v1/sets/team", `{"dids": []}`).refuses(400, "dids: unknown field", "members")
	w.admin.do("PUT /v1/sets/team", `{"members": [null]}`).refuses(400, "members[0]: ")
	w.admin.putSet("team", w.bob.DID, "no account").refuses(400, "members[1]: ")
	w.admin.putSet("team", w.bob.DID, "nobody.test").refuses(400, "members[1]: ", "nobody.test")
	w.admin.putSet("team", handles...).refuses(400, "give DIDs in place of handles")
	w.admin.putSet("team", numberedDIDs(0, wire.MaxPutMembers+1)...).refuses(400, "members: too many", "50000")
	w.admin.updateSet("team", bob, []string{"alice.test", "nobody.test"}).refuses(400, "remove[1]: ")
	w.admin.updateSet("team", append(bob, w.alice.DID), alice).refuses(400, "remove[0]: ", "in add too")
	w.admin.updateSet("team", numberedDIDs(0, wire.MaxListLength), alice).refuses(400, "10000 in all")
	w.admin.updateSet("team", numberedDIDs(0, wire.MaxListLength+1), nil).refuses(400, "add: too many")
	w.admin.setHas("team", w.alice.DID)

	w.admin.putSet("new", "nobody.test").refuses(400)
	w.admin.updateSet("new", bob, nil).refuses(404, "PUT /v1/sets/NAME")
	w.admin.do("GET /v1/sets/new").refuses(404)
}

func TestTheLargestChangesToASet(t *testing.T) {
	w := newWorld(t)
	w.admin.nonCanonical = true // Checking so many values against openapi.yaml is slow.
	w.admin.putSet("all", numberedDIDs(0, wire.MaxPutMembers)...).is(201)
	for from := wire.MaxPutMembers; from <= 100_000; from += wire.MaxListLength {
		w.admin.updateSet("all", numberedDIDs(from, wire.MaxListLength), nil).is(200)
	}
	w.admin.putSet("all").refuses(400, "add and remove members instead")
	equal(t, "count", read[wire.Set](w.admin.do("GET /v1/sets/all")).Count, 110_000)
}

func TestChangesToASetAtOnceAreAllKept(t *testing.T) {
	w := newWorld(t)
	dids := numberedDIDs(0, 8)
	equal(t, "puts", fmt.Sprint(together(4, func(int) reply { return w.admin.putSet("team") })), "map[200:3 201:1]")
	together(len(dids), func(i int) reply { return w.admin.updateSet("team", dids[i:i+1], nil) })
	w.admin.setHas("team", dids...)
}

func TestASetInUseOutlastsADeleteAndARestart(t *testing.T) {
	w := newWorld(t)
	w.admin.putSet("team", w.alice.DID, w.bob.DID).is(201)
	w.admin.updateSet("team", nil, []string{w.bob.DID}).is(200)
	path := "/v1/subscriptions/" + w.admin.post(`{"kinds": ["commit"], "didsNotIn": ["set:team"]}`).sub().ID
	before := w.admin.do("GET /v1/sets/team")
	equal(t, "subscriptions", read[wire.Set](before).Subscriptions, 1)
	for range 2 {
		equal(t, "error", w.admin.do("DELETE /v1/sets/team").refuses(409, "a subscription uses").Name, "Conflict")
		w.restart()
		equal(t, "set", string(w.admin.do("GET /v1/sets/team").body), string(before.body))
	}
	w.admin.do("DELETE " + path).is(204)
	w.restart()
	w.admin.setHas("team", w.alice.DID)
	w.admin.do("DELETE /v1/sets/team").is(204)
	w.admin.do("DELETE /v1/sets/team").refuses(404)
	w.admin.putSet("team", w.guest.DID).is(201)
	w.restart()
	w.admin.setHas("team", w.guest.DID)
}

func TestEachOwnerHasItsOwnSets(t *testing.T) {
	w := newWorld(t)
	alice, bob := w.as(w.alice), w.as(w.bob)
	alice.putSet("team", w.alice.DID).is(201)
	for _, other := range []client{bob, w.admin} {
		for _, call := range []string{"GET /v1/sets/team", "GET /v1/sets/team/members", "POST /v1/sets/team/members", "DELETE /v1/sets/team"} {
			other.do(call).refuses(404)
		}
		equal(t, "sets", len(read[wire.SetList](other.do("GET /v1/sets")).Sets), 0)
		other.post(`{"didsIn": ["set:team"]}`).refuses(400, "no set named team")
	}
	bob.putSet("team", w.bob.DID, w.guest.DID).is(201)
	equal(t, "bob's", bob.post(`{"didsIn": ["set:team"]}`).sub().Stats.Sets[0].Members, 2)
	edited := w.admin.do("PATCH "+alice.create(), `{"filters": [{"didsIn": ["set:team"]}]}`).sub()
	equal(t, "alice's, when the admin edits", edited.Stats.Sets[0].Members, 1)
	alice.setHas("team", w.alice.DID)
}

func TestAGuestsSetsCountAgainstItsQuota(t *testing.T) {
	w := newWorld(t, func(o *Options) { o.Guests.Accounts = 4 })
	guest, dids := w.as(w.guest), numberedDIDs(0, 6)
	overQuota := func(r reply, phrase string) {
		t.Helper()
		equal(t, r.call, r.refuses(403, phrase).Name, "QuotaExceeded")
	}
	overQuota(guest.putSet("a", dids[:5]...), "4 accounts")
	guest.do("GET /v1/sets/a").refuses(404)
	guest.putSet("a", dids[:3]...).is(201)
	path := guest.create() // It names a fourth.
	overQuota(guest.updateSet("a", dids[3:5], dids[:1]), "4 accounts")
	overQuota(guest.putSet("b", dids[0]), "4 accounts")
	overQuota(guest.post(`{"dids": ["bob.test"]}`), "accounts")
	guest.setHas("a", dids[:3]...)

	guest.post(`{"didsIn": ["set:a"]}, {"subjectsIn": ["set:a"]}`).is(201)
	guest.post(`{"kinds": ["commit"], "didsNotIn": ["set:a"]}`).refuses(403, "didsIn or subjectsIn")
	guest.putSet("a", dids[3:]...).is(200)
	guest.do("DELETE " + path).is(204)
	statuses := together(3, func(i int) reply { return guest.updateSet("a", dids[i:i+1], nil) })
	equal(t, "three at once for one place", fmt.Sprint(statuses), "map[200:1 403:2]")

	w.restart(func(o *Options) { o.Guests.Accounts = 1 })
	guest.updateSet("a", nil, dids[5:]).is(200) // A guest that is over a lowered quota can still shrink.
	w.restart(func(o *Options) { o.Guests.Accounts = 4 })
	for i := 1; i < maxGuestSets; i++ {
		guest.putSet(fmt.Sprint(i)).is(201)
	}
	overQuota(guest.putSet("more"), "20 sets")
}
