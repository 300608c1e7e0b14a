// Package source reads upstream streams, verifies what they say, and hands the result to the engine in batches.
//
// There are three sources: a relay (relay.go), Jetstream (jetstream.go) and a labeler (labeler.go). Each runs until its
// context ends, reconnects by itself, and describes its connection as a [wire.Upstream].
//
// [Repos] runs the relay or Jetstream on two goroutines. The first reads the stream, drops what nobody could want, and
// adds the rest to the inbox. The second takes the inbox, verifies it on all cores, and calls [engine.Engine.Apply] with
// the events and the cursor. So the cursor cannot pass an event that is not durable.
//
// That second goroutine never uses the network. An event whose account has to be looked up waits on disk, with every
// later event of the account behind it, and joins another batch when the look-up has ended.
package source

import (
	"log/slog"
	"time"

	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/engine"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/subscribe"
)

// Sources pass over events for these reasons, beside those of subscribe, verify and jetstream.
const (
	rejectNoDID    = "did_not_found"
	rejectExpired  = "key_wait_expired"
	rejectLabelURI = "bad_label_subject"
)

// Parts are what every source relies on. All are required.
type Parts struct {
	DB       *state.DB
	Registry *subscription.Registry
	Engine   *engine.Engine
	Resolver *identity.Resolver
	Context  ContextCache
	Reject   func(reason string) // counts something that was passed over
	Log      *slog.Logger
}

func describeStream(kind string, stream *subscribe.Stream) wire.Upstream {
	s := stream.Status()
	return wire.Upstream{
		Kind: kind, URL: stream.URL, Connected: s.Connected, Cursor: s.Seq,
		LastEvent: wire.Time(s.LastEvent), LagMs: (s.Lag + timeDown(s.DownSince)).Milliseconds(), LastError: s.LastError,
	}
}

// timeDown is what an outage adds to the lag of the last event read. since is zero if there is no outage.
func timeDown(since time.Time) time.Duration {
	if since.IsZero() {
		return 0
	}
	return time.Since(since)
}
