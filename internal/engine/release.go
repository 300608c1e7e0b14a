package engine

import (
	"context"
	"strings"
	"time"

	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
)

// ChunkBytes and chunkEvents bound the history or the held events in one Change, so that live events never wait long.
const (
	ChunkBytes  = 256 << 10
	chunkEvents = 1000
)

// chunkMatchTime ends a chunk of held events early, so that a subscription with slow filters sees some of them soon.
const chunkMatchTime = 250 * time.Millisecond

// afterHolding is the phase that follows when there is no more history to wait for.
func afterHolding(p state.Phase) state.Phase {
	if p == state.Passing {
		return state.Passing
	}
	return state.Releasing
}

// A heldMatch is a held event that has been matched and is ready to be released.
type heldMatch struct {
	held  state.HeldEvent
	match Match
}

// Release queues a chunk of a scope's held events, if its phase is Releasing. When none is left, live events pass
// again. It reports whether the scope is still Releasing.
func (e *Engine) Release(ctx context.Context, scope state.Scope) (more bool, err error) {
	var held []state.HeldEvent
	if err := e.db.Read(func(v *state.View) { held = v.OldestHeld(scope, chunkEvents, ChunkBytes) }); err != nil {
		return false, err
	}
	s := e.registry.ByNumber(scope.Subscription)
	if s == nil {
		return false, nil
	}
	var chunk []heldMatch
	for start := time.Now(); len(chunk) < len(held) && (chunk == nil || time.Since(start) < chunkMatchTime); {
		h := heldMatch{held: held[len(chunk)]}
		if h.held.Event != nil {
			if h.match, err = e.Match(ctx, s, h.held.Event); err != nil {
				return false, err
			}
		}
		chunk = append(chunk, h)
	}
	err = e.db.Update(func(c *state.Change) {
		if s := e.registry.ByNumber(scope.Subscription); s != nil {
			more = e.release(c, s, scope, chunk)
		}
	})
	return more, err
}

func (e *Engine) release(c *state.Change, s *subscription.Subscription, scope state.Scope, chunk []heldMatch) (more bool) {
	passes, did := e.passUnlessCovered, scope.DID
	switch scope.DID {
	case state.Deferred:
		passes, did = e.passOrHold, ""
	case "":
		passes = e.passOrHoldAccount
	}
	if strings.HasPrefix(did, state.LabelsOf) {
		did = ""
	}
	for _, h := range chunk {
		// A released event may start a resync, which holds the events behind it again.
		if phaseOf(c, scope) != state.Releasing || !c.RemoveHeld(h.held) {
			break
		}
		if h.held.Event == nil {
			e.enqueue(c, event.NewGap(did, event.Gap{Reason: event.GapDamaged, To: time.Now(), Dropped: 1}), nil, s.Number)
		} else if passes(c, s, h.held.Event) {
			e.routeTo(c, s, h.match)
		}
	}
	if phaseOf(c, scope) == state.Releasing && !c.HasHeld(scope) {
		e.endRelease(c, s, scope)
	}
	return phaseOf(c, scope) == state.Releasing
}

func phaseOf(c *state.Change, scope state.Scope) state.Phase {
	if scope.DID == "" {
		return c.Progress(scope.Subscription).Phase
	}
	return c.Job(scope).Phase
}

// endRelease lets a scope's live events pass again.
func (e *Engine) endRelease(c *state.Change, s *subscription.Subscription, scope state.Scope) {
	e.sendGap(c, c.PendingGap(s.Number, event.GapExpired)) // It must not come after the resync that makes it good.
	if scope.DID == state.Deferred {
		delete(e.deferring, s.Number)
	}
	if scope.DID == "" {
		p := c.Progress(s.Number)
		p.Phase = state.Passing
		c.SetProgress(s.Number, p)
		return
	}
	j := c.Job(scope)
	overflowed := j.Overflowed
	j.Phase, j.Overflowed = state.Passing, false
	c.SetJob(j)
	if overflowed && s.Backfill != nil {
		e.requestResync(c, s, scope, "", time.Now().String())
	}
}
