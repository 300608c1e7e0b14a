package engine

import (
	"fmt"
	"time"

	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/state"
)

// A stranger can cause losses at will, so the gaps that tell of them are paced. A subscription's first loss is told at
// once. Later ones are added up on disk, and told after a wait that doubles each time.
const (
	firstGapWait   = time.Second
	longestGapWait = 5 * time.Minute
)

// A Loss is a frame, a row or a label that will never be verified.
type Loss struct {
	Reason  string         // This is the gap's reason.
	Labeler string         // For a label, this is its labeler.
	Claims  []*event.Event // It would have made these events. If this is nil, they are unknown.
}

// reportLoss tells the subscriptions that would have got any of a loss's events.
func (e *Engine) reportLoss(c *state.Change, loss *Loss, readAt time.Time) {
	gap := event.Gap{Reason: loss.Reason, From: readAt, To: readAt, Dropped: 1}
	if loss.Claims == nil {
		for _, number := range e.readersOf(loss.Labeler) {
			e.noteLoss(c, state.Scope{Subscription: number}, gap)
		}
	}
	for _, claim := range loss.Claims {
		gap.From = event.SentAt(claim.Time, readAt)
		for _, r := range e.recipients(&c.View, claim) {
			e.noteLoss(c, state.Scope{Subscription: r.ID, DID: string(claim.DID)}, gap)
		}
	}
}

// noteLoss adds to a subscription's pending gap. The caller then calls sendGaps, before it queues what followed the loss.
func (e *Engine) noteLoss(c *state.Change, scope state.Scope, loss event.Gap) {
	pending := c.PendingGap(scope.Subscription, loss.Reason)
	if pending.Gap.To.IsZero() {
		pending.Gap, pending.DID = loss, scope.DID
		e.newGaps = append(e.newGaps, pending)
	} else {
		gap := &pending.Gap
		if loss.From.Before(gap.From) {
			gap.From = loss.From
		}
		if loss.To.After(gap.To) {
			gap.To = loss.To
		}
		if gap.Dropped += loss.Dropped; loss.Dropped == 0 || gap.Dropped == loss.Dropped {
			gap.Dropped = 0 // One unknown number makes the sum unknown.
		}
		if pending.DID != scope.DID {
			pending.DID = ""
		}
	}
	c.SetPendingGap(pending)
}

// sendGaps sends those of the gaps that noteLoss has just begun which need not wait.
func (e *Engine) sendGaps(c *state.Change) {
	for _, begun := range e.newGaps {
		if isDue(begun) {
			e.sendGap(c, c.PendingGap(begun.Subscription, begun.Gap.Reason))
		}
	}
	e.newGaps = nil
}

// isDue reports whether it is time to send a pending gap or, if it is empty, to forget its pace.
func isDue(g *state.PendingGap) bool {
	wait := longestGapWait
	if !g.Gap.To.IsZero() {
		wait = min(wait, firstGapWait<<min(g.Sent, 16)/2)
	}
	return time.Since(g.SentAt) >= wait
}

// sendGap queues a pending gap now, unless it is empty.
func (e *Engine) sendGap(c *state.Change, g *state.PendingGap) {
	if g.Gap.To.IsZero() {
		return
	}
	gap := event.NewGap(g.DID, g.Gap)
	gap.Salt = fmt.Sprint(g.Sent, g.Gap.To) // Two gaps may cover the same millisecond.
	e.enqueue(c, gap, nil, g.Subscription)
	c.SetPendingGap(&state.PendingGap{Subscription: g.Subscription, Gap: event.Gap{Reason: g.Gap.Reason}, Sent: g.Sent + 1, SentAt: time.Now()})
}

// SendDueGaps sends the pending gaps whose waits are over. It is to be called about once a second.
func (e *Engine) SendDueGaps() error {
	all, err := e.db.PendingGaps()
	due := all[:0]
	for _, g := range all {
		if isDue(g) {
			due = append(due, g)
		}
	}
	if len(due) == 0 {
		return err
	}
	return e.db.Update(func(c *state.Change) {
		for _, g := range due {
			g = c.PendingGap(g.Subscription, g.Gap.Reason)
			if g.Gap.To.IsZero() || e.registry.ByNumber(g.Subscription) == nil {
				c.DeletePendingGap(g)
			} else {
				e.sendGap(c, g)
			}
		}
	})
}
