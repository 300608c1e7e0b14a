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

// A load is the part of one account's waiting events that is in a batch.
type load struct {
	*lookup
	last uint64 // This is the number of the last of them, or 0 if there was no room for any.
	more bool   // The account has later ones.
}

// loadWaiting returns the waiting events of the accounts whose look-ups have ended, up to the size of a batch.
func (r *Repos) loadWaiting() (items []*item, loads []load, err error) {
	room := r.inbox.maxBytes
	var scratch match.Event
	for _, l := range r.lookups.takeFinished() {
		loaded := load{lookup: l}
		err := r.DB.VisitWaitingOf(l.did, l.after, func(w state.WaitingEvent, size int) bool {
			if loaded.more = room <= 0; loaded.more {
				return false
			}
			wanted := w.Frame != nil && w.Frame.Kind == subscribe.Commit && (r.verifyAll || r.Engine.Previewing() || r.Engine.WantsCommit(w.Frame, &scratch))
			items, room, loaded.last = append(items, &item{WaitingEvent: w, wanted: wanted, lookup: l}), room-size, w.Number
			return true
		})
		if err != nil {
			return nil, nil, err
		}
		loads = append(loads, loaded)
	}
	return items, loads, nil
}

// finishLoad says what is next for an account, once a batch with some of its waiting events has been applied.
func (r *Repos) finishLoad(b *batch, l load) {
	needsRetry := b.retried[l.did] || l.after != 0
	switch {
	case l.more && l.last == 0:
		r.lookups.keep(l.lookup)
	case needsRetry && l.more && !l.sameKey:
		l.after = l.last
		r.lookups.keep(l.lookup)
	case needsRetry:
	case l.more && !b.blocked[l.did]: // A blocked account needs a new look-up, which keeping this one would prevent.
		r.lookups.keep(l.lookup)
	default:
		delete(r.retries.byDID, l.did)
	}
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

// checkWaiting runs every second. It starts the retries that are due, makes a scan due, and takes a step of a second
// scan for the accounts whose look-ups have slots of their own. Behind a large backlog, the first scan might not reach
// those for hours.
func (r *Repos) checkWaiting(ctx context.Context) (err error) {
	for did, next := range r.retries.byDID {
		r.retryIfDue(ctx, did, next)
	}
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
		stopped = visited == accountsPerScan || r.retries.byDID[did] == nil && !visit(did, r.classOf(did))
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
		b.StopWaiting, b.Inputs = append(b.StopWaiting, &it.WaitingEvent), append(b.Inputs, it.loss(event.GapExpired))
		// Once some must go, a few more do, so that one gap stands for many events.
		size, limit = size-int64(stored), r.DB.MaxBytes()/100*(waitingPercent-2)
		return len(b.Inputs) < maxAtOnce
	})
	if err != nil {
		return err
	}
	return r.Engine.Apply(&b)
}
