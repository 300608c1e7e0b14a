package api

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
)

func TestListPages(t *testing.T) {
	w := newWorld(t)
	for i := range 3 {
		w.admin.create(fmt.Sprintf(`"name": "n%d"`, i))
	}
	first := read[wire.SubscriptionList](w.admin.do(list + "?limit=2"))
	last := read[wire.SubscriptionList](w.admin.do(list + "?limit=2&cursor=" + first.Cursor))
	equal(t, "pages", fmt.Sprint(len(first.Subscriptions), len(last.Subscriptions), last.Subscriptions[0].Name, last.Cursor), "2 1n2")
	for _, query := range []string{"limit=0", "limit=1001", "limit=many", "cursor=x", "cursor=-1"} {
		name, _, _ := strings.Cut(query, "=")
		w.admin.do(list+"?"+query).refuses(400, name+": must")
	}
}

func TestListsFindAndSort(t *testing.T) {
	w := newWorld(t)
	w.answerAll(simnet.Answer{Status: 503})
	paths := map[string]string{}
	for _, name := range []string{"delta", "Bravo.prod", "", "alpha", "charlie.PROD"} {
		paths[name] = w.admin.create(fmt.Sprintf(`"name": %q`, name))
	}
	w.as(w.alice).create(`"name": "echo"`)
	w.admin.do("POST " + paths["alpha"] + "/pause").is(200)
	w.enqueue(paths["alpha"], w.deletions("a", "b")...)
	time.Sleep(2 * time.Millisecond) // Times are kept to the millisecond.
	w.enqueue(paths["delta"], w.deletions("c")...)
	eventually(t, "a failure", func() bool { return read[wire.Status](w.admin.do("GET /v1/status")).Failing == 1 })

	list := func(c client, query string) string {
		var names []string
		for cursor := ""; ; {
			page := read[wire.SubscriptionList](c.do("GET /v1/subscriptions?limit=2&" + query + "&cursor=" + cursor))
			for _, sub := range page.Subscriptions {
				names = append(names, sub.Name)
			}
			if cursor = page.Cursor; cursor == "" {
				equal(t, "total of "+query, page.Total, len(names))
				return strings.Join(names, ",")
			}
		}
	}
	for query, want := range map[string]string{
		"sort=created":    "delta,Bravo.prod,,alpha,charlie.PROD,echo",
		"sort=-created":   "echo,charlie.PROD,alpha,,Bravo.prod,delta",
		"sort=name":       "alpha,Bravo.prod,charlie.PROD,delta,echo,",
		"sort=-queued":    "alpha,delta,echo,charlie.PROD,,Bravo.prod",
		"sort=-lastMatch": "delta,alpha,echo,charlie.PROD,,Bravo.prod",
		"q=.Prod":         "Bravo.prod,charlie.PROD",
		"q=nothing":       "",
		"state=paused":    "alpha",
		"state=failing":   "delta",

		"q=127.0.0.1&state=active&sort=-name": ",echo,delta,charlie.PROD,Bravo.prod",
		"q=" + w.stored(paths["alpha"]).ID:    "alpha",
	} {
		equal(t, query, list(w.admin, query), want)
	}
	equal(t, "a member's", list(w.as(w.alice), "sort=name"), "echo")
	equal(t, "field", w.admin.do("GET /v1/subscriptions?state=broken").refuses(400, "failing").Field, "state")
	w.admin.do("GET /v1/subscriptions?sort=size").refuses(400, "lastMatch")
	w.admin.do("GET /v1/subscriptions?sort=name&cursor=1.x.").refuses(400, "cursor")
}
