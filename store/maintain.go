package store

import (
	"context"
	"time"
)

// The percentages of MaxBytes at which room is made.
const (
	softLimit = 90 // by Maintain
	hardLimit = 95 // by each writer
)

// Maintain commits staged writes and keeps the store within its limits, until ctx ends or a write fails.
// pinned says whether an entry of Accounts must be kept, however old.
func (s *Store) Maintain(ctx context.Context, pinned func(key string) bool) error {
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	s.mu.Lock()
	s.pinned = pinned
	s.mu.Unlock()
	var expired time.Time
	crowded := s.crowded
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-s.failed:
			return s.Err()
		case <-crowded:
		case <-tick.C:
			crowded = s.crowded
		}
		if time.Since(expired) >= min(s.opts.Retention/10, time.Minute) {
			expired = time.Now()
			s.repeat(ctx, (*Tx).expire)
			s.sweepAll(ctx)
		}
		if s.usedOver(softLimit) {
			s.repeat(ctx, func(tx *Tx) bool { return s.usedOver(softLimit-3) && tx.shed() })
			if s.usedOver(softLimit) {
				crowded = nil // nothing more can go, and trying again at once would spin
			}
		}
		if s.hasStaged() {
			_ = s.Update(func(*Tx) {}) // a failure closes s.failed
		}
	}
}

// repeat runs step in one short transaction after another, so that other writers get their turns.
func (s *Store) repeat(ctx context.Context, step func(*Tx) (more bool)) {
	for more := true; more && ctx.Err() == nil; {
		if s.Update(func(tx *Tx) { more = step(tx) }) != nil {
			return
		}
	}
}

// step is how many small events one transaction trims.
func (s *Store) step() int { return int(min(max(s.opts.MaxBytes>>15, 32), 2048)) }

func (s *Store) hasStaged() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.journal.pending) > 0 || len(s.dirty) > 0 || s.journal.frozen != nil
}

func (s *Store) usedOver(percent int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.used > s.opts.MaxBytes/100*percent
}
