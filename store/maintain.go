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
	roomShort := s.roomShort
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-s.failed:
			return s.Err()
		case <-roomShort:
		case <-tick.C:
			roomShort = s.roomShort
		}
		if time.Since(expired) >= min(s.opts.Retention/10, time.Minute) {
			expired = time.Now()
			s.repeat(ctx, (*Tx).expire)
			s.sweepAll(ctx)
		}
		if s.usedOver(softLimit) {
			s.repeat(ctx, func(tx *Tx) bool { return s.usedOver(softLimit-3) && tx.makeRoom() })
			if s.usedOver(softLimit) {
				roomShort = nil // Nothing more can be dropped, so wait for the next tick before trying again.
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

// workLimit is how much trimming one transaction does. The unit of work is one small event, or one KiB of a large one.
func (s *Store) workLimit() int { return int(min(max(s.opts.MaxBytes>>15, 32), 2048)) }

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
