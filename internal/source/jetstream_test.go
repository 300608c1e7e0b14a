package source

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/hookd/hookd/internal/atproto/jetstream"
	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/match"
	"github.com/hookd/hookd/subscribe"
)

func TestASilentSocketMovesTheCursorOnlyOverWhatItHasRead(t *testing.T) {
	network := must(simnet.New(simnet.Options{}))
	defer network.Close()
	server := network.EnableJetstream(simnet.JetstreamOptions{})
	alice, stranger := network.NewAccount(""), network.NewAccount("")
	stranger.Write(note("first"))
	start := subscribe.Position{Seq: server.Seq(), Time: time.Now()}
	alice.Write(note("missed"))
	missedSeq := server.Seq()

	var stalled atomic.Bool // The first connection answers pings, and sends nothing.
	server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if stalled.Swap(true) {
			return false
		}
		protocols := strings.Split(r.Header.Get("Sec-WebSocket-Protocol"), ",")
		<-must(websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: protocols})).CloseRead(r.Context()).Done()
		return true
	})
	inbox := newInbox(start, 1<<20)
	reader := newJetstreamReader(newParts(t, match.Filter{DIDs: []string{alice.DID}}), &jetstream.Client{URL: network.URL}, inbox, start)
	reader.quietTime = 50 * time.Millisecond
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() { _ = reader.run(ctx) })

	var got []string
	for tick, position := time.Tick(5*time.Millisecond), start; position.Seq <= missedSeq+1 && ctx.Err() == nil; <-tick {
		stranger.Write(simnet.Post("the network is busy"))
		var items []*item
		items, position = inbox.take()
		for _, it := range items {
			if it.DID == alice.DID {
				got = append(got, it.Row.RKey)
			}
		}
	}
	if len(got) != 1 || ctx.Err() != nil {
		t.Errorf("the cursor moved on with %q read (%v)", got, ctx.Err())
	}
}
