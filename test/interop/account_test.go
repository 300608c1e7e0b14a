//go:build interop

package interop_test

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/test/internal/harness"
)

// An account is logged in to the reference PDS.
type account struct {
	DID, Handle, AccessJwt string

	pds, password string
}

// A ref names one version of a record.
type ref struct {
	URI string `json:"uri"`
	CID string `json:"cid"`
}

func (r ref) path() (collection, rkey string) {
	parts := strings.Split(r.URI, "/")
	return parts[3], parts[4]
}

// newHandle is always under .test: for any other ending the PDS would ask outside hosts.
func newHandle(name string) string { return name + "-" + strings.ToLower(rand.Text()[:6]) + ".test" }

func (n *network) newAccount(t *testing.T, name string) *account {
	t.Helper()
	handle, password := newHandle(name), rand.Text()
	a := harness.Call[*account](t, http.MethodPost, n.PDS+"/xrpc/com.atproto.server.createAccount", nil,
		object{"handle": handle, "email": "me@" + handle, "password": password})
	a.pds, a.password = n.PDS, password
	return a
}

func query[Answer any](t *testing.T, a *account, method string, params url.Values) Answer {
	t.Helper()
	return harness.Call[Answer](t, http.MethodGet, a.pds+"/xrpc/"+method+"?"+params.Encode(), harness.Bearer(a.AccessJwt), nil)
}

func procedure[Answer any](t *testing.T, a *account, method string, input object) Answer {
	t.Helper()
	return harness.Call[Answer](t, http.MethodPost, a.pds+"/xrpc/"+method, harness.Bearer(a.AccessJwt), input)
}

// serviceAuth has the PDS sign a token for one of hookd's methods.
func (a *account) serviceAuth(t *testing.T, hookd harness.Hookd, method string) http.Header {
	t.Helper()
	params := url.Values{"aud": {hookd.DID}, "lxm": {"dev.hookd." + method}}
	return harness.Bearer(query[struct{ Token string }](t, a, "com.atproto.server.getServiceAuth", params).Token)
}

func (a *account) appPassword(t *testing.T) string {
	t.Helper()
	return procedure[struct{ Password string }](t, a, "com.atproto.server.createAppPassword", object{"name": "hookd"}).Password
}

// repoRef names the whole account as the subject of a label.
func (a *account) repoRef() object {
	return object{"$type": "com.atproto.admin.defs#repoRef", "did": a.DID}
}

func dated(collection string, record object) object {
	record["$type"], record["createdAt"] = collection, time.Now().UTC().Format(time.RFC3339)
	return record
}

func (a *account) create(t *testing.T, collection string, record object) ref {
	t.Helper()
	return procedure[ref](t, a, "com.atproto.repo.createRecord", object{"repo": a.DID, "collection": collection, "record": dated(collection, record)})
}

func (a *account) update(t *testing.T, old ref, record object) ref {
	t.Helper()
	collection, rkey := old.path()
	return procedure[ref](t, a, "com.atproto.repo.putRecord", object{"repo": a.DID, "collection": collection, "rkey": rkey, "record": dated(collection, record)})
}

func (a *account) delete(t *testing.T, record ref) {
	t.Helper()
	collection, rkey := record.path()
	procedure[struct{}](t, a, "com.atproto.repo.deleteRecord", object{"repo": a.DID, "collection": collection, "rkey": rkey})
}

func (a *account) post(t *testing.T, text string) ref {
	t.Helper()
	return a.create(t, simnet.Posts, object{"text": text})
}

func (a *account) mention(t *testing.T, other *account) ref {
	t.Helper()
	return a.create(t, simnet.Posts, object{"text": "@" + other.Handle + " hello", "facets": []object{{
		"index":    object{"byteStart": 0, "byteEnd": 1 + len(other.Handle)},
		"features": []object{{"$type": "app.bsky.richtext.facet#mention", "did": other.DID}},
	}}})
}

type post struct {
	ref
	Value struct {
		Reply struct{ Root, Parent ref }
	}
}

// posts lists every post that the PDS holds.
func (a *account) posts(t *testing.T) (all []post) {
	t.Helper()
	params := url.Values{"repo": {a.DID}, "collection": {simnet.Posts}, "limit": {"100"}}
	for {
		page := query[struct {
			Records []post
			Cursor  string
		}](t, a, "com.atproto.repo.listRecords", params)
		all = append(all, page.Records...)
		if page.Cursor == "" {
			return all
		}
		params.Set("cursor", page.Cursor)
	}
}
