package engine

import (
	"time"

	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
)

// A backfill with labels has one job for each labeler, which holds that labeler's live labels until its past ones are queued.

// A LabelChunk is the next few of a labeler's past labels that match.
type LabelChunk struct {
	Labels     []Match
	Unverified int    // This many others had a signature that failed.
	Cursor     string // The job can go on from here.
	Last       bool
}

// QueueLabels queues a chunk and records the job's progress with it.
func (e *Engine) QueueLabels(j *state.Job, chunk LabelChunk) error {
	return e.updateJob(j, func(c *state.Change, s *subscription.Subscription, j *state.Job) {
		if chunk.Unverified > 0 {
			e.noteLoss(c, state.Scope{Subscription: s.Number}, event.Gap{Reason: event.GapUnverified, To: time.Now()})
			e.sendGaps(c)
		}
		p := c.Progress(s.Number)
		for _, m := range chunk.Labels {
			e.routeTo(c, s, m)
			p.Records++
			if now := time.Now(); event.SentAt(m.Event.Time, now).After(s.CreatedAt.Add(-overlapWindow)) { // It may come live too.
				c.SetHistoryMarker(s.Number, m.Event.ID(), false)
			}
		}
		c.SetProgress(s.Number, p)
		j.After, j.Failures, j.Error = chunk.Cursor, 0, ""
		if chunk.Last {
			*j = state.Job{Scope: j.Scope, Phase: afterHolding(j.Phase), Serial: j.Serial}
		}
	})
}
