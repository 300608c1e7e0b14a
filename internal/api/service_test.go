package api

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hookd/hookd"
	"github.com/hookd/hookd/internal/wire"
)

func TestOpenRoutes(t *testing.T) {
	w := newWorld(t, func(o *Options) {
		o.Dashboard = http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			rw.Header().Set("Content-Type", "text/html")
			_, _ = fmt.Fprint(rw, len(r.URL.Path))
		})
	})
	anyone := w.bearer("")
	equal(t, "page", string(anyone.do("GET /").is(200).body), "1")
	equal(t, "asset", string(anyone.do("GET /assets/a.js").is(200).body), "12")
	equal(t, "description", string(anyone.do("GET /openapi.yaml").is(200).body) == hookd.OpenAPI, true)
	doc := string(anyone.do("GET /.well-known/did.json").is(200).body)
	for _, part := range []string{`"id":"` + serviceDID + `"`, `"id":"#hookd"`, `"serviceEndpoint":"https://hookd.test"`} {
		if !strings.Contains(doc, part) {
			t.Errorf("%s lacks %s", doc, part)
		}
	}
	anyone.do("GET /readyz").is(200)
	anyone.do("HEAD /healthz").is(200)

	w.restart(func(o *Options) { o.Ready = func() bool { return false } })
	anyone.do("GET /readyz").refuses(503, "upstream")
	anyone.do("GET /healthz").is(200)
	equal(t, "Close", w.options.DB.Close(), nil)
	anyone.do("GET /healthz").refuses(503, "store")
	w.admin.post("").refuses(500, "its log says why")
	w.as(w.alice).do(list).refuses(500) // A jti that cannot be recorded is not accepted.
}

func TestPathsAsTyped(t *testing.T) {
	w := newWorld(t)
	w.admin.create(`"name": "100%"`)
	lenient := w.admin
	lenient.nonCanonical = true
	for _, path := range []string{"/v1/subscriptions/", "//v1//subscriptions", "/v1/subscriptions%20", "/v1/subscriptions/100%25/", "/v1/subscriptions/%20100%25"} {
		lenient.do("GET " + path).is(200)
	}
	w.admin.do("GET /v1/subscription").refuses(404, "no route", "/openapi.yaml")
	w.admin.do("GET /v1/subscriptions/x/pause").refuses(405, "does not take GET")
	w.admin.do("GET /xrpc/dev.hookd.createKey").refuses(405)
	equal(t, "error", w.admin.do("GET /xrpc/dev.hookd.other").refuses(501).Name, "MethodNotImplemented")
}

func TestBackupRestores(t *testing.T) {
	w := newWorld(t)
	key := w.bearer(w.as(w.alice).newKey().Key)
	path := key.create()
	key.do("POST " + path + "/pause").is(200)
	w.enqueue(path, w.deletions("a")...)
	w.as(w.alice).do("GET /v1/backup").refuses(403, "only the admin")

	restored := t.TempDir()
	equal(t, "WriteFile", os.WriteFile(filepath.Join(restored, "hookd.db"), w.admin.do("GET /v1/backup").is(200).body, 0o600), nil)
	key.do("DELETE " + path).is(204)
	w.dir = restored
	w.restart()
	key.do("POST " + path + "/resume").is(200)
	equal(t, "received", w.received(1), "a")
	w.stop() // It must stop before the folder is removed.
	w.stop = func() {}
}

func TestXRPCServesEveryMethod(t *testing.T) {
	w := newWorld(t)
	alice := w.as(w.alice, claim("aud", serviceDID+"#hookd"))
	called := map[string]bool{}
	call := func(verb, method string, body ...any) reply {
		t.Helper()
		name, _, _ := strings.Cut(method, "?")
		called[name] = true
		return alice.do(verb+" /xrpc/dev.hookd."+method, body...)
	}
	made := call("POST", "createSubscription", "%s", w.spec("", `"name": "bot"`)).is(200).sub()
	equal(t, "put by id", call("POST", "putSubscription", "%s", w.spec("", `"id": "bot"`)).sub().ID, made.ID)
	equal(t, "put by name", call("POST", "putSubscription", "%s", w.spec("", `"name": "new"`)).is(200).sub().Secret, w.receiver.Secret)
	equal(t, "updated", call("POST", "updateSubscription", `{"id": "bot", "batch": {"maxEvents": 2}}`).sub().Batch.MaxEvents, 2)
	equal(t, "got", call("GET", "getSubscription?id=bot").sub().ID, made.ID)
	equal(t, "listed", len(read[wire.SubscriptionList](call("GET", "listSubscriptions?limit=1")).Subscriptions), 1)
	equal(t, "tested", read[wire.Attempt](call("POST", "testSubscription?id=bot")).OK, true)
	equal(t, "paused", call("POST", "pauseSubscription", `{"id": %q}`, made.ID).sub().State, wire.Paused)
	equal(t, "resumed", call("POST", "resumeSubscription?id=bot", `{"id": "bot"}`).sub().State, wire.Active)
	equal(t, "rotated", call("POST", "rotateSecret", `{"id": "bot", "graceSeconds": 1}`).sub().Secret != made.Secret, true)
	call("POST", "replay", `{"id": "bot", "since": "2020-01-01T00:00:00Z"}`).is(200)
	call("POST", "redrive?id=bot").is(200)
	call("POST", "purge?id=bot").is(200)
	call("POST", "previewFilters", `{"filters": [{"dids": ["alice.test"]}], "seconds": 0}`).is(200)
	for _, method := range []string{"listEvents?id=bot", "listAttempts?id=bot", "listDeadLetters?id=bot", "listKeys", "getStatus"} {
		call("GET", method).is(200)
	}
	call("POST", "deleteKey", `{"id": %q}`, read[wire.Key](call("POST", "createKey").is(200)).ID).is(200)

	call("POST", "putSet", `{"name": "friends", "members": ["alice.test"]}`).is(200)
	call("POST", "checkSet", `{"name": "friends", "members": []}`).is(200)
	call("POST", "checkSubscription?id=bot", "%s", w.spec("")).is(200)
	call("POST", "updateSet?name=friends", `{"add": ["bob.test"], "remove": ["alice.test"]}`).is(200)
	equal(t, "count", read[wire.Set](call("GET", "getSet?name=friends")).Count, 1)
	equal(t, "sets", len(read[wire.SetList](call("GET", "listSets")).Sets), 1)
	equal(t, "members", strings.Join(read[wire.MemberList](call("GET", "listSetMembers?name=friends")).Members, " "), w.bob.DID)
	call("POST", "deleteSet", `{"name": "friends"}`).is(200)

	call("POST", "deleteSubscription?id=new", `{"id": "bot"}`).refuses(400, "disagree")
	call("POST", "deleteSubscription").refuses(400, "id: required")
	call("POST", "putSubscription", "%s", w.spec("")).refuses(400, "id: required")
	call("POST", "deleteSubscription", `{"id": "bot"}`).is(200)
	call("GET", "getSubscription?id=bot").refuses(404)
	equal(t, "methods called", len(called), len(methods))
}
