package history

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/engine"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/wakeup"
	"github.com/hookd/hookd/internal/wire"
)

// maxWorkers is how many accounts of one subscription are downloaded at once.
const maxWorkers = 8

var errReceiverStalled = errors.New("the receiver is taking nothing")

// A runner does one subscription's work, and ends when there is none left.
type runner struct {
	*service
	number uint64
	woken  chan struct{}
	slots  chan struct{} // It holds a value for each worker.
	busy   sync.Map      // Its keys are the DIDs that have a worker.

	stopDownloads context.CancelFunc // service.mu guards it.
}

func newRunner(s *service, number uint64) *runner {
	return &runner{service: s, number: number, woken: make(chan struct{}, 1), slots: make(chan struct{}, maxWorkers), stopDownloads: func() {}}
}

func (r *runner) wake() { wakeup.Send(r.woken) }

// sleep waits until the runner is woken, or until a time unless that is zero.
func (r *runner) sleep(ctx context.Context, until time.Time) {
	var due <-chan time.Time
	if !until.IsZero() {
		due = time.After(time.Until(until))
	}
	select {
	case <-ctx.Done():
	case <-r.woken:
	case <-due:
	}
}

// run starts afresh from the database each time that stopDownloads is called.
func (r *runner) run(ctx context.Context) error {
	for ctx.Err() == nil {
		current, stop := context.WithCancel(ctx)
		r.mu.Lock()
		r.stopDownloads = stop
		r.mu.Unlock()

		var retired bool
		workers, current := errgroup.WithContext(current)
		workers.Go(func() (err error) {
			retired, err = r.workUntilDone(current, workers)
			return err
		})
		err := workers.Wait()
		stop()
		if err != nil || retired {
			return err
		}
	}
	return nil
}

// workUntilDone reports true if the runner has retired, and false if ctx ended first.
func (r *runner) workUntilDone(ctx context.Context, workers *errgroup.Group) (retired bool, err error) {
	if err := r.releaseAccounts(ctx); err != nil {
		return false, err
	}
	for ctx.Err() == nil {
		select {
		case <-r.woken: // This round sees whatever it was woken for.
		default:
		}
		if err := r.deleteLeftovers(ctx); err != nil {
			return false, err
		}
		if err := r.backfillFromJetstream(ctx); err != nil {
			return false, err
		}
		s := r.Registry.ByNumber(r.number)
		// A change to the subscription wakes the runner, and so does a set that becomes ready.
		waitsForSets := s != nil && s.Backfill != nil && !r.Engine.SetsReady(s)
		paused := waitsForSets || s != nil && !s.Delivering()
		scan, err := r.startDueJobs(ctx, workers, paused)
		if err == nil && !paused {
			var planned bool
			if planned, err = r.planMembers(ctx, scan); planned && err == nil {
				continue
			}
		}
		if err != nil {
			return false, err
		}
		if scan.unfinished == 0 && len(r.slots) == 0 && !waitsForSets {
			if r.finishSnapshot(ctx) && r.retire(ctx) {
				return true, nil
			}
			continue
		}
		_ = backoff.Sleep(ctx, time.Duration(scan.unfinished)*100*time.Microsecond) // Scanning the jobs must stay a small share of the time.
		r.sleep(ctx, scan.nextDue)
	}
	return false, nil
}

// planMembers gives jobs to more members of sets, unless enough accounts await their history already.
//
// The jobs of failed accounts stay, and every scan passes over them. So at least as many new ones are made between
// two scans, or else a large set would take quadratic time.
func (r *runner) planMembers(ctx context.Context, scan jobScan) (planned bool, err error) {
	enough := max(engine.MembersPerStep, scan.stored-scan.holding)
	for awaiting := scan.holding; awaiting < enough && ctx.Err() == nil; awaiting += engine.MembersPerStep {
		if more, err := r.Engine.PlanMembers(r.number); !more || err != nil {
			return planned, err
		}
		planned = true
	}
	return planned, nil
}

// retire removes the runner, unless there may be new work.
func (r *runner) retire(ctx context.Context) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.woken) > 0 || ctx.Err() != nil {
		return false
	}
	delete(r.runners, r.number)
	return true
}

func (r *runner) deleteLeftovers(ctx context.Context) (err error) {
	for more := r.Registry.ByNumber(r.number) == nil; more && err == nil && ctx.Err() == nil; {
		more, err = r.DB.DeleteLeftovers(r.number)
	}
	return err
}

