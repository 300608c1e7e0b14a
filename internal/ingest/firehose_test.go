package ingest

import (
	"testing"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/subs"
	"github.com/hookd/hookd/match"
	"github.com/hookd/hookd/subscribe"
)

// The pipeline's behaviour is tested through the whole service, in package server.

func TestAnUnwantedFrameAllocatesNothingAndWakesNobody(t *testing.T) {
	network, err := simnet.New(simnet.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer network.Close()
	bot, stranger := network.NewAccount(""), network.NewAccount("")
	set, err := match.Compile([]match.Filter{{DIDs: []string{bot.DID}}, {Collections: []string{simnet.Likes}}})
	if err != nil {
		t.Fatal(err)
	}
	p := &Pipeline{inbox: newInbox(subscribe.Position{}, 1<<20)}
	p.Registry = new(subs.Registry)
	p.Registry.Index.Put(1, set)

	reader, frame := &firehose{p: p}, new(subscribe.Frame)
	raw := stranger.Withhold(simnet.Post("nothing of interest")).Frame.Encode(7)
	allocations := testing.AllocsPerRun(100, func() {
		if frame.Parse(raw) != nil || reader.read(frame) != nil {
			t.Fatal("the frame was refused")
		}
	})
	if items, position := p.inbox.take(); allocations > 0 || len(items) > 0 || len(p.inbox.ready) > 0 || position.Seq != 7 {
		t.Errorf("%v allocations, %d items and %d wake-ups, and the cursor is %d", allocations, len(items), len(p.inbox.ready), position.Seq)
	}
}
