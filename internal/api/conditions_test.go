package api

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/hookd/hookd/internal/wire"
)

func TestStaleETagsAreRefused(t *testing.T) {
	w := newWorld(t)
	path := w.admin.create(`"name": "bot"`, `"headers": {"X-Key": "one"}`)
	got := w.admin.do("GET " + path)
	first := got.sub().ETag
	equal(t, "header", got.header.Get("ETag"), first)

	w.enqueue(path, w.deletions("a")...)
	w.waitStats(path, "a delivery", func(s wire.Stats) bool { return s.Delivered == 1 })
	w.restart()
	equal(t, "after a delivery and a restart", w.admin.do("GET "+path).sub().ETag, first)

	second := w.admin.with("If-Match", first).do("PATCH "+path, `{"headers": {"X-Key": "two"}}`).sub().ETag
	stale := w.admin.with("If-Match", first)
	equal(t, "error", stale.do("PATCH "+path, `{"name": "lost"}`).refuses(412, "has changed").Name, "PreconditionFailed")
	stale.do("PUT "+path, "%s", w.spec("")).refuses(412)
	stale.do("PUT /v1/subscriptions/gone", "%s", w.spec("")).refuses(412, "deleted")
	stale.do("DELETE " + path).refuses(412)
	w.admin.do("POST /xrpc/dev.hookd.deleteSubscription?id=bot&ifMatch=" + url.QueryEscape(first)).refuses(412)
	for _, spelling := range []string{"*", "W/" + second, strings.Trim(second, `"`), first + ", " + second} {
		w.admin.with("If-Match", spelling).do("PATCH "+path, `{}`).is(200)
	}

	editors := together(8, func(i int) reply {
		return w.admin.with("If-Match", second).do("PATCH "+path, `{"batch": {"maxEvents": %d}}`, i+1)
	})
	equal(t, "editors at once", fmt.Sprint(editors), "map[200:1 412:7]")
	creators := together(8, func(int) reply {
		return w.admin.with("If-None-Match", "*").do("PUT /v1/subscriptions/new", "%s", w.spec(""))
	})
	equal(t, "creators at once", fmt.Sprint(creators), "map[201:1 412:7]")
}
