package engine

import (
	"slices"
	"time"

	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/wakeup"
	"github.com/hookd/hookd/subscribe"
	"github.com/hookd/hookd/verify"
)

// A Batch is a stretch of one upstream's stream, as its source has sorted it.
type Batch struct {
	Inputs []Input // These are in the order of the stream.

	StopWaiting []*state.WaitingEvent // These were waiting, and are now among Inputs or were rejected.

	Upstream      state.Upstream
	Position      subscribe.Position // The cursor moves here, unless this is zero.
	StartsStream  bool               // The source has just joined the live end, so the cursor must be durable at once.
	NewUpstream   bool               // hookd last read another relay or Jetstream server.
	LeftJetstream subscribe.Position // If that was Jetstream, this is its cursor.
}

// An Input is one thing that came from upstream. One of its pointers is set.
type Input struct {
	Commit *Commit
	Event  *event.Event // This is a verified label, or an event that nobody signs.
	Gap    *Gap
	Loss   *Loss
	Wait   *state.WaitingEvent // This needs a look-up first.
	Member *state.MemberChange // This has waited behind its account's earlier events.

	ReadAt time.Time
	Waited bool     // It has waited for a look-up, so later events of other accounts have gone ahead.
	Sets   []uint32 // If so, its account was in these sets when it began to.
}

// A Commit is a #commit or #sync frame whose signature has been verified.
type Commit struct {
	Frame  *subscribe.Frame
	Result verify.Result
}

// A Gap is a stretch of time that an upstream could not deliver.
type Gap struct {
	subscribe.Gap
	Labeler string // This is the labeler's DID, or empty for the relay or Jetstream.
}

// Apply queues a batch's events and moves the cursor past them, all at once.
func (e *Engine) Apply(b *Batch) error {
	moves := b.Position != subscribe.Position{}
	if len(b.Inputs)+len(b.StopWaiting) == 0 && !b.StartsStream && !b.NewUpstream {
		if moves {
			e.db.Advance(b.Upstream, b.Position)
		}
		return nil
	}
	return e.db.Update(func(c *state.Change) {
		if b.NewUpstream {
			c.SetLastUpstream(b.Upstream)
		}
		if b.LeftJetstream != (subscribe.Position{}) {
			c.LeaveJetstream(b.LeftJetstream)
		}
		for i := range b.Inputs {
			in := &b.Inputs[i]
			if in.Loss == nil && in.Wait == nil {
				e.sendGaps(c) // Losses in a row make one gap.
			}
			switch {
			case in.Loss != nil:
				e.reportLoss(c, in.Loss, in.ReadAt)
			case in.Commit != nil:
				e.applyCommit(c, in)
			case in.Event != nil:
				e.applyEvent(c, in)
			case in.Member != nil:
				e.routeMemberChange(c, in.Member)
			case in.Wait != nil:
				in.Wait.Sets = e.setsAtPlace([]byte(in.Wait.DID), nil)
				c.AddWaiting(in.Wait)
			default:
				e.applyGap(c, in.Gap)
			}
		}
		e.sendGaps(c)
		for _, w := range b.StopWaiting {
			c.RemoveWaiting(w)
		}
		if moves {
			c.Advance(b.Upstream, b.Position)
		}
	})
}

// applyGap tells the subscriptions that read an upstream that it skipped some time.
func (e *Engine) applyGap(c *state.Change, gap *Gap) {
	numbers := e.readersOf(gap.Labeler)
	e.enqueue(c, event.NewGap("", event.Gap{Reason: event.GapUpstream, From: gap.From, To: gap.To}), nil, numbers...)
	e.reloadAfterGap(c, gap)
	if gap.Labeler == "" {
		e.log.Info("sending a gap, and checking the named accounts", "cause", gap.Cause, "subscriptions", len(numbers))
		c.RequestAudit()
		c.AfterCommit(func() { wakeup.Send(e.auditDue) })
	}
}

// readersOf lists the subscriptions that take live events from a labeler or, if that is empty, from repositories.
func (e *Engine) readersOf(labeler string) (numbers []uint64) {
	reads := (*subscription.Subscription).ReadsRepos
	if labeler != "" {
		reads = func(s *subscription.Subscription) bool { return slices.Contains(slices.Collect(s.Labelers()), labeler) }
	}
	for s := range e.registry.All() {
		if s.Live() && reads(s) {
			numbers = append(numbers, s.Number)
		}
	}
	return numbers
}
