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
	retried map[string]bool // These of them wait for a retry.
	// authors are the accounts with a commit among the inputs. The engine has not seen those commits yet, and once it
	// has, later events of the accounts may be follow-ups.
	authors map[string]bool
}

// An outcome is what becomes of an item that nothing is waiting ahead of.
type outcome int

const (
	done        outcome = iota // It is among the inputs, or has been dropped.
	needsLookup                // Its account is not cached, or its handle is not known.
	needsRetry                 // The directory has answered, but may be lagging.
)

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
		outcome, err := r.addInput(b, it)
		switch waits = outcome != done; {
		case err != nil:
			return err
		case outcome == needsLookup:
			r.lookups.start(ctx, it.DID, r.classOf(it.DID), it.isIdentity())
		case outcome == needsRetry:
			b.retried[it.DID] = true
			r.scheduleRetry(ctx, it)
		}
	} else {
		r.noteBehindRetry(b, it)
	}
	switch {
	case waits && !hasWaited:
		b.Inputs = append(b.Inputs, engine.Input{Wait: &it.WaitingEvent})
	case !waits && hasWaited:
		b.StopWaiting = append(b.StopWaiting, &it.WaitingEvent)
	}
	if waits {
		b.blocked[it.DID] = true
	}
	return nil
}

// addInput adds an item to the batch or drops it, unless it has to wait.
func (r *Repos) addInput(b *batch, it *item) (outcome, error) {
	switch {
	case it.Damaged():
		b.Inputs = append(b.Inputs, it.loss(event.GapDamaged))
		return done, nil
	case it.Member != nil:
		b.Inputs = append(b.Inputs, engine.Input{Member: it.Member})
		return done, nil
	case it.isSigned():
		return r.addSigned(b, it)
	}
	e := it.unsignedEvent()
	e.Sets = it.Sets
	if e.Kind == event.KindIdentity {
		wanted, err := r.Engine.WantsMarker(e)
		switch l := it.lookup; {
		case err != nil || !wanted && !b.authors[it.DID]:
			return done, err
		case l == nil || l.handle == "" || l.started.Before(it.ReadAt):
			return needsLookup, nil
		case l.err != nil && l.started.Sub(it.ReadAt) < markerWait && r.hasRoomToRetry(it.DID):
			return needsRetry, nil // A new account's handle would otherwise be reported as invalid.
		}
		e.Handle = it.lookup.handle
	}
	if e.Kind == event.KindCommit {
		b.authors[it.DID] = true
	}
	b.Inputs = append(b.Inputs, it.input(nil, e))
	return done, nil
}

func (r *Repos) addSigned(b *batch, it *item) (outcome, error) {
	if wanted, err := r.wantsSigned(b, it); !wanted {
		return done, err
	}
	if it.identity == nil || it.err != nil {
		if stale, err := r.Engine.RejectIfStale(it.Frame); stale || err != nil {
			return done, err
		}
		if !r.verifyWithCurrentKey(it) {
			return needsLookup, nil
		}
	}
	rejection, isRejection := errors.AsType[verify.Rejection](it.err)
	switch {
	case it.err == nil:
		b.authors[it.DID] = true
		b.Inputs = append(b.Inputs, it.input(&engine.Commit{Frame: it.Frame, Result: it.result}, nil))
	case isRejection && rejection != verify.ErrSignature:
		r.Reject(string(rejection))
	default:
		return r.giveUpOrRetry(b, it), nil
	}
	return done, nil
}

// wantsSigned decides about the frames that the reader let through because they depend on earlier events.
func (r *Repos) wantsSigned(b *batch, it *item) (bool, error) {
	switch {
	case it.wanted || r.verifyAll || len(it.Sets) > 0 || r.Registry.Index.MayBeNamed(it.Frame.DID) || r.Registry.Sets.InRepository(it.Frame.DID) != nil || b.authors[it.DID]:
		return true, nil
	case it.Frame.Kind == subscribe.Sync:
		return r.Engine.WantsMarker(engine.SyncEvent(it.Frame))
	}
	return r.Engine.IsFollowUp(it.Frame)
}
