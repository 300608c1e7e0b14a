package api

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/hookd/hookd/internal/wire"
)

func TestPreviewChecksLikeCreating(t *testing.T) {
	w := newWorld(t, func(o *Options) { o.Guests.Accounts, o.Guests.Subscriptions = 1, 1 })
	check := func(c client, fields string) reply { return c.do("POST /v1/preview", `{"seconds": 0, %s}`, fields) }
	// A warning's place is the request's, repeats included.
	preview := read[wire.Preview](check(w.admin, `"filters": [{"dids": ["alice.test", "@alice.test", "did:plc:aaaaaaaaaaaaaaaaaaaaaaaa"], "keywords": ["a", "a", "'b'"]}]`))
	equal(t, "warnings", fmt.Sprint(fieldsOf(preview.Warnings)), "[filters[0].keywords[2] filters[0].dids[2]]")
	for fields, field := range map[string]string{
		`"limit": 1`: "filters", `"filters": [{"didsIn": ["set:none"]}]`: "filters[0].didsIn[0]", `"limit": 101`: "limit",
		`"filters": [{"dids": ["bob.test"]}], "body": "1 +"`: "body",
	} {
		equal(t, fields, check(w.admin, fields).refuses(400).Field, field)
	}
	w.admin.do("POST /v1/preview", `{"seconds": 31}`).refuses(400, "seconds")

	guest := w.as(w.guest)
	guest.create()
	check(guest, `"filters": [{"dids": ["bob.test"]}]`).is(200) // Its subscription has used up both quotas.
	check(guest, `"filters": [{"dids": ["bob.test", "alice.test"]}]`).refuses(403, "1 accounts")
	check(guest, `"filters": [{"keywords": ["cats"]}]`).refuses(403, "must have dids")
}

func TestPreviewsAreFewAndEndWithTheirCalls(t *testing.T) {
	w := newWorld(t)
	const body = `{"seconds": %d, "filters": [{"dids": ["alice.test"]}]}`
	ctx, abort := context.WithCancel(t.Context())
	var calls sync.WaitGroup
	for range maxGuestPreviews {
		request := must(http.NewRequestWithContext(ctx, http.MethodPost, w.url+"/v1/preview", strings.NewReader(fmt.Sprintf(body, 30))))
		request.Header.Set("Authorization", "Bearer "+w.guest.Token(serviceDID, "dev.hookd.previewFilters"))
		calls.Go(func() {
			if response, err := http.DefaultClient.Do(request); err == nil {
				response.Body.Close()
			}
		})
	}
	eventually(t, "the previews", func() bool { return len(w.options.Engine.PreviewedFilters()) == maxGuestPreviews })
	w.as(w.guest).do("POST /v1/preview", body, 1).refuses(429, "2 of them yours")
	w.as(w.guest).do("POST /v1/preview", body, 0).is(200)
	abort()
	calls.Wait()
	eventually(t, "them to end", func() bool { return !w.options.Engine.Previewing() })

	preview := read[wire.Preview](w.as(w.guest).do("POST /v1/preview", body, 1))
	if preview.Seconds != 1 || len(preview.Warnings) != 1 || !strings.Contains(preview.Warnings[0].Message, "not connected") {
		t.Errorf("got %+v", preview)
	}
}
