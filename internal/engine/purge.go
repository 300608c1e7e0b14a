package engine

import (
	"time"

	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/state"
)

// PurgeHeld drops a subscription's held and deferred events, and returns their number. Each Change queues a gap for
// those that it drops, which a purge of the queue then makes into one.
//
// With a backfill, the events about whole accounts stay, because its history depends on them.
func (e *Engine) PurgeHeld(number uint64) (count uint64, err error) {
	var last state.HeldEvent
	for more := true; more && err == nil; {
		err = e.db.Update(func(c *state.Change) {
			s, held, now := e.registry.ByNumber(number), c.HeldAfter(number, last, chunkEvents, ChunkBytes), time.Now()
			if more = s != nil && len(held) > 0; !more {
				return
			}
			gap := event.Gap{Reason: event.GapPurged, From: now, To: now}
			for _, last = range held {
				ev := last.Event
				if ev != nil && s.Backfill != nil && (ev.IsMarker() || ev.Kind == event.KindMember) {
					continue
				}
				c.RemoveHeld(last)
				if gap.Dropped++; ev != nil {
					gap.From = event.SentAt(ev.Time, gap.From)
				}
			}
			if count += gap.Dropped; gap.Dropped > 0 {
				e.enqueue(c, event.NewGap("", gap), nil, number)
			}
		})
	}
	return count, err
}
