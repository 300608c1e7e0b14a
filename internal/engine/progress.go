package engine

import (
	"slices"
	"strings"

	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/wire"
)

const (
	maxErrorLength  = 300 // bytes of a download's error that are kept
	maxListedErrors = 100 // failed accounts that are shown
)

// SetJetstreamError says why a subscription's history from Jetstream is not advancing. An empty text clears it.
func (e *Engine) SetJetstreamError(number uint64, text string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if text == "" {
		delete(e.jetstreamErrors, number)
	} else {
		e.jetstreamErrors[number] = syntax.Clean(text, maxErrorLength)
	}
}

// BackfillProgress describes the backfill of a subscription that has one.
func (e *Engine) BackfillProgress(s *subscription.Subscription) (*wire.BackfillProgress, error) {
	shown := &wire.BackfillProgress{Source: s.Backfill.Source, State: wire.BackfillDone}
	var p *state.Progress
	var unfinished, unfinishedLabelers int64
	err := e.db.Read(func(v *state.View) {
		p = v.Progress(s.Number)
		v.VisitJobs(state.Scope{Subscription: s.Number}, func(j *state.Job) bool {
			switch {
			case !j.FirstHistory || j.Phase != state.Holding:
			case strings.HasPrefix(j.DID, state.LabelsOf):
				unfinishedLabelers++
			default:
				unfinished++
			}
			if j.Error != "" && len(shown.Failed) < maxListedErrors {
				shown.Failed = append(shown.Failed, wire.BackfillFailure{DID: strings.TrimPrefix(j.DID, state.LabelsOf), Error: j.Error})
			}
			return true
		})
	})
	if err != nil {
		return nil, err
	}
	shown.Records = p.Records
	if unfinished+unfinishedLabelers > 0 || p.Phase != state.Passing || len(p.Plans) > 0 {
		shown.State = wire.BackfillRunning
	}
	if s.BackfillsFromJetstream() {
		shown.Done, shown.Total = p.Cursor-p.First, max(p.Tip, p.Cursor)-p.First
	} else {
		shown.Total = int64(len(namedAccounts(s)))
		for _, id := range s.AccountSets() {
			set := e.registry.Sets.ByID(id)
			if set == nil {
				continue // The subscription has just changed.
			}
			shown.Total += set.Count
			if i := slices.IndexFunc(p.Plans, func(plan state.SetPlan) bool { return plan.Set == id }); i >= 0 {
				unfinished += max(set.Count-p.Plans[i].Done, 0)
			}
		}
		shown.Done = max(shown.Total-unfinished, 0)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	shown.Error = e.jetstreamErrors[s.Number]
	return shown, nil
}
