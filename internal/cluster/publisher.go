package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/cluster/stream"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/wakeup"
)

const (
	// deleteAfter lets the other nodes read the last commits before a snapshot, so that they need not fetch it.
	deleteAfter = 2 * time.Second
	// messageOverhead is about what NATS adds to a message on disk, with the headers and the fields of a commitPart.
	messageOverhead = 250
)

// A publisher writes the reader's commits to the log, and keeps the log short by taking snapshots.
type publisher struct {
	*commitLog
	current snapshot     // Only takeSnapshots uses it.
	since   atomic.Int64 // the bytes of the commits after it
	grown   chan struct{}
}

func newPublisher(ctx context.Context, log *commitLog) (*publisher, error) {
	index, _, err := log.snapshotIndex(ctx)
	if err != nil {
		return nil, err
	}
	p := &publisher{commitLog: log, current: index.Current, grown: make(chan struct{}, 1)}
	if p.current.Name == "" {
		p.current.At = time.Now()
	}
	size, _, err := log.log.Size(ctx)
	p.since.Store(size - p.current.Bytes)
	return p, err
}

// commit is the function for state.DB.Replicate. It waits while the commits since the snapshot fill half of --max-disk.
func (p *publisher) commit(ctx context.Context, changes []byte, sent listID) (string, error) {
	for p.since.Load() > p.db.MaxBytes()/2 && ctx.Err() == nil {
		wakeup.Send(p.grown)
		_ = backoff.Sleep(ctx, 10*time.Millisecond)
	}
	size, err := p.publish(ctx, changes, sent)
	if err != nil {
		return "", fmt.Errorf("%w: %w", state.ErrUnavailable, err)
	}
	p.since.Add(int64(size + messageOverhead))
	wakeup.Send(p.grown)
	return p.at.String(), nil
}

// snapshotDue spaces snapshots so that they write about as much as the commits do. Time counts too, because NATS holds
// an event that has expired until the next one.
func (p *publisher) snapshotDue() bool {
	return p.since.Load() > min(max(p.current.Bytes, 8<<20), p.db.MaxBytes()/4) || time.Since(p.current.At) > max(p.db.Retention()/4, 5*time.Second)
}

// takeSnapshots runs until ctx ends or NATS is full.
func (p *publisher) takeSnapshots(ctx context.Context) error {
	for failures := 0; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-p.grown:
		}
		if !p.snapshotDue() {
			continue
		}
		switch err := p.takeSnapshot(ctx); {
		case err == nil || ctx.Err() != nil:
			failures = 0
		case errors.Is(err, stream.ErrFull):
			return err
		default:
			failures++
			p.Log.Warn("a snapshot failed, and will be taken again", "error", err)
			_ = backoff.Sleep(ctx, backoff.Wait(failures, time.Second, time.Minute))
		}
	}
}

func (p *publisher) takeSnapshot(ctx context.Context) error {
	covered := p.since.Load()
	made, replaced, err := p.upload(ctx, p.db)
	if err != nil {
		return err
	}
	p.current = made
	p.since.Add(-covered)
	p.Log.Debug("took a snapshot", "bytes", made.Bytes, "took", time.Since(made.At))
	if err := backoff.Sleep(ctx, deleteAfter); err != nil {
		return err
	}
	return p.deleteReplaced(ctx, made, replaced)
}
