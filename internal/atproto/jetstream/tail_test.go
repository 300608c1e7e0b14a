package jetstream

import (
	"errors"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/hookd/hookd/internal/simnet"
)

// tail reads the socket up to the event with the last seq.
func (w *world) tail(f Filter, after, last int64, onOpen func()) (events []*Event) {
	w.t.Helper()
	err := w.client.Tail(w.ctx, f, after, onOpen, func(e *Event) error {
		if events = append(events, e); e.Seq >= last {
			return io.EOF
		}
		return nil
	})
	if !errors.Is(err, io.EOF) {
		w.t.Fatal(err)
	}
	return events
}

func TestSocketAndArchiveGiveTheSameEvents(t *testing.T) {
	w := newWorld(t, simnet.JetstreamOptions{BlockRows: 3})
	post := w.alice.Write(simnet.Post("hello"))
	w.alice.Write(post.Update(simnet.Record{"bytes": []byte{1, 2}, "big": int64(1<<53 + 1), "link": simnet.CID{1, 0x71, 0x12, 0x20}}))
	w.alice.Deactivate()
	w.alice.Activate()
	w.alice.Write(post.Delete())
	archived, tip, err := w.archive(Filter{}, 0, w.server.Seal())
	if err != nil {
		t.Fatal(err)
	}
	var kinds []string
	for _, e := range archived {
		kinds = append(kinds, e.Kind+e.Operation+e.Status)
	}
	want := []string{"commitcreate", "commitupdate", "accountdeactivated", "account", "identity", "sync", "commitcreate", "commitdelete"}
	if !slices.Equal(kinds, want) || !archived[6].Resync || !archived[3].Active || !slices.Equal(archived[0].Record, post.Block) {
		t.Fatalf("the archive gave %q", kinds)
	}
	archived[6].Resync = false
	for i, live := range w.tail(Filter{}, 0, tip, nil) {
		if !reflect.DeepEqual(live, archived[i]) {
			t.Errorf("socket:  %+v\narchive: %+v", live, archived[i])
		}
	}
}

func TestTailJoinsTheArchiveWithNoGapOrRepeat(t *testing.T) {
	w := newWorld(t, simnet.JetstreamOptions{})
	w.segments(1, 3)
	w.post(2)
	w.wantArchive(3)
	wantSeqs(t, w.tail(Filter{}, 3, 6, func() { w.post(1) }), 4, 5, 6)
	wantSeqs(t, w.tail(Filter{}, -1, 7, func() { w.post(1) }), 7)
}

func TestCursorThatTheSocketCannotServe(t *testing.T) {
	w := newWorld(t, simnet.JetstreamOptions{})
	w.post(5)
	w.server.Expire()
	for _, after := range []int64{2, 100} {
		if err := w.client.Tail(w.ctx, Filter{}, after, func() { w.post(1) }, nil); !errors.Is(err, ErrCursorTooOld) {
			t.Errorf("after %d: %v", after, err)
		}
	}
	events, tip, _ := w.archive(Filter{}, 2, 0)
	wantSeqs(t, append(events, w.tail(Filter{}, tip, 6, nil)...), 3, 4, 5, 6)
}

func TestLongFilterIsWidenedOnlyIfItCannotBeSent(t *testing.T) {
	w := newWorld(t, simnet.JetstreamOptions{})
	w.NewAccount("").Write(simnet.Post("unwanted"))
	w.post(1)
	f := Filter{DIDs: append(numbered("did:plc:%024d", maxDIDs-3), w.alice.DID), Collections: []string{simnet.Posts}}
	wantSeqs(t, w.tail(f, 0, 2, nil), 2)
	wantSeqs(t, w.tail(Filter{DIDs: append(f.DIDs, "did:plc:onemore"), Collections: f.Collections}, 0, 2, nil), 2)
	w.server.Intercept(func(rw http.ResponseWriter, r *http.Request) bool {
		if len(r.RequestURI) > 8<<10 {
			rw.WriteHeader(http.StatusRequestURITooLong)
		}
		return len(r.RequestURI) > 8<<10
	})
	wantSeqs(t, w.tail(f, 0, 2, nil), 2)
	if q := w.server.Queries(); strings.Count(q[0], "dids=") != len(f.DIDs) || q[1] != "collections=app.bsky.feed.post&cursor=0" || q[2] != q[1] {
		t.Errorf("asked for %.100q", q)
	}
}

// script has the socket send these messages, and then neither read nor write.
func (w *world) script(messages ...string) {
	w.server.Intercept(func(rw http.ResponseWriter, r *http.Request) bool {
		conn, err := websocket.Accept(rw, r, nil)
		if err != nil {
			return true
		}
		defer func() { _ = conn.CloseNow() }()
		for _, text := range messages {
			_ = conn.Write(r.Context(), websocket.MessageText, []byte(text))
		}
		<-r.Context().Done()
		return true
	})
}

func TestTailPassesOverBadAndUnknownMessages(t *testing.T) {
	w := newWorld(t, simnet.JetstreamOptions{})
	w.script("{", messageOf("info", `"name": "OutdatedCursor"`), messageOf("novelty", `"record": 1`), createMessage, createMessage,
		`{"$type": "error", "error": "ConsumerTooSlow"}`)
	var events []*Event
	err := w.client.Tail(w.ctx, Filter{}, 0, nil, func(e *Event) error { events = append(events, e); return nil })
	if wantSeqs(t, events, 7); !strings.Contains(err.Error(), "ConsumerTooSlow") || !slices.Equal(w.rejected, []string{"bad_message"}) {
		t.Errorf("rejected %q, and ended with %v", w.rejected, err)
	}
}

func TestDeadSocketIsNoticed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simnet.JetstreamOptions{})
	w.script()
	w.client.testTimeout = 500 * time.Millisecond
	if err := w.client.Tail(w.ctx, Filter{}, 0, nil, nil); !errors.Is(err, errSilent) {
		t.Errorf("got %v", err)
	}
}

func TestOnlyASilentServerThatAnswersAPingIsAtItsEnd(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simnet.JetstreamOptions{})
	var events []*Event
	toEnd := func() error {
		return w.client.TailToEnd(w.ctx, 0, 10*time.Millisecond, func(e *Event) error { events = append(events, e); return nil })
	}
	if err := toEnd(); err != nil {
		t.Errorf("a server with no events gave %v", err)
	}
	w.script(createMessage)
	w.client.testTimeout = 2 * time.Second
	if err := toEnd(); !errors.Is(err, errSilent) {
		t.Errorf("a server that stalls gave %v", err)
	}
	wantSeqs(t, events, 7)
}
