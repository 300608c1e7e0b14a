package api

import (
	"bytes"
	"strings"
	"testing"

	"github.com/hookd/hookd/internal/wire"
)

func (c client) newKey() wire.Key {
	c.w.t.Helper()
	return read[wire.Key](c.do("POST /v1/keys").is(201))
}

func TestKeyActsAsItsMaker(t *testing.T) {
	w := newWorld(t)
	made := read[wire.Key](w.as(w.alice).do("POST /v1/keys", `{"name": " laptop "}`).is(201))
	key := w.bearer(made.Key)
	equal(t, "owner", key.post("").sub().Owner, w.alice.DID)
	key.do("POST /v1/keys").refuses(403, "cannot make another")
	key.do("GET /v1/backup").refuses(403)
	w.bearer(made.Key + "x").do(list).refuses(401)
	w.bearer(made.ID).do(list).refuses(401)

	w.restart()
	keys := read[wire.KeyList](key.do("GET /v1/keys")).Keys
	equal(t, "listed", keys[0], wire.Key{ID: made.ID, Name: "laptop", Owner: w.alice.DID, CreatedAt: made.CreatedAt})
	if secret := made.Key[strings.LastIndex(made.Key, "_"):]; bytes.Contains(w.admin.do("GET /v1/backup").is(200).body, []byte(secret)) {
		t.Error("the key is stored as it is")
	}

	w.restart(allow(w.bob.DID))
	key.do(list).refuses(403, "--allow")
	w.restart(allow(w.alice.DID, w.bob.DID))
	equal(t, "bob's keys", len(read[wire.KeyList](w.as(w.bob).do("GET /v1/keys")).Keys), 0)
	w.as(w.bob).do("DELETE /v1/keys/" + made.ID).refuses(404)
	key.do("DELETE /v1/keys/" + made.ID).is(204)
	key.do(list).refuses(401, "revoked")
}

func TestAdminKeysEndWithTheAdminToken(t *testing.T) {
	w := newWorld(t)
	admins, alices := w.admin.newKey(), w.as(w.alice).newKey()
	equal(t, "keys", len(read[wire.KeyList](w.bearer(admins.Key).do("GET /v1/keys")).Keys), 2)
	w.restart(func(o *Options) { o.AdminToken = "another" })
	w.bearer(admins.Key).do(list).refuses(401)
	w.bearer(alices.Key).do(list).is(200)
	w.bearer("another").do("DELETE /v1/keys/" + alices.ID).is(204)
}

func TestKeysArePagedAndBounded(t *testing.T) {
	w := newWorld(t)
	w.as(w.bob).newKey()
	alice := w.as(w.alice)
	alice.do(list).is(200) // Sign-ins that wait for a look-up are limited too.
	counts := together(maxKeysPerOwner+2, func(int) reply { return alice.do("POST /v1/keys") })
	equal(t, "made", counts[201], maxKeysPerOwner)
	equal(t, "error", alice.do("POST /v1/keys").refuses(403, "revoke one").Name, "QuotaExceeded")

	for want, c := range map[int]client{maxKeysPerOwner: alice, maxKeysPerOwner + 1: w.admin} {
		var listed int
		seen := map[string]bool{}
		for page := (wire.KeyList{}); listed == 0 || page.Cursor != ""; listed += len(page.Keys) {
			page = read[wire.KeyList](c.do("GET /v1/keys?limit=25&cursor=" + page.Cursor))
			for _, k := range page.Keys {
				seen[k.ID] = true
			}
		}
		equal(t, "listed", listed, want)
		equal(t, "distinct", len(seen), want)
	}
	alice.do("GET /v1/keys?cursor=7").refuses(400, "cursor")
}
