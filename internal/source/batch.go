package source

import (
	"context"
	"errors"

	"github.com/hookd/hookd/internal/engine"
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/subscribe"
	"github.com/hookd/hookd/verify"
)

// A batch is an [engine.Batch] that is being put together.
type batch struct {
	engine.Batch
	blocked map[string]bool // These accounts have an event that must wait, so their later ones must too.
	// authors are the accounts with a commit among the inputs. The engine has not seen those commits yet, and once it
	// has, later events of the accounts may be follow-ups.
	authors map[string]bool
}

// sort makes an item an input, drops it, or has it wait.
func (r *Repos) sort(ctx context.Context, b *batch, it *item) (err error) {
	if it.DID == "" {
		b.StartsStream = b.StartsStream || it.startsStream
		if it.gap != nil {
			b.Inputs = append(b.Inputs, engine.Input{Gap: &engine.Gap{Gap: *it.gap}})
		}
		return nil
	}
	hasWaited, waits := it.Number != 0, b.blocked[it.DID]
	if !waits && !hasWaited {
		if waits, err = r.DB.HasWaiting(it.DID); err != nil {
			return err
		}
	}
	if !waits {
		if waits, err = r.addInput(b, it); err != nil {
			return err
		}
		if waits {
			r.lookups.start(ctx, it.DID, r.classOf(it.DID), it.isIdentity())
		}
	}
	switch {
	case waits && !hasWaited:
		b.StartWaiting = append(b.StartWaiting, &it.WaitingEvent)
	case !waits && hasWaited:
		b.StopWaiting = append(b.StopWaiting, &it.WaitingEvent)
	}
	if waits {
		b.blocked[it.DID] = true
	}
	return nil
}

// addInput adds an item to the batch or drops it, unless it needs a look-up first.
func (r *Repos) addInput(b *batch, it *item) (needsLookup bool, err error) {
	switch {
	case it.Damaged():
		b.Lost = append(b.Lost, it.loss(event.GapDamaged))
		return false, nil
	case it.isSigned():
		return r.addSigned(b, it)
	}
	e := it.unsignedEvent()
	if e.Kind == event.KindIdentity {
		wanted, err := r.Engine.WantsMarker(e)
		if err != nil || !wanted && !b.authors[it.DID] {
			return false, err
		}
		if it.lookup == nil || it.lookup.handle == "" || it.lookup.started.Before(it.ReadAt) {
			return true, nil
		}
		e.Handle = it.lookup.handle
	}
	if e.Kind == event.KindCommit {
		b.authors[it.DID] = true
	}
	b.Inputs = append(b.Inputs, engine.Input{Event: e, ReadAt: it.ReadAt})
	return false, nil
}

func (r *Repos) addSigned(b *batch, it *item) (needsLookup bool, err error) {
	if it.identity == nil || it.err != nil {
		if wanted, err := r.wantsSigned(b, it); !wanted {
			return false, err
		}
		if stale, err := r.Engine.RejectIfStale(it.Frame); stale || err != nil {
			return false, err
		}
		if !r.verifyWithCurrentKey(it) {
			return true, nil
		}
	}
	if rejection, ok := errors.AsType[verify.Rejection](it.err); ok {
		r.Reject(string(rejection))
	} else if it.err != nil {
		r.Reject(rejectNoDID)
	} else {
		b.authors[it.DID] = true
		b.Inputs = append(b.Inputs, engine.Input{Commit: &engine.Commit{Frame: it.Frame, Result: it.result}, ReadAt: it.ReadAt})
	}
	return false, nil
}

// wantsSigned decides about the frames that the reader let through because they depend on earlier events.
func (r *Repos) wantsSigned(b *batch, it *item) (bool, error) {
	switch {
	case it.wanted || r.verifyAll || r.Registry.Index.Named(it.Frame.DID) || b.authors[it.DID]:
		return true, nil
	case it.Frame.Kind == subscribe.Sync:
		return r.Engine.WantsMarker(engine.SyncEvent(it.Frame))
	}
	return r.Engine.IsFollowUp(it.Frame)
}
