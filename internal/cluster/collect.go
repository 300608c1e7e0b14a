package cluster

import (
	"context"
	"time"

	"github.com/hookd/hookd/internal/cluster/stream"
)

// Every node pays for each commit, so the reader applies many reports in one. They are safe in NATS meanwhile.
const (
	applyEvery       = 250 * time.Millisecond
	applyUrgentEvery = 50 * time.Millisecond
	// urgentEvents is about half of what a backfill queues before it waits for its receiver.
	urgentEvents = 1000
	maxCollected = 4 << 20 // bytes
)

// A collection is the reports for one commit.
type collection struct {
	reports      []*report
	lastSeq      uint64
	size, events int
	moves        bool
}

func (c *collection) add(m stream.Message) error {
	r, err := decode[report](m.Data)
	if err != nil {
		return err
	}
	c.reports, c.lastSeq, c.size, c.moves = append(c.reports, r), m.Seq, c.size+len(m.Data), c.moves || r.Move != nil
	for _, p := range r.Progress {
		c.events += p.Delivered
	}
	return nil
}

// wait is how long after the last commit this one is due.
func (c *collection) wait() time.Duration {
	if c.moves || c.events >= urgentEvents {
		return applyUrgentEvery
	}
	return applyEvery
}

// collectReports runs until ctx ends. It waits from the end of a commit, so that a slow one is followed by one that
// takes all the reports which came meanwhile.
func collectReports(ctx context.Context, arrived <-chan stream.Message, apply func(*collection) error) error {
	c, applied := &collection{}, time.Now()
	for due := (<-chan time.Time)(nil); ; {
		select {
		case <-ctx.Done():
			return nil
		case m := <-arrived:
			if err := c.add(m); err != nil {
				return err
			}
			if wait := c.wait() - time.Since(applied); wait > 0 && c.size < maxCollected {
				due = time.After(wait)
				continue
			}
		case <-due:
		}
		if err := apply(c); ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		c, applied, due = &collection{}, time.Now(), nil
	}
}

// followReports passes on those that are not in the database yet. It returns nil when ctx ends.
func (r *Reader) followReports(ctx context.Context, arrived chan<- stream.Message) error {
	err := r.session.reports.Follow(ctx, r.session.subject(reportsSubject), r.read.Load().Seq, func(messages []stream.Message) error {
		for _, m := range messages {
			select {
			case arrived <- m:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	})
	if ctx.Err() != nil {
		return nil
	}
	return err
}
