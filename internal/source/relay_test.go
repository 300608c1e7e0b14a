package source

import (
	"testing"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/match"
	"github.com/hookd/hookd/subscribe"
)

func TestAnUnwantedFrameAllocatesNothingAndWakesNobody(t *testing.T) {
	network, err := simnet.New(simnet.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer network.Close()
	bot, stranger := network.NewAccount(""), network.NewAccount("")
	parts := newParts(t, match.Filter{DIDs: []string{bot.DID}}, match.Filter{Collections: []string{simnet.Likes}})
	inbox := newInbox(subscribe.Position{}, 1<<20)
	reader, frame := newRelayReader(parts, ReposOptions{}, inbox, subscribe.Position{}), new(subscribe.Frame)
	raw := stranger.Withhold(simnet.Post("nothing of interest")).Frame.Encode(7)
	allocations := testing.AllocsPerRun(100, func() {
		if frame.Parse(raw) != nil || reader.readFrame(frame) != nil {
			t.Fatal("the frame was refused")
		}
	})
	if items, position := inbox.take(); allocations > 0 || len(items) > 0 || len(inbox.ready) > 0 || position.Seq != 7 {
		t.Errorf("%v allocations, %d items and %d wake-ups, and the cursor is %d", allocations, len(items), len(inbox.ready), position.Seq)
	}
}
