package source

import (
	"context"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/match"
	"github.com/hookd/hookd/subscribe"
)

// startLabeler returns a labeler, and a function that hands its reader a frame with one label.
func (w *world) startLabeler() (*simnet.Labeler, func(simnet.Label)) {
	mod := w.net.NewLabeler("")
	w.directory.publish(mod.DID, mod.LabelKey)
	w.start(match.Filter{Labels: []string{"*"}, Labelers: []string{mod.DID}})
	reader := NewLabelers(w.Parts, nil).readers[mod.DID]
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = reader.retryLabels(ctx) })
	inbox := newInbox(subscribe.Position{}, labelBatchBytes)
	running.Go(func() { _ = reader.applyBatches(ctx, inbox) })
	w.Cleanup(func() { cancel(); running.Wait() })
	return mod, func(label simnet.Label) {
		label.URI = mod.DID
		frame := simnet.Frame{Type: "#labels", Body: map[string]any{"labels": []cbor.RawMessage{mod.Sign(label)}}}
		reader.readFrame(ctx, w.parse(frame), inbox)
	}
}

func TestABurstOfLabelsIsQueuedInOrderByFewCommits(t *testing.T) {
	inWorld(t, func(w *world) {
		_, send := w.startLabeler()
		var want []string
		for i := range 200 {
			label := simnet.Label{Val: strconv.Itoa(i), WrongKey: i == 100}
			send(label)
			want = append(want, label.Val)
		}
		want[100] = "unverified"
		w.want(batchEvery, want...)
	})
}

func TestLabelsWaitForADirectoryThatLags(t *testing.T) {
	inWorld(t, func(w *world) {
		mod, send := w.startLabeler()
		send(simnet.Label{Val: "old"})
		mod.RotateLabelKey(simnet.P256)
		send(simnet.Label{Val: "a"})
		send(simnet.Label{Val: "b"})
		w.want(3*time.Minute, "old")
		if cursor := must(w.DB.Cursor(state.Labeler(mod.DID))); cursor.Seq != 1 {
			t.Errorf("the cursor has passed labels that are not on disk: %d", cursor.Seq)
		}
		w.directory.publish(mod.DID, mod.LabelKey)
		w.want(time.Minute, "a", "b")
		if cursor := must(w.DB.Cursor(state.Labeler(mod.DID))); cursor.Seq != 3 {
			t.Errorf("the cursor is %d", cursor.Seq)
		}
	})
}

func TestAForgedLabelHoldsBackNoHonestOneAndIsGivenUpInTime(t *testing.T) {
	inWorld(t, func(w *world) {
		_, send := w.startLabeler()
		send(simnet.Label{Val: "forged", WrongKey: true})
		send(simnet.Label{Val: "honest"})
		w.want(batchEvery, "unverified", "honest")
		send(simnet.Label{Val: "forged", WrongKey: true})
		w.want(6*time.Minute, "unverified")
		if lookups := w.directory.requestCount(); lookups > 20 {
			t.Errorf("%d look-ups", lookups)
		}
	})
}
