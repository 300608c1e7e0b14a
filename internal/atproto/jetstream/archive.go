package jetstream

import (
	"context"
	"fmt"
	"sync"

	"github.com/hookd/hookd/internal/atproto/syntax"
)

// Archive visits, in order, the sealed events that pass f and have after < Seq <= before; a before
// of 0 is no bound. It stops at the sealed tip as it was at the start, and returns the seq from
// which to go on with Tail, which is never below after.
//
// After each block, progress, unless nil, is given the seq through which everything has been visited,
// which a later call can pass as after. Both functions run on the calling goroutine and may block for
// any time. An error from either is returned as it is. Temporary faults are retried until ctx ends.
func (c *Client) Archive(ctx context.Context, f Filter, after, before int64, visit func(*Event) error, progress func(through, tip int64) error) (tip int64, err error) {
	after = max(after, 0)
	if before != 0 && before <= after {
		return after, nil
	}
	first, err := c.plan(ctx, f, after, before)
	if err != nil {
		return 0, err
	}
	tip = *first.Tip
	if before != 0 {
		tip = min(tip, before)
	}
	if tip <= after {
		return after, nil
	}
	blocks, err := newBlockReader()
	if err != nil {
		return 0, err
	}
	defer blocks.close()

	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := &scheduler{client: c, filter: f, tip: tip, running: &running, parts: make(chan *part, parallelParts-1)}
	var planErr error
	running.Go(func() {
		defer close(s.parts)
		planErr = s.run(ctx, first, after)
	})

	r := &replay{client: c, blocks: blocks, matcher: newMatcher(f), through: after, tip: tip, visit: visit, progress: progress}
	for p := range s.parts {
		if err := r.consume(ctx, p); err != nil {
			return 0, err
		}
	}
	if planErr != nil {
		return 0, planErr
	}
	return tip, nil
}

// scheduler follows a plan from page to page, and starts each part's download when there is room for it.
type scheduler struct {
	client  *Client
	filter  Filter
	tip     int64
	running *sync.WaitGroup
	parts   chan *part
}

func (s *scheduler) run(ctx context.Context, p *page, after int64) (err error) {
	for {
		if p.Through <= after {
			return fmt.Errorf("planSnapshot: the plan did not advance past %d", after)
		}
		after = min(p.Through, s.tip)
		for part := range p.parts(after) {
			select {
			case s.parts <- part:
				s.running.Go(func() { part.fetch(ctx, s.client) })
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		if after == s.tip {
			return nil
		}
		if p, err = s.client.plan(ctx, s.filter, after, s.tip); err != nil {
			return err
		}
	}
}

// replay turns downloaded parts into calls of visit and progress.
type replay struct {
	client       *Client
	blocks       *blockReader
	matcher      *matcher
	through, tip int64
	visit        func(*Event) error
	progress     func(through, tip int64) error
	stopped      error // what visit or progress returned
}

func (r *replay) consume(ctx context.Context, p *part) error {
	err := p.drain(ctx, func(frame []byte) error {
		if err := r.blocks.read(frame, r.row); err != nil {
			return err
		}
		return r.report()
	})
	switch {
	case r.stopped != nil:
		return r.stopped
	case err != nil:
		return fmt.Errorf("%s: %w", syntax.Clean(p.segment, 40), err)
	case p.endsPageAt > r.through:
		r.through = p.endsPageAt
		return r.report()
	}
	return nil
}

func (r *replay) report() error {
	if r.progress != nil {
		r.stopped = r.progress(r.through, r.tip)
	}
	return r.stopped
}

func (r *replay) row(row *row) error {
	if row.seq <= r.through || row.seq > r.tip {
		return nil
	}
	r.through = row.seq
	if !r.matcher.passes(kindNames[row.kind], row.did, row.collection) {
		return nil
	}
	if row.size > maxPayload {
		r.client.reject(tooBig)
		return nil
	}
	payload, err := r.blocks.payload()
	if err != nil {
		return err
	}
	e, reason := row.event(payload)
	if reason != "" {
		r.client.reject(reason)
		return nil
	}
	r.stopped = r.visit(e)
	return r.stopped
}