// release queues a scope's held events, until none is left or they must be held again.
func (r *runner) release(ctx context.Context, scope state.Scope) (err error) {
	for more := true; more && err == nil && ctx.Err() == nil; {
		more, err = r.Engine.Release(ctx, scope)
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// releaseAccounts releases the held events of cancelled jobs, which must not wait for a worker behind slow downloads.
func (r *runner) releaseAccounts(ctx context.Context) error {
	var scopes []state.Scope
	err := r.DB.VisitJobs(state.Scope{Subscription: r.number}, func(j *state.Job) bool {
		if j.Phase == state.Releasing && j.DID != state.Deferred {
			scopes = append(scopes, j.Scope)
		}
		return true
	})
	for i := 0; err == nil && i < len(scopes); i++ {
		err = r.release(ctx, scopes[i])
	}
	return err
}

// A jobScan is what one pass over a subscription's jobs found.
type jobScan struct {
	stored     int
	unfinished int       // This many of them have work left.
	holding    int       // This many of them hold live events.
	nextDue    time.Time // This is zero if none is waiting for a time.
}

// startDueJobs gives a worker to each job that is due. If paused is set, it only has held events released.
func (r *runner) startDueJobs(ctx context.Context, workers *errgroup.Group, paused bool) (scan jobScan, err error) {
	for at := (state.Scope{Subscription: r.number}); ctx.Err() == nil; {
		var due bool
		err = r.DB.VisitJobs(at, func(j *state.Job) bool {
			at = j.Scope
			scan.stored++
			if j.Task == state.NoTask && j.Phase == state.Passing {
				return true
			}
			if scan.unfinished++; j.Phase == state.Holding {
				scan.holding++
			}
			if _, busy := r.busy.Load(j.DID); busy || paused && j.Phase != state.Releasing {
				return true
			}
			due = j.Phase == state.Releasing || !j.NextAt.After(time.Now())
			if !due && (scan.nextDue.IsZero() || j.NextAt.Before(scan.nextDue)) {
				scan.nextDue = j.NextAt
			}
			return !due
		})
		if err != nil || !due {
			break
		}
		r.startWorker(ctx, workers, at)
	}
	return scan, err
}

func (r *runner) startWorker(ctx context.Context, workers *errgroup.Group, scope state.Scope) {
	r.slots <- struct{}{}
	r.busy.Store(scope.DID, true)
	workers.Go(func() error {
		defer r.wake()
		defer func() { <-r.slots }()
		defer r.busy.Delete(scope.DID)
		return r.doJob(ctx, scope)
	})
}

// finishSnapshot makes a snapshot done once its receiver has everything. It reports false if there may be new work.
func (r *runner) finishSnapshot(ctx context.Context) bool {
	for waits := 1; ctx.Err() == nil && len(r.woken) == 0; waits++ {
		s := r.Registry.ByNumber(r.number)
		if s == nil || s.Live() || s.State != wire.Active {
			return true
		}
		if r.DB.QueueStats(r.number).Queued == 0 {
			return r.Lifecycle.FinishSnapshot(s.ID)
		}
		_ = backoff.Sleep(ctx, backoff.Wait(waits, 10*time.Millisecond, time.Second))
	}
	return false
}

// waitForReceiver keeps history at the receiver's pace, by waiting until its queue is short.
//
// A caller that has a download open gives a timeout. The wait then fails once the receiver has taken nothing for
// that long, or has been that slow while other downloads are short of room.
func (r *runner) waitForReceiver(ctx context.Context, timeout time.Duration) error {
	var delivered uint64
	for start, waits := time.Now(), 1; ; waits++ {
		s := r.Registry.ByNumber(r.number)
		if s == nil {
			return engine.ErrStale
		}
		window := min(max(1<<20, 2*int64(s.Batch.MaxBytes)), r.DB.MaxBytes()/16)
		queue := r.DB.QueueStats(r.number)
		if s.Delivering() && int64(queue.QueuedBytes) < window {
			return nil
		}
		if queue.Delivered != delivered && !r.downloads.shortOfRoom() {
			start, delivered = time.Now(), queue.Delivered
		}
		if timeout > 0 && time.Since(start) > timeout {
			return errReceiverStalled
		}
		if err := backoff.Sleep(ctx, backoff.Wait(waits, 2*time.Millisecond, time.Second)); err != nil {
			return err
		}
	}
}
