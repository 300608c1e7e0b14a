package source

import (
	"context"
	"time"

	"github.com/hookd/hookd/internal/engine"
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/match"
	"github.com/hookd/hookd/subscribe"
)

const (
	// waitingPercent is the share of --max-disk that waiting events may take.
	waitingPercent = 40
	// accountsPerScan bounds the waiting accounts that are visited between two batches.
	accountsPerScan = 4096
)

// loadWaiting returns the waiting events of the accounts whose look-ups have ended, up to the size of a batch.
// It also returns the look-ups whose accounts have more.
func (r *Repos) loadWaiting() (items []*item, leftovers []*lookup, err error) {
	room := r.inbox.maxBytes
	var scratch match.Event
	for _, l := range r.lookups.takeFinished() {
		err := r.DB.VisitWaitingOf(l.did, func(w state.WaitingEvent, size int) bool {
			if room <= 0 {
				leftovers = append(leftovers, l)
				return false
			}
			wanted := w.Frame != nil && w.Frame.Kind == subscribe.Commit && (r.verifyAll || r.Engine.WantsCommit(w.Frame, &scratch))
			items, room = append(items, &item{WaitingEvent: w, wanted: wanted, lookup: l}), room-size
			return true
		})
		if err != nil {
			return nil, nil, err
		}
	}
	return items, leftovers, nil
}

// startMissingLookups goes on with the scan for waiting accounts that have no look-up, because the last one failed,
// found no free slot or was before a restart. The scan stops at an account for which the directory has no slot.
func (r *Repos) startMissingLookups(ctx context.Context) (err error) {
	if !r.lookups.takeScanDue() {
		return nil
	}
	r.scanAfter, err = r.scanWaiting(r.scanAfter, func(did string, class lookupClass) bool {
		return r.lookups.resume(ctx, did, class) || class != classPLC
	})
	if r.scanAfter != "" {
		r.lookups.setScanDue()
	}
	return err
}

// checkWaiting runs every second. It makes a scan due, and takes a step of a second scan for the accounts whose
// look-ups have slots of their own. Behind a large backlog, the first scan might not reach those for hours.
func (r *Repos) checkWaiting(ctx context.Context) (err error) {
	r.lookups.setScanDue()
	r.priorityScanAfter, err = r.scanWaiting(r.priorityScanAfter, func(did string, class lookupClass) bool {
		if class != classPLC {
			r.lookups.resume(ctx, did, class)
		}
		return true
	})
	return err
}

// scanWaiting visits the next few waiting accounts after a DID, until visit returns false.
// It returns where to go on from, or "" to start again.
func (r *Repos) scanWaiting(after string, visit func(did string, class lookupClass) bool) (string, error) {
	if count, _ := r.DB.WaitingSize(); count == 0 {
		return "", nil
	}
	visited, stopped := 0, false
	err := r.DB.VisitWaitingAccounts(after, func(did string) bool {
		stopped = visited == accountsPerScan || !visit(did, r.classOf(did))
		if !stopped {
			after, visited = did, visited+1
		}
		return !stopped
	})
	if !stopped {
		after = ""
	}
	return after, err
}

// dropExpired gives up the events that have waited longer than --retention or take too much room.
func (r *Repos) dropExpired() error {
	const maxAtOnce = 2000
	count, size := r.DB.WaitingSize()
	if count == 0 {
		return nil
	}
	var b engine.Batch
	limit := r.DB.MaxBytes() / 100 * waitingPercent
	err := r.DB.VisitWaiting(func(w state.WaitingEvent, stored int) bool {
		if size <= limit && time.Since(w.ReadAt) <= r.DB.Retention() && !w.Damaged() {
			return false
		}
		it := &item{WaitingEvent: w}
		r.Reject(rejectExpired)
		b.StopWaiting, b.Lost = append(b.StopWaiting, &it.WaitingEvent), append(b.Lost, it.loss(event.GapExpired))
		// Once some must go, a few more do, so that one gap stands for many events.
		size, limit = size-int64(stored), r.DB.MaxBytes()/100*(waitingPercent-2)
		return len(b.Lost) < maxAtOnce
	})
	if err != nil {
		return err
	}
	return r.Engine.Apply(&b)
}
