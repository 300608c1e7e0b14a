package api

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/wire"
)

var faultyBodies = [][2]string{
	{`{"filter": []}`, "filter: unknown field; the known ones are name, url, filters, batch, headers, secret, backfill"},
	{`{"URL": ""}`, "URL: unknown field"},
	{`{"filters": [{}, {"did": []}]}`, "filters[1].did: unknown field; the known ones are dids, "},
	{`{"filters": [{"dids": ["a", "b", 3]}]}`, "filters[0].dids[2]: must be a string, not a number"},
	{`{"filters": [{"dids": "alice.test"}]}`, "filters[0].dids: must be a list, not a string"},
	{`{"filters": {"dids": []}}`, "filters: must be a list, not an object"},
	{`{"filters": [null]}`, "filters[0]: must not be null"},
	{`{"filters": [{"where": " "}]}`, "filters[0].where: must not be empty"},
	{`{"batch": {"maxEvents": "5"}}`, "batch.maxEvents: must be a number, not a string"},
	{`{"batch": {"maxEvents": 1.5}}`, "batch.maxEvents: must be a whole number"},
	{`{"batch": {"maxEvents": 99999999999999999999}}`, "batch.maxEvents: the number is too large"},
	{`{"backfill": true}`, "backfill: must be an object, not true"},
	{`{"backfill": {"snapshot": "yes"}}`, "backfill.snapshot: must be true or false"},
	{`{"backfill": {"since": "2026-01-02"}}`, "backfill.since: must be an RFC 3339 time"},
	{`{"backfill": {"since": "2026-01-02 03:04:05"}}`, "backfill.since: must be an RFC 3339 time with a zone"},
	{`{"backfill": {"since": 1767323045}}`, "backfill.since: must be an RFC 3339 time"},
	{`{"headers": {"A": 1}}`, "headers.A: must be a string"},
	{`{"url": "a", "url": "b"}`, "url: given twice"},
	{"{\n\"url\": \"a\",\n}", "not valid JSON: line 2"},
	{`{"url": "a"} {}`, "not valid JSON"},
	{`{"url": "a`, "not valid JSON"},
	{`url=a&filters=b`, "not valid JSON"},
	{"{\"name\": \"\xff\"}", "UTF-8"},
	{`[{}]`, "must be a JSON object, not a list"},
	{`null`, "must be a JSON object, not null"},
	{`{"a":` + strings.Repeat("[", 100), "nested too deeply"},
}

func TestFaultyBodiesAreExplained(t *testing.T) {
	w := newWorld(t)
	for _, c := range faultyBodies {
		w.admin.do("POST /v1/subscriptions", "%s", c[0]).refuses(400, c[1])
	}
	long := `{"dids": [` + strings.Repeat(`"",`, wire.MaxListLength-1) + `""]}`
	w.admin.post(strings.Repeat(long+",", 10)+long).refuses(400, "more than 100000 values")
	w.admin.do("POST "+w.admin.create()+"/pause", `{"for": "1h"}`).refuses(400, "for: unknown field")
}

func TestBodiesAsTyped(t *testing.T) {
	w := newWorld(t)
	lenient := w.admin
	lenient.nonCanonical = true
	made := lenient.do("PUT /v1/subscriptions/my%C2%A0bot", "\ufeff%s\r\n", w.spec("", `"name": "my\u00a0bot"`)).is(201).sub()
	equal(t, "name", made.Name, "my bot")
	for _, since := range []string{"2020-01-02 03:04:05.5+02:00", " 2020-01-02t01:04:05.500z ", "2020-01-02T03:04:05.5+0200", "2020-01-02 03:04:05.5+02"} {
		got := lenient.do("PATCH /v1/subscriptions/my%20bot", `{"backfill": {"source": "jetstream", "since": %q}}`, since).sub()
		equal(t, since, asJSON(got.Backfill.Since), `"2020-01-02T01:04:05.5Z"`)
	}
}

func TestBodyOfUnstatedLengthIsBounded(t *testing.T) {
	w := newWorld(t)
	body := io.MultiReader(strings.NewReader(strings.Repeat(" ", maxBodyBytes)), strings.NewReader("{}"))
	request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, w.url+"/v1/subscriptions", body))
	request.Header.Set("Authorization", "Bearer "+adminToken)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	equal(t, "status", response.StatusCode, http.StatusRequestEntityTooLarge)
}

// Any body is either refused as the client's fault, or gives a subscription that can be stored and sent.
func FuzzSubscriptionRequest(f *testing.F) {
	for _, c := range faultyBodies {
		f.Add([]byte(c[0]), true)
	}
	f.Add([]byte(`{"name": "a", "url": "https://a.example", "filters": [{"dids": ["@a.example"], "labels": ["x"]}, {"subjects": ["did:plc:a"],
		"where": "true"}], "batch": {"maxEvents": 1}, "headers": {"A": "b"}, "backfill": {"since": "2020-01-01T00:00:00+23:00"}}`), true)
	f.Add([]byte(`{"filters": [{"kinds": ["commit"]}], "backfill": {"since": "0000-01-01 00:00:00+01"}}`), false)
	f.Add([]byte(`{"name": null, "batch": {"maxBytes": null}, "headers": {"a": "***", "B": null}, "backfill": {"afterSeq": 1}}`), false)
	old := subscription.Spec{Batch: wire.Batch{MaxEvents: 1, MaxBytes: 1}, Headers: map[string]string{"A": "1"}, Secret: deliver.NewSecret()}
	f.Fuzz(func(t *testing.T, body []byte, replace bool) {
		spec, err := specFrom(body, replace, old)
		if err != nil {
			if p, ok := errors.AsType[*problem](err); !ok || p.status != http.StatusBadRequest || p.message == "" {
				t.Fatalf("not a refusal: %v", err)
			}
			return
		}
		_, err = json.Marshal(spec)
		err = errors.Join(err, deliver.CheckSecret(spec.Secret), conforms("BatchInput", []byte(asJSON(spec.Batch))))
		for name, value := range spec.Headers {
			err = errors.Join(err, deliver.CheckHeader(name, value))
		}
		if spec.Filters != nil {
			err = errors.Join(err, conforms("Filters", []byte(asJSON(spec.Filters))))
		}
		if err != nil || old.Headers["A"] != "1" {
			t.Fatalf("%+v: %v", spec, err)
		}
	})
}

func specFrom(body []byte, replace bool, old subscription.Spec) (spec subscription.Spec, err error) {
	e := &edit{replace: replace}
	if e.cleared, err = decode(body, &e.SubscriptionRequest); err != nil {
		return spec, err
	}
	filters, err := draftFilters(e.Filters, "labeler.example")
	if err != nil {
		return spec, err
	}
	e.Filters = filters.compiled
	return e.apply(old)
}
