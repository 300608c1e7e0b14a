package backfill

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hookd/hookd/internal/atproto/jetstream"
	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/store"
)

const (
	// silence on the socket, once the beacon has passed, means that there is nothing more.
	silence = time.Second
	// shortRound is how quickly the last stretch must be read for it to have reached the present.
	shortRound = 10 * time.Second
	// restatingFor is how long after a sync Jetstream may still be restating that account's records.
	restatingFor = 5 * time.Second
)

var errCaughtUp = errors.New("caught up")

// handOver reads the socket until it has passed the first live event that is held, and then lets those through.
func (y *replay) handOver(ctx context.Context) error {
	for ctx.Err() == nil {
		start := time.Now()
		beacon, present, err := y.findBeacon(ctx)
		if err == nil {
			err = y.readSocket(ctx, beacon)
		}
		if err != nil {
			return err
		}
		quick := time.Since(start) < shortRound
		err = y.change(func(_ *store.Tx, h *history) {
			if h.Phase == holding && quick && present.After(h.HeldFrom) {
				h.Phase = releasing
			}
		})
		// What was held before the gate began to skip has come from Jetstream by now.
		for err == nil && quick && y.saved.Phase == skipping {
			err = y.change(func(tx *store.Tx, h *history) {
				if y.takeHeld(tx, pair{number: y.number}, func(*event.Event) bool { return true }) {
					h.Phase, h.HeldFrom = holding, time.Now()
				}
			})
		}
		if err != nil || y.saved.Phase == releasing {
			return err
		}
		_ = backoff.Sleep(ctx, silence)
	}
	return ctx.Err()
}

// findBeacon samples the whole network's live events. A filtered socket never says how far it has got, so the
// filter is widened to take in one of these. It also estimates the time up to which Jetstream has the network's commits.
// A network that is silent gives no beacon.
func (y *replay) findBeacon(ctx context.Context) (beacon *jetstream.Event, present time.Time, err error) {
	const enough = 200
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var sample []*jetstream.Event
	err = y.client.Tail(ctx, jetstream.Filter{}, -1,
		func() { time.AfterFunc(silence, func() { cancel(errCaughtUp) }) },
		func(row *jetstream.Event) error {
			if row.Record, sample = nil, append(sample, row); len(sample) == enough {
				return errCaughtUp
			}
			return nil
		})
	if !errors.Is(err, errCaughtUp) {
		return nil, present, err
	}
	counts := map[string]int{}
	var revs []string
	for _, row := range sample {
		if counts[row.Kind+row.Collection]++; row.Kind == event.KindCommit {
			revs = append(revs, row.Rev)
		}
	}
	for _, row := range sample { // the rarest kind widens the filter least
		if beacon == nil || counts[row.Kind+row.Collection] <= counts[beacon.Kind+beacon.Collection] {
			beacon = row
		}
	}
	if present = time.Now(); len(revs) >= enough/2 { // fewer could all be from one server with a wrong clock
		slices.Sort(revs)
		present = syntax.TIDTime(revs[len(revs)/2])
	}
	return beacon, present, nil
}

// readSocket queues the events up to the beacon, and on to a point that lies inside no commit.
func (y *replay) readSocket(ctx context.Context, beacon *jetstream.Event) error {
	filter, goal := y.filter, y.through
	if beacon != nil {
		filter, goal = filter.Including(beacon), beacon.Seq
	}
	reading, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	idle := time.AfterFunc(time.Hour, func() { cancel(errCaughtUp) })
	defer idle.Stop()
	rearm := func() {
		if y.through >= goal {
			idle.Reset(silence)
		} else {
			idle.Reset(5 * time.Minute) // compaction may have removed the beacon; so slow a round is repeated
		}
	}
	var last jetstream.Event
	var syncedAt time.Time
	err := y.client.Tail(reading, filter, y.through, rearm, func(row *jetstream.Event) error {
		idle.Stop()
		defer rearm()
		if beacon != nil && y.through >= goal && (row.DID != last.DID || row.Rev != last.Rev) && row.Witnessed.Sub(syncedAt) > restatingFor {
			return errCaughtUp
		}
		if last = *row; row.Kind == event.KindSync {
			syncedAt = row.Witnessed
		}
		if beacon == nil && time.Since(row.Witnessed) < silence {
			beacon = row // the network has woken up
		}
		return y.add(ctx, row)
	})
	if errors.Is(err, errCaughtUp) {
		err = nil
	}
	return errors.Join(err, y.flush(ctx))
}
