package engine

import (
	"bytes"
	"context"
	"slices"
	"sync/atomic"

	"golang.org/x/time/rate"

	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/match"
	"github.com/hookd/hookd/subscribe"
)

const (
	// A preview may have this many commits verified each second, beyond twice the number that it is waiting for.
	// Without a bound, a wide filter would have the whole network's keys fetched before its first answer came.
	previewCommitsPerSecond = 50
	// Past these, a preview misses the matches that its reader has not taken yet.
	previewBacklog, previewBacklogBytes = 256, 4 << 20
)

// A Preview watches the verified live events for some filters. It is not in the registry, so it names no account,
// leaves no mark and has no queue.
type Preview struct {
	filters []match.Filter
	matcher *match.Set
	budget  *subscription.Budget
	index   match.Index // It holds just the matcher, within the budget.
	commits *rate.Limiter

	matches      chan Match
	backlogBytes atomic.Int64
}

// StartPreview watches for a draft's filters, whose sets must be loaded or reserved. The caller calls EndPreview.
func (e *Engine) StartPreview(draft *subscription.Subscription, limit int) (*Preview, error) {
	matcher, ok := e.registry.BindDraft(draft)
	if !ok {
		return nil, ErrNoSuchSet
	}
	p := &Preview{
		filters: draft.Filters, matcher: matcher, budget: e.registry.DraftBudget(draft), matches: make(chan Match, previewBacklog),
		commits: rate.NewLimiter(previewCommitsPerSecond, previewCommitsPerSecond+2*limit),
	}
	p.index.Members = e.registry.Sets
	p.index.Put(0, matcher.WithBudget(p.budget))
	e.mu.Lock()
	defer e.mu.Unlock()
	e.previews.Store(new(append(slices.Clip(e.runningPreviews()), p)))
	return p, nil
}

// EndPreview stops a preview.
func (e *Engine) EndPreview(p *Preview) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.previews.Store(new(slices.DeleteFunc(slices.Clone(e.runningPreviews()), func(other *Preview) bool { return other == p })))
}

func (e *Engine) runningPreviews() []*Preview {
	if running := e.previews.Load(); running != nil {
		return *running
	}
	return nil
}

// Previewing reports whether any preview is running.
func (e *Engine) Previewing() bool { return len(e.runningPreviews()) > 0 }

// PreviewedFilters lists the filters of the running previews.
func (e *Engine) PreviewedFilters() (filters []match.Filter) {
	for _, p := range e.runningPreviews() {
		filters = append(filters, p.filters...)
	}
	return filters
}

// PreviewWantsCommit is WantsCommit for the previews. A yes uses up some of a preview's allowance.
func (e *Engine) PreviewWantsCommit(f *subscribe.Frame, scratch *match.Event) bool {
	for _, p := range e.runningPreviews() {
		for i := 0; i < len(f.Ops) && p.commits.Tokens() >= 1; i++ {
			if op := &f.Ops[i]; p.index.Wants(f.DID, op.Collection, op.Action) != match.No {
				if *scratch = Claim(f, op); p.index.WantsRecord(scratch) && p.commits.Allow() {
					return true
				}
			}
		}
	}
	return false
}

func (e *Engine) previewWants(ev *event.Event) bool {
	return slices.ContainsFunc(e.runningPreviews(), func(p *Preview) bool { return p.index.WantsRecord(&ev.Event) })
}

// offerToPreviews never waits.
func (e *Engine) offerToPreviews(ev *event.Event) {
	for _, p := range e.runningPreviews() {
		if len(p.matches) == previewBacklog || p.backlogBytes.Load() > previewBacklogBytes {
			continue
		}
		for _, hit := range p.index.Match(&ev.Event, nil) {
			p.backlogBytes.Add(int64(len(ev.Record)))
			p.matches <- Match{cloneEvent(ev), true, hit} // There is room, because only one Change runs at a time.
		}
	}
}

// cloneEvent copies what points into a frame, whose buffer will be reused.
func cloneEvent(ev *event.Event) *event.Event {
	clone := *ev
	for _, field := range []*[]byte{&clone.DID, &clone.Collection, &clone.RKey, &clone.Rev, &clone.CID, &clone.Time, &clone.Record, &clone.Prev} {
		*field = bytes.Clone(*field)
	}
	return &clone
}

// Next waits for an event that matches. Its only error is the context's.
func (p *Preview) Next(ctx context.Context) (*event.Event, error) {
	for {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case m := <-p.matches:
			p.backlogBytes.Add(-int64(len(m.Event.Record)))
			if m.hit.Undecided {
				if err := p.budget.RunAside(ctx, func() { _, m.Matches = p.matcher.Match(&m.Event.Event) }); err != nil {
					return nil, err
				}
			}
			if m.Matches {
				return m.Event, nil
			}
		}
	}
}
