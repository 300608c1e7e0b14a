package history

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hookd/hookd/internal/atproto/pds"
	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/engine"
	"github.com/hookd/hookd/internal/sets"
	"github.com/hookd/hookd/internal/wakeup"
)

// keepKeysEvery is how often the keys of the accounts that sets are made from are kept from expiring.
// A commit that had to wait for its key would change its set late.
const keepKeysEvery = 10 * time.Minute

// checkRoomEvery is how often the sets that have stopped growing are checked for room.
const checkRoomEvery = 5 * time.Second

// A setLoader gives a goroutine to each set that has to be loaded or deleted.
type setLoader struct {
	*service

	busyMu sync.Mutex
	busy   map[uint32]attempt // by set
}

type attempt struct {
	serial uint64 // This is the load's, or 0 for a deletion.
	stop   context.CancelFunc
}

func (l *setLoader) run(ctx context.Context, group *errgroup.Group) error {
	second, keys, room := time.Tick(time.Second), time.Tick(keepKeysEvery), time.Tick(checkRoomEvery)
	ended := make(chan struct{}, 1)
	for {
		var next <-chan time.Time
		if due := l.startDue(ctx, group, ended); !due.IsZero() {
			next = time.After(time.Until(due))
		}
		for waiting := true; waiting; {
			select {
			case <-ctx.Done():
				return nil
			case <-keys:
				l.keepKeys()
			case <-second:
				if err := l.Engine.ExpireLabels(); err != nil {
					return err
				}
			case <-room:
				if err := l.Engine.ReloadFullSets(); err != nil {
					return err
				}
			case <-l.Engine.SetsDue():
				waiting = false
			case <-ended:
				waiting = false
			case <-next:
				waiting = false
			}
		}
	}
}

// startDue returns when the next load is due, or the zero time.
func (l *setLoader) startDue(ctx context.Context, group *errgroup.Group, ended chan<- struct{}) (next time.Time) {
	l.busyMu.Lock()
	defer l.busyMu.Unlock()
	for _, set := range l.Registry.Sets.All() {
		serial := set.Load.Serial
		if set.Unused {
			serial = 0
		}
		if running, busy := l.busy[set.ID]; busy {
			if running.serial != serial {
				running.stop()
			}
			continue
		}
		switch due := set.Load.NextAt; {
		case !set.Unused && !set.NeedsLoad():
		case !set.Unused && due.After(time.Now()):
			if next.IsZero() || due.Before(next) {
				next = due
			}
		default:
			ctx, stop := context.WithCancel(ctx)
			l.busy[set.ID] = attempt{serial, stop}
			group.Go(func() error {
				err := l.work(ctx, *set)
				stop()
				l.busyMu.Lock()
				delete(l.busy, set.ID)
				l.busyMu.Unlock()
				wakeup.Send(ended)
				return err
			})
		}
	}
	return next
}

// keepKeys relies on the resolver, which fetches an identity again in the background when an old one is asked for.
func (l *setLoader) keepKeys() {
	for _, did := range l.Registry.Sets.Repositories() {
		_, _ = l.Resolver.Cached(did)
	}
}

// work makes one attempt at a set. It returns only the database's errors.
func (l *setLoader) work(ctx context.Context, set sets.Set) (err error) {
	if set.Unused {
		for more := true; more && err == nil && ctx.Err() == nil; {
			more, err = l.Engine.DeleteUnused(set.ID)
		}
		return err
	}
	switch set.Name.Kind {
	case sets.Label:
		err = l.loadLabels(ctx, &set)
	case sets.Collection:
		err = l.loadAuthors(ctx, &set)
	default:
		err = l.loadRecords(ctx, &set)
	}
	if err == nil {
		err = l.Engine.FinishLoad(&set)
	}
	if busy, ok := errors.AsType[pds.BusyError](err); ok {
		_ = backoff.Sleep(ctx, busy.Wait)
		return nil
	}
	if err != nil && ctx.Err() == nil && !errors.Is(err, engine.ErrStale) {
		if err := l.Engine.FailLoad(&set, err); !errors.Is(err, engine.ErrStale) {
			return err
		}
	}
	return nil
}
