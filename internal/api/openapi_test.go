package api

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/ipfs/go-cid"
	"github.com/labstack/echo/v4"

	"github.com/hookd/hookd"
	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
)

func TestOpenAPIIsValid(t *testing.T) {
	doc := must(openapi3.NewLoader().LoadFromData([]byte(hookd.OpenAPI)))
	if err := doc.Validate(t.Context()); err != nil {
		t.Fatal(err)
	}
	var listed []string
	for _, name := range doc.Components.Schemas["Error"].Value.Properties["error"].Value.Enum {
		listed = append(listed, name.(string))
	}
	sameSet(t, "error names", append(slices.Collect(maps.Values(errorNames)), "QuotaExceeded", "HandleChanged"), listed)
}

func sameSet(t *testing.T, what string, got, want []string) {
	t.Helper()
	for _, name := range got {
		if !slices.Contains(want, name) {
			t.Errorf("%s: openapi.yaml lacks %s", what, name)
		}
	}
	for _, name := range want {
		if !slices.Contains(got, name) {
			t.Errorf("%s: only openapi.yaml has %s", what, name)
		}
	}
}

// describedPath writes a route's path as openapi.yaml does.
var describedPath = strings.NewReplacer(":id", "{id}", ":name", "{name}", "*", "{file}").Replace

func TestRoutesAreThoseDescribed(t *testing.T) {
	w := newWorld(t, func(o *Options) { o.Dashboard = http.NotFoundHandler() })
	var served, listed []string
	for _, r := range w.handler.(*echo.Echo).Routes() {
		served = append(served, r.Method+" "+describedPath(r.Path))
	}
	for path, item := range described().Paths.Map() {
		for verb := range item.Operations() {
			listed = append(listed, verb+" "+path)
		}
	}
	sameSet(t, "routes", served, listed)
	manual := string(must(os.ReadFile("../../docs/api.md")))
	for _, m := range methods {
		path := describedPath(m.path)
		equal(t, "operationId", described().Paths.Value(path).GetOperation(m.verb).OperationID, m.name)
		if !strings.Contains(manual, "| `"+m.verb+" "+path+"` | `"+m.name+"` |") {
			t.Errorf("docs/api.md lacks %s", m.name)
		}
	}
}

// Many fields appear only in states that no test here reaches, such as a backfill under way.
func TestWireTypesAreThoseDescribed(t *testing.T) {
	for name, value := range map[string]any{
		"SubscriptionList": wire.SubscriptionList{}, "AttemptList": wire.AttemptList{}, "DeadLetterList": wire.DeadLetterList{},
		"EventList": wire.EventList{}, "KeyList": wire.KeyList{}, "Status": wire.Status{}, "Requeued": wire.Requeued{}, "Error": wire.Error{},
		"SubscriptionInput": wire.SubscriptionRequest{}, "SubscriptionPatch": wire.SubscriptionRequest{},
		"Rotation": wire.RotateRequest{}, "Replay": wire.ReplayRequest{}, "KeyInput": wire.KeyRequest{}, "XrpcId": wire.Ref{},
		"SetList": wire.SetList{}, "MemberList": wire.MemberList{}, "SetInput": wire.PutSetRequest{}, "SetChange": wire.UpdateSetRequest{},
		"Preview": wire.Preview{}, "PreviewInput": wire.PreviewRequest{}, "Purged": wire.Purged{},
		"XrpcSetName":       wire.SetRef{},
		"SubscriptionCheck": wire.SubscriptionCheck{}, "SetCheck": wire.SetCheck{},
	} {
		sameFields(t, name, reflect.TypeOf(value), described().Components.Schemas[name].Value)
	}
}

func sameFields(t *testing.T, at string, typ reflect.Type, schema *openapi3.Schema) {
	t.Helper()
	switch {
	case typ == reflect.TypeFor[time.Time]() || typ == reflect.TypeFor[json.RawMessage]():
	case typ.Kind() == reflect.Pointer:
		sameFields(t, at, typ.Elem(), schema)
	case typ.Kind() == reflect.Slice:
		sameFields(t, at, typ.Elem(), schema.Items.Value)
	case typ.Kind() == reflect.Struct:
		sameSet(t, at, fieldNames(typ), slices.Collect(maps.Keys(schema.Properties)))
		for field := range typ.Fields() {
			name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
			if property := schema.Properties[name]; property != nil {
				sameFields(t, at+"."+name, field.Type, property.Value)
			}
			if options == "" && name != "" && !slices.Contains(schema.Required, name) {
				t.Errorf("%s.%s is always present, but not required", at, name)
			}
		}
	}
}

