package backfill

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/subs"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/store"
)

// workers is how many accounts of one subscription are fetched at once.
const workers = 8

var (
	errCalledOff = errors.New("the subscription has changed")
	errNoRoom    = errors.New("the receiver is taking nothing")
)

// A runner does one subscription's work, and ends when there is none.
type runner struct {
	*Backfiller
	number  uint64
	nudged  chan struct{}
	slots   chan struct{}
	busy    sync.Map               // the DIDs that have a worker
	problem atomic.Pointer[string] // why Jetstream's history is not advancing

	stopFetching context.CancelFunc
}

func newRunner(b *Backfiller, number uint64, stopFetching context.CancelFunc) *runner {
	return &runner{
		Backfiller: b, number: number, stopFetching: stopFetching, nudged: make(chan struct{}, 1), slots: make(chan struct{}, workers),
	}
}

// run does its downloads under fetching, which ends with the subscription.
func (r *runner) run(ctx, fetching context.Context) {
	defer r.stopFetching()
	var working sync.WaitGroup
	defer working.Wait()
	for ctx.Err() == nil {
		if len(r.nudged) > 0 {
			<-r.nudged // this round answers it
		}
		if r.Registry.ByNumber(r.number) == nil {
			r.purge(ctx)
		}
		r.followHistory(fetching)
		pending, next := r.startDue(fetching, &working)
		if pending == 0 && len(r.slots) == 0 && r.finishSnapshot(ctx) && r.retire() {
			return
		}
		_ = backoff.Sleep(ctx, time.Duration(pending)*100*time.Microsecond) // keeps scanning a small share of the time
		if pending > 0 || len(r.slots) > 0 {
			await(ctx, r.nudged, next)
		}
	}
}

// retire fails if there may be new work.
func (r *runner) retire() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	select {
	case <-r.nudged:
		return false
	default:
		delete(r.runners, r.number)
		return true
	}
}

// startDue gives a worker to each job that is due. It returns how many jobs are unfinished, and when the next is due.
func (r *runner) startDue(ctx context.Context, working *sync.WaitGroup) (pending int, next time.Time) {
	s := r.Registry.ByNumber(r.number)
	stopped := s != nil && !isTaking(s) // its next change wakes the runner
	for at := (pair{number: r.number}); ctx.Err() == nil; {
		var due bool
		r.Store.View(func(tx *store.Tx) {
			scanJobs(tx, at, func(p pair, j *job) bool {
				if at = p; j.Task == nothing && j.Phase == flowing {
					return true
				}
				pending++
				if _, busy := r.busy.Load(p.did); busy || stopped && j.Phase != releasing {
					return true
				}
				due = j.Phase == releasing || !j.NextAt.After(time.Now())
				if !due && (next.IsZero() || j.NextAt.Before(next)) {
					next = j.NextAt
				}
				return !due
			})
		})
		if !due {
			break
		}
		p := at
		r.slots <- struct{}{}
		r.busy.Store(p.did, true)
		working.Go(func() {
			r.work(ctx, p)
			r.busy.Delete(p.did)
			<-r.slots
			signal(r.nudged)
		})
	}
	return pending, next
}

// purge removes what a deleted subscription left behind.
func (r *runner) purge(ctx context.Context) {
	for _, table := range []store.Table{store.Held, store.Jobs} {
		for ctx.Err() == nil {
			var keys []string
			r.Store.View(func(tx *store.Tx) {
				tx.Scan(table, store.NumberKey(r.number), "", func(key string, _ []byte) bool {
					keys = append(keys, key)
					return len(keys) < chunkEvents
				})
			})
			if len(keys) == 0 || r.Store.Update(func(tx *store.Tx) {
				for _, key := range keys {
					tx.Delete(table, key)
				}
			}) != nil {
				break
			}
		}
	}
}

// finishSnapshot makes a snapshot done once its receiver has everything. It reports false if there may be new work.
func (r *runner) finishSnapshot(ctx context.Context) bool {
	for waits := 1; ctx.Err() == nil; waits++ {
		s := r.Registry.ByNumber(r.number)
		if s == nil || s.Live() || s.State != wire.Active {
			break
		}
		if s.Queue().Stats().Queued == 0 {
			_, err := r.Registry.Update(s.ID, func(current *subs.Subscription) error {
				if current.State != wire.Active || r.progress(current).State != string(wire.Done) {
					return errCalledOff
				}
				current.State, current.StateReason = wire.Done, "the snapshot is complete"
				return nil
			})
			return err == nil || r.Store.Err() != nil
		}
		if _ = backoff.Sleep(ctx, backoff.Wait(waits, 10*time.Millisecond, time.Second)); len(r.nudged) > 0 {
			return false
		}
	}
	return true
}

func isTaking(s *subs.Subscription) bool { return s.State == wire.Active || s.State == wire.Done }

// awaitRoom keeps history at the receiver's pace. Unless patience is 0, it gives up once the receiver has
// taken nothing for that long, or has been that slow while downloads are short of room.
func (r *runner) awaitRoom(ctx context.Context, patience time.Duration) error {
	var delivered uint64
	for start, waits := time.Now(), 1; ; waits++ {
		s := r.Registry.ByNumber(r.number)
		if s == nil {
			return errCalledOff
		}
		window := min(max(1<<20, 2*int64(s.Batch.MaxBytes)), r.Store.Limits().MaxBytes/16)
		queue := s.Queue().Stats()
		if isTaking(s) && int64(queue.QueuedBytes) < window {
			return nil
		}
		if queue.Delivered != delivered && !r.shelf.crowded() {
			start, delivered = time.Now(), queue.Delivered
		}
		if patience > 0 && time.Since(start) > patience {
			return errNoRoom
		}
		if err := backoff.Sleep(ctx, backoff.Wait(waits, 2*time.Millisecond, time.Second)); err != nil {
			return err
		}
	}
}
