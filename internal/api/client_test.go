package api

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
)

// A client calls the API, and checks every exchange against openapi.yaml.
type client struct {
	w            *world
	credential   func(lxm string) string
	header       http.Header
	nonCanonical bool // Its requests are valid, but not in the canonical form that openapi.yaml describes.
}

func (w *world) bearer(token string) client {
	return client{w: w, credential: func(string) string { return token }}
}

// as signs a fresh JWT for each call.
func (w *world) as(a *simnet.Account, edits ...func(*simnet.JWT)) client {
	return client{w: w, credential: func(lxm string) string { return a.Token(serviceDID, lxm, edits...) }}
}

func (c client) with(header, value string) client {
	c.header = http.Header{header: {value}}
	return c
}

type reply struct {
	t      testing.TB
	call   string
	status int
	header http.Header
	body   []byte
}

// do takes a call such as "GET /v1/keys", and a body as fmt.Sprintf does.
func (c client) do(call string, body ...any) reply {
	c.w.t.Helper()
	verb, path, _ := strings.Cut(call, " ")
	var text string
	if len(body) > 0 {
		text = fmt.Sprintf(body[0].(string), body[1:]...)
	}
	request := must(http.NewRequestWithContext(c.w.t.Context(), verb, c.w.url+path, strings.NewReader(text)))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded") // as curl -d does
	exchange := findExchange(request)
	if token := c.credential(exchange.lxm()); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	for name, values := range c.header {
		request.Header[name] = values
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		panic(err) // This may run on any goroutine.
	}
	defer response.Body.Close()
	r := reply{c.w.t, call, response.StatusCode, response.Header, must(io.ReadAll(response.Body))}
	if err := exchange.check(text, r, c.nonCanonical); err != nil {
		c.w.t.Errorf("%s departs from openapi.yaml: %v", call, err)
	}
	return r
}

func (r reply) is(status int) reply {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("%s: status %d, want %d: %.500s", r.call, r.status, status, r.body)
	}
	return r
}

// refuses checks the status, and that the message holds each of the phrases.
func (r reply) refuses(status int, phrases ...string) wire.Error {
	r.t.Helper()
	var e wire.Error
	_ = json.Unmarshal(r.body, &e)
	for _, phrase := range phrases {
		if !strings.Contains(e.Message, phrase) {
			r.t.Errorf("%s: the message %q lacks %q", r.call, e.Message, phrase)
		}
	}
	if r.status != status {
		r.t.Errorf("%s: status %d, want %d: %.500s", r.call, r.status, status, r.body)
	}
	return e
}

func read[T any](r reply) (v T) {
	r.t.Helper()
	if err := json.Unmarshal(r.body, &v); err != nil || r.status >= 300 {
		r.t.Fatalf("%s: status %d: %.500s (%v)", r.call, r.status, r.body, err)
	}
	return v
}

func (r reply) sub() wire.Subscription {
	r.t.Helper()
	return read[wire.Subscription](r)
}

// spec is a subscription for the world's receiver. fields are further members of the JSON object.
func (w *world) spec(filters string, fields ...string) string {
	if filters == "" {
		filters = fmt.Sprintf(`{"dids": [%q]}`, w.alice.DID)
	}
	fields = append(fields, fmt.Sprintf(`"url": %q, "secret": %q, "filters": [%s]`, w.receiver.URL, w.receiver.Secret, filters))
	return "{" + strings.Join(fields, ", ") + "}"
}

func (c client) post(filters string, fields ...string) reply {
	c.w.t.Helper()
	return c.do("POST /v1/subscriptions", "%s", c.w.spec(filters, fields...))
}

// create returns the new subscription's path.
func (c client) create(fields ...string) string {
	c.w.t.Helper()
	return "/v1/subscriptions/" + c.post("", fields...).is(http.StatusCreated).sub().ID
}

// together makes count calls at once, and counts their statuses.
func together(count int, call func(i int) reply) map[int]int {
	statuses, counts := make(chan int, count), map[int]int{}
	for i := range count {
		go func() { statuses <- call(i).status }()
	}
	for range count {
		counts[<-statuses]++
	}
	return counts
}