func TestWebhooksAreAsDescribed(t *testing.T) {
	w := newWorld(t)
	path := w.as(w.guest).create() // Only a guest is challenged.
	w.as(w.guest).do("POST " + path + "/test").is(200)

	post, now := w.alice.Write(simnet.Post("hello")), time.Now()
	link := must(cid.Decode(post.CID)).Bytes()
	base := w.deletions("a")[0].Event
	vary := func(kind string, change func(*event.Event)) *event.Event {
		e := event.Event{Event: base}
		e.Kind = kind
		change(&e)
		return &e
	}
	events := []*event.Event{
		vary(event.KindCommit, func(e *event.Event) { e.Operation, e.CID, e.Record = event.Create, link, post.Block }),
		vary(event.KindCommit, func(e *event.Event) { e.Operation, e.CID, e.Prev = event.Update, link, link }),
		vary(event.KindCommit, func(e *event.Event) { e.Live = false }),
		vary(event.KindIdentity, func(e *event.Event) { e.Handle, e.Proof = syntax.InvalidHandle, event.ProofNone }),
		vary(event.KindAccount, func(e *event.Event) { e.Status = "takendown" }),
		vary(event.KindSync, func(e *event.Event) { e.Proof = event.ProofSigned }),
		vary(event.KindLabel, func(e *event.Event) {
			e.Label = &match.Label{Src: w.labeler.DID, URI: post.URI, CID: post.CID, Val: "spam", Neg: true, Cts: string(e.Time), Exp: string(e.Time)}
		}),
		vary(event.KindMember, func(e *event.Event) { e.SetName, e.Active, e.Proof = "set:friends", true, event.ProofNone }),
		event.NewGap("", event.Gap{Reason: event.GapLoading, From: now, To: now}),
		event.NewGap(w.alice.DID, event.Gap{Reason: event.GapChain, To: now}),
		event.NewGap("", event.Gap{Reason: event.GapUpstream, From: now, To: now}),
		event.NewGap("", event.Gap{Reason: event.GapExpired, From: now, To: now, Dropped: 3}),
	}
	if err := w.options.DB.Update(func(c *state.Change) {
		for _, e := range events {
			c.Enqueue(e, []string{w.bob.DID}, w.stored(path).Number)
		}
	}); err != nil {
		t.Fatal(err)
	}
	w.received(len(events))

	callback := described().Components.Callbacks["Webhook"].Value.Value("{$request.body#/url}").Post
	var types, kinds []string
	for _, hook := range w.receiver.Webhooks() {
		request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, w.receiver.URL, bytes.NewReader(hook.Body)))
		request.Header = hook.Header
		input := &openapi3filter.RequestValidationInput{Request: request}
		errs := []error{openapi3filter.ValidateRequestBody(t.Context(), input, callback.RequestBody.Value)}
		for _, header := range callback.Parameters {
			errs = append(errs, openapi3filter.ValidateParameter(t.Context(), input, header.Value))
		}
		for _, err := range errs {
			if err != nil {
				t.Errorf("%s: %v", hook.Body, err)
			}
		}
		types = append(types, hook.Type)
		for _, e := range hook.Events {
			kinds = append(kinds, e.Kind)
		}
	}
	sameSet(t, "types of webhook", types, enum("Webhook", "type"))
	sameSet(t, "kinds of event", kinds, enum("Event", "kind"))
	equal(t, "kept events", len(read[wire.EventList](w.admin.do("GET "+path+"/events")).Events), len(events))
}

func enum(schema, property string) (values []string) {
	for _, v := range described().Components.Schemas[schema].Value.Properties[property].Value.Enum {
		values = append(values, v.(string))
	}
	return values
}
