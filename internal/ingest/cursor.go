package ingest

import (
	"encoding/binary"
	"time"

	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/store"
	"github.com/hookd/hookd/subscribe"
)

// lastHostKey holds the key of the cursor that the pipeline used last.
const lastHostKey = "last upstream"

func loadPosition(s *store.Store, key string) (position subscribe.Position) {
	s.View(func(tx *store.Tx) {
		if b := tx.Get(store.Cursors, key); b != nil {
			position.Seq, position.Time = int64(binary.BigEndian.Uint64(b)), time.UnixMicro(int64(binary.BigEndian.Uint64(b[8:])))
		}
	})
	return position
}

// sentAt dates a position by its frame. A gap starts there, and a reader that was catching up has missed
// what was sent long before it stopped reading.
func sentAt(datetime []byte, readAt time.Time) time.Time {
	if sent, err := time.Parse(time.RFC3339Nano, string(datetime)); err == nil && sent.Before(readAt) {
		return sent
	}
	return readAt
}

// stagePosition joins the transaction that is open, if there is one.
func stagePosition(s *store.Store, key string, position subscribe.Position) {
	s.Stage(store.Cursors, key, []byte(store.NumberKey(uint64(position.Seq), uint64(position.Time.UnixMicro()))))
}

func (p *Pipeline) savePosition(position subscribe.Position) {
	if p.saved = position; position != (subscribe.Position{}) {
		stagePosition(p.Store, p.cursorKey, position)
	}
}

// noticeNewHost reports a gap if hookd last read another upstream and had no cursor for this one.
// It runs only once this one has been reached, since the gap lasts until then.
func (p *Pipeline) noticeNewHost(tx *store.Tx) {
	if p.lastHost != "" && p.saved == (subscribe.Position{}) {
		if left := loadPosition(p.Store, p.lastHost); !left.Time.IsZero() {
			p.applyGap(tx, &subscribe.Gap{From: left.Time, To: time.Now(), Cause: "the upstream was changed"})
		}
	}
	p.lastHost = p.cursorKey
	tx.Put(store.Cursors, lastHostKey, []byte(p.cursorKey))
}

func (p *Pipeline) applyGap(tx *store.Tx, gap *subscribe.Gap) {
	var numbers []uint64
	for _, s := range p.Registry.All() {
		if s.Live() && s.ReadsRepos() {
			numbers = append(numbers, s.Number())
		}
	}
	p.Log.Info("sending a gap, and checking the named accounts", "cause", gap.Cause, "subscriptions", len(numbers))
	p.Router.Send(tx, upstreamGap(gap), numbers...)
	p.History.Audit(tx)
}

func upstreamGap(gap *subscribe.Gap) *event.Event {
	return event.NewGap("", event.Gap{Reason: event.GapUpstream, From: gap.From, To: gap.To})
}
