package jetstream

import (
	"errors"
	"io"
	"reflect"
	"slices"
	"testing"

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
