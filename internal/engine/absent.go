package engine

import (
	"time"

	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/match"
)

// An account may have been deactivated, taken down or deleted long before a backfill. The live stream will not say so
// again, so the backfill does.

// failuresBeforeUnknown is how often the directory must lack a DID for it to count as deleted. It may just be new.
const failuresBeforeUnknown = 4

// reportAbsent sends an account event if a download has found a status that the job has not yet told.
func (e *Engine) reportAbsent(c *state.Change, s *subscription.Subscription, j *state.Job, f Failure) {
	mayBeNew := f.UnknownDID && j.Failures < failuresBeforeUnknown && s.Live()
	if f.Status != "" && f.Status != j.ToldStatus && j.Task != state.Repair && !mayBeNew {
		e.tellStatus(c, s, j, f.Status)
	}
}

// tellStatus says that the account is active if status is empty.
func (e *Engine) tellStatus(c *state.Change, s *subscription.Subscription, j *state.Job, status string) {
	j.ToldStatus = status
	e.routeTo(c, s, e.matchWithinBudget(s, &event.Event{Event: match.Event{
		Kind: event.KindAccount, DID: []byte(j.DID), Time: event.Timestamp(time.Now()), Active: status == "", Status: status, Proof: event.ProofNone,
	}}))
}
