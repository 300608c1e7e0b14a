package backfill

import (
	"github.com/hookd/hookd/internal/subs"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/store"
)

// describe adds a backfill's progress to a subscription's stats.
func (b *Backfiller) describe(s *subs.Subscription, stats *wire.Stats) {
	if s.Backfill != nil {
		stats.Backfill = b.progress(s)
	}
}

func (b *Backfiller) progress(s *subs.Subscription) *wire.BackfillProgress {
	const mostFailures = 100
	shown := &wire.BackfillProgress{Source: s.Backfill.Source, State: string(wire.Done)}
	var h *history
	var unfinished int64
	b.Store.View(func(tx *store.Tx) {
		h = loadHistory(tx, s.Number())
		scanJobs(tx, pair{number: s.Number()}, func(p pair, j *job) bool {
			if j.History && j.Phase == holding {
				unfinished++
			}
			if j.Error != "" && len(shown.Failed) < mostFailures {
				shown.Failed = append(shown.Failed, wire.BackfillFailure{DID: p.did, Error: j.Error})
			}
			return true
		})
	})
	if shown.Records = h.Records; unfinished > 0 || h.Phase != flowing {
		shown.State = "running"
	}
	if s.Backfill.Source == wire.FromJetstream {
		shown.Done, shown.Total = h.Cursor-h.First, max(h.Tip, h.Cursor)-h.First
	} else {
		named := map[string]bool{}
		for did := range s.Named() {
			named[did] = true
		}
		shown.Total = int64(len(named))
		shown.Done = max(shown.Total-unfinished, 0)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if r := b.runners[s.Number()]; r != nil {
		if problem := r.problem.Load(); problem != nil {
			shown.Error = *problem
		}
	}
	return shown
}
