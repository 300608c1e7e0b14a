package server

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
)

// preview calls act once the preview is listening, and checks the events that it shows.
func (w *world) preview(request wire.PreviewRequest, act func(), want ...string) (preview wire.Preview) {
	w.Helper()
	request.Seconds, request.Limit = new(30), new(len(want))
	body, _ := json.Marshal(request)
	acted := make(chan struct{})
	go func() {
		defer close(acted)
		for !w.parts().engine.Previewing() && w.ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		act()
	}()
	w.must(json.Unmarshal(w.fetch(http.MethodPost, w.server.URL()+"/v1/preview", body), &preview))
	<-acted
	var got []string
	for _, raw := range preview.Events {
		var e simnet.Event
		w.must(json.Unmarshal(raw, &e))
		got = append(got, brief(e))
	}
	if !slices.Equal(got, want) {
		w.Errorf("the preview has %q, want %q", got, want)
	}
	return preview
}

func TestPreviewShowsVerifiedMatchesAndKeepsNothing(t *testing.T) {
	w := newWorld(t)
	w.start()
	alice := w.net.NewAccount("alice.test")
	request := wire.PreviewRequest{
		Filters: []match.Filter{{Keywords: []string{"cats"}, Where: `record.text != "no cats"`}},
		Body:    new(`event.commit.rkey == "b" ? record.absent : context.author.handle + ": " + record.text`), Include: []string{"author"},
	}
	preview := w.preview(request, func() {
		alice.Forge(simnet.AlteredRecord, note("forged", "cats"))
		alice.Forge(simnet.HighS, note("forged", "cats"))
		alice.Write(note("dog", "dogs"))
		alice.Write(note("none", "no cats"))
		alice.Write(note("a", "two cats"))
		alice.Write(note("b", "three cats"))
	}, "create a", "create b")
	if len(preview.Requests) != 1 || preview.Requests[0].Body != "alice.test: two cats" || len(preview.Warnings) != 1 || preview.Warnings[0].Field != "body" {
		t.Errorf("requests %v, warnings %v", preview.Requests, preview.Warnings)
	}
	if p := w.parts(); p.engine.Queued() > 0 || p.engine.Previewing() || p.registry.Len() > 0 {
		t.Error("the preview left something behind")
	}
}

func TestPreviewLoadsSetsAndReadsLabelers(t *testing.T) {
	w := newWorld(t)
	mod, alice, bob := w.net.NewLabeler(""), w.net.NewAccount(""), w.net.NewAccount("")
	list := alice.Write(simnet.List("friends"))
	alice.Write(simnet.ListItem(list, bob.DID))
	w.start()
	preview := w.preview(wire.PreviewRequest{Filters: []match.Filter{{DIDsIn: []string{list.URI}}}, Format: new("discord")}, func() {
		alice.Write(note("outside", "x"))
		bob.Write(note("member", "hello there"))
	}, "create member")
	if len(preview.Requests) != 1 || !strings.Contains(preview.Requests[0].Body, "hello there") {
		t.Errorf("requests %v", preview.Requests)
	}
	w.preview(wire.PreviewRequest{Filters: []match.Filter{labelsBy(mod)}}, func() {
		_ = mod.Stream.WaitReaders(w.ctx, 1)
		mod.Label(simnet.Label{URI: bob.DID, Val: "forged", WrongKey: true}, simnet.Label{URI: bob.DID, Val: "spam"})
	}, "label spam")
	w.eventually("the set and the labeler are let go", func() bool {
		return len(w.parts().registry.Sets.All()) == 0 && len(w.parts().status().Upstreams) == 1
	})
}

func TestPreviewWidensWhatJetstreamSends(t *testing.T) {
	w := newWorld(t)
	j := w.startFromJetstream()
	alice, dials, resume := w.net.NewAccount(""), j.Requests("subscribeEvents"), j.Stall()
	w.preview(wire.PreviewRequest{Filters: []match.Filter{{Keywords: []string{"cats"}}}}, func() {
		// The post comes after hookd has widened its filter, and before the wider socket opens.
		for j.Requests("subscribeEvents") == dials && w.ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		alice.Write(note("a", "cats"))
		resume()
	}, "create a")
}

func TestAWidePreviewHasFewKeysFetched(t *testing.T) {
	w := newWorld(t)
	authors := w.net.NewAccounts(300)
	w.start()
	w.net.PLC.Delay(time.Second)
	w.preview(wire.PreviewRequest{Filters: []match.Filter{{Collections: []string{simnet.Posts}}}}, func() {
		for _, a := range authors {
			a.Write(note("a", "x"))
		}
	}, "create a")
	if lookups := w.parts().resolver.Stats().Lookups; lookups > 200 {
		t.Errorf("%d keys were fetched for one event", lookups)
	}
}
