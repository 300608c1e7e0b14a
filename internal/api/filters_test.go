package api

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/hookd/hookd/internal/atproto/jetstream"
	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
)

func TestAccountsAreStoredAsDIDs(t *testing.T) {
	w := newWorld(t)
	names := strings.NewReplacer("ALICE", w.alice.DID, "BOB", w.bob.DID, "LABELER", w.labeler.DID)
	lenient := w.admin
	lenient.nonCanonical = true
	for _, c := range [][2]string{
		{`{"dids": ["alice.test", " @Alice.TEST ", "ALICE", "https://bsky.app/profile/bob.test/"]}`, `{"dids":["ALICE","BOB"]}`},
		{`{"subjects": ["@bob.test", "at://bob.test/a.b.c/d", "https://bsky.app/profile/alice.test/post/e?x=1"]}`,
			`{"subjects":["BOB","at://BOB/a.b.c/d","at://ALICE/app.bsky.feed.post/e"]}`},
		{`{"labels": ["spam"]}`, `{"labels":["spam"],"labelers":["LABELER"]}`},
		{`{"kinds": [" Label "]}`, `{"kinds":["label"],"labelers":["LABELER"]}`},
		{`{"dids": ["labeler.test"], "labelers": ["@Labeler.test", "Self"]}`, `{"dids":["LABELER"],"labelers":["LABELER","self"]}`},
	} {
		equal(t, c[0], asJSON(lenient.post(names.Replace(c[0])).sub().Filters[0]), names.Replace(c[1]))
	}
	equal(t, "look-ups of one handle", w.network.Handles.Requests("alice.test"), 1)
}

func TestFailedLookupsNameThePlaceAndTheStep(t *testing.T) {
	w := newWorld(t)
	carol := w.network.NewAccount("carol.test")
	defer w.network.PLC.Freeze(carol)()
	carol.SetHandle("moved.test")
	w.network.PLC.Fail(w.guest.DID, 500)
	w.network.PLC.Fail(w.labeler.DID, 500)
	for _, c := range [][2]string{
		{`{"kinds": ["commit"]}, {"dids": ["alice.test", "alice.test", "nobody.test", "none.test"]}`, "filters[1].dids[2]: the handle nobody.test does not resolve"},
		{`{"subjects": ["at://moved.test/a.b.c/d"]}`, "filters[0].subjects[0]: the handle moved.test resolves to " + carol.DID + ", but that DID document claims carol.test"},
		{`{"dids": ["alice"]}`, "did you mean alice.bsky.social?"},
		{`{"dids": ["at://alice.test/a.b.c/d"]}`, `filters[0].dids[0]: "at://alice.test/a.b.c/d" is a record, not an account`},
		{`{"labelers": ["self", "alice.test"]}`, "filters[0].labelers[1]: alice.test is not a labeler"},
		{`{"labelers": ["did:plc:aaaaaaaaaaaaaaaaaaaaaaaa"]}`, "filters[0].labelers[0]: the labeler did:plc:aaaaaaaaaaaaaaaaaaaaaaaa does not exist"},
		{`{"dids": ["alice.test"], "subjects": ["` + w.alice.DID + `"]}`, "filters[0].subjects: a subject's own records never match"},
	} {
		w.admin.post(c[0]).refuses(400, c[1])
	}
	w.admin.post(`{"dids": ["guest.test"]}`).refuses(503, "filters[0].dids[0]: the handle guest.test resolves, but its DID document could not be fetched")
	w.admin.post(`{"labels": ["spam"]}`).refuses(503, "filters[0].labelers", "--default-labeler", "just now")
}

func TestFaultyFiltersCostNoLookup(t *testing.T) {
	w := newWorld(t)
	for _, c := range [][2]string{
		{`{}`, "filters[1]: an empty filter is refused"},
		{`{"dids": []}`, "filters[1].dids: an empty list"},
		{`{"dids": null, "kinds": ["commit"]}`, "filters[1].dids: must not be null"},
		{`{"kinds": ["commit"], "where": ""}`, "filters[1].where: must not be empty"},
		{`{"where": "record.("}`, "filters[1].where: "},
		{`{"kinds": ["identity"], "keywords": ["x"]}`, "filters[1].keywords: only a commit"},
		{`{"collections": ["post"]}`, "filters[1].collections[0]"},
		{`{"dids": [` + numbered("h%d.test", wire.MaxLookups) + `]}`, "a request may have 1000"},
		{`{"dids": [` + numbered("did:plc:%024d", 10_001) + `]}`, "filters[1].dids: at most 10000"},
		{strings.Repeat(`{"kinds": ["commit"]},`, 99) + `{"kinds": ["commit"]}`, "filters: at most 100"},
	} {
		w.admin.post(`{"dids": ["alice.test"]}, `+c[0]).refuses(400, c[1])
	}
	w.admin.post(`{"dids": ["alice.test"]}`, `"batch": {"maxEvents": 0}`).refuses(400, "batch")
	w.admin.post(" ").refuses(400, "filters: give at least one")
	equal(t, "look-ups", w.network.Handles.Requests(simnet.All), 0)

	most := w.admin.post(`{"dids": [` + numbered("https://bsky.app/profile/did:plc:%024d", 10_000) + `]}`).sub()
	equal(t, "accounts", len(most.Filters[0].DIDs), 10_000)
}

