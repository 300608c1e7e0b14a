package listen

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"

	"github.com/hookd/hookd/internal/cli/display"
	"github.com/hookd/hookd/internal/wire"
)

// listedStatus is what a list adds to an event, and a webhook does not carry.
var listedStatus = regexp.MustCompile(`,"status":"\w+"}$`)

// printQueued prints the events that have been queued since the last call. It is for a format whose requests do not
// hold the events. It reports whether Count events have been printed and dealt with.
func (w *watcher) printQueued(ctx context.Context, stats wire.Stats) (done bool, err error) {
	o := w.transport.Options
	settled := stats.Delivered + stats.Dead
	if total := stats.Queued + settled; total != w.total && (o.Count == 0 || w.printed < o.Count) {
		events, err := w.ref.EventsAfter(ctx, w.newest)
		if err != nil {
			return false, err
		}
		w.total = total
		if o.Count > 0 {
			events = events[:min(len(events), o.Count-w.printed)]
		}
		for _, event := range events {
			if err := o.Feed.Print(listedStatus.ReplaceAll(event, []byte("}"))); err != nil {
				return false, err
			}
			w.newest, w.printed = event, w.printed+1
		}
	}
	return o.Count > 0 && w.printed == o.Count && settled >= uint64(o.Count), nil
}

// queuedEvents is how far printQueued has got.
type queuedEvents struct {
	newest  json.RawMessage
	printed int
	total   uint64
}

// reportDeadLetters says why an event was given up, since the database that has the reason is thrown away.
func (w *watcher) reportDeadLetters(ctx context.Context, dead uint64) error {
	if dead == w.dead {
		return nil
	}
	w.dead = dead
	attempts, err := w.ref.Attempts(ctx, 0)
	if i := slices.IndexFunc(attempts, func(a wire.Attempt) bool { return !a.OK }); i >= 0 {
		display.Note(w.notes, "Gave up on %s so far: %s", display.Count(dead, "event"), w.transport.mask(attempts[i].Error))
	}
	return err
}