func TestErrorsNameTheirFieldAndGiveSafeAdvice(t *testing.T) {
	w := newWorld(t)
	for filter, field := range map[string]string{
		`{"dids": []}`: "filters[0].dids", `{"dids": null}`: "filters[0].dids", `{"keywords": []}`: "filters[0].keywords",
		`{"where": " "}`: "filters[0].where", `{"dids": ["nobody.test"]}`: "filters[0].dids[0]",
	} {
		e := w.admin.post(filter).refuses(400)
		if e.Field != field || strings.Contains(e.Message, "leave") { // A filter without the field would match everyone.
			t.Errorf("%s: got %+v", filter, e)
		}
	}
	w.admin.do("POST /v1/subscriptions", `{"url": "localhost:3000/hook"}`).refuses(400, "url: the URL has no scheme; begin it with http://")
	equal(t, "field", w.admin.do("GET /v1/subscriptions/none").refuses(404).Field, "")
}

func TestBackfill(t *testing.T) {
	w := newWorld(t)
	const open = `{"collections": ["a.b.*"]}`
	w.admin.do("PUT /v1/sets/friends", `{"members": []}`).is(201)
	for _, c := range [][3]string{
		{"", `{}`, `{"source":"repos"}`},
		{"", `{"snapshot": true}`, `{"source":"repos","snapshot":true}`},
		{"", `{"since": "2020-01-02T03:00:00Z"}`, `{"source":"repos","since":"2020-01-02T03:00:00Z"}`},
		{`{"didsIn": ["set:friends"]}`, `{}`, `{"source":"repos"}`},
		{`{"labels": ["spam"]}`, `{"labels": true}`, `{"source":"repos","labels":true}`},
		{open, `{"afterSeq": 1, "beforeSeq": 9}`, `{"source":"jetstream","afterSeq":1,"beforeSeq":9}`},
		{"", `{"source": "jetstream", "since": "2020-01-02T03:00:00+02:00"}`, `{"source":"jetstream","since":"2020-01-02T01:00:00Z"}`},
	} {
		equal(t, c[1], asJSON(w.admin.post(c[0], `"backfill": `+c[1]).sub().Backfill), c[2])
	}
	for _, c := range [][3]string{
		{`{"dids": ["alice.test"]}, ` + open, `{"source": "repos"}`, "filters[1] has none"},
		{"", `{"source": "pds"}`, "backfill.source: must be"},
		{"", `{"afterSeq": 1}`, `need "source": "jetstream"`},
		{open, `{"afterSeq": -1}`, "backfill.afterSeq"},
		{open, `{"beforeSeq": 0}`, "backfill.beforeSeq"},
		{open, `{"afterSeq": 5, "beforeSeq": 5}`, "backfill.beforeSeq"},
		{open, `{"since": "2999-01-01T00:00:00Z"}`, "in the past"},
		{open, `{"since": "yesterday"}`, "backfill.since: must be an RFC 3339 time"},
		{`{"labels": ["spam"]}`, `{}`, "only labels"},
		{`{"labels": ["spam"]}`, `{"labels": true, "source": "jetstream"}`, "Jetstream has no labels"},
		{"", `{"labels": true}`, "backfill.labels: no filter has labels"},
		{`{"didsIn": ["set:friends"], "kinds": ["member"]}`, `{}`, "only member events"},
	} {
		w.admin.post(c[0], `"backfill": `+c[1]).refuses(400, c[2])
	}

	path := w.admin.create(`"backfill": {}`)
	w.admin.do("PATCH "+path, `{"filters": [%s]}`, open).refuses(400, "needs dids, didsIn or exact collections in every filter")
	equal(t, "backfill", w.admin.do("PATCH "+path, `{"filters": [%s], "backfill": null}`, open).sub().Backfill, nil)
}

func TestJetstreamKeyIsCheckedWhenHistoryStarts(t *testing.T) {
	w := newWorld(t)
	const backfill = `"backfill": {"source": "jetstream"}`
	fails := func(err error) func(*Options) {
		return func(o *Options) { o.CheckJetstream = func(context.Context) error { return err } }
	}
	path := w.admin.create(backfill)
	w.as(w.guest).post("", backfill).refuses(403, "guests may not use")

	w.restart(fails(fmt.Errorf("%w: set --jetstream-key", jetstream.ErrKey)))
	w.admin.post("", backfill).refuses(400, "backfill: ", "--jetstream-key")
	w.admin.do("PATCH "+path, `{"backfill": {"afterSeq": 3}}`).refuses(400, "--jetstream-key")
	w.admin.do("PUT "+path, "%s", w.spec("", backfill)).is(200)
	w.admin.post("", `"backfill": {}`).is(201)

	w.restart(fails(errors.New("timed out")))
	w.admin.post("", backfill).refuses(503, "cannot reach Jetstream")
}
