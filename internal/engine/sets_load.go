package engine

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/sets"
	"github.com/hookd/hookd/internal/state"
)

// Package history reports to the methods in this file as it loads a set. Each takes the set as it was last read, leaves
// it as it now is, and returns ErrStale if the load has to start over.
//
// The stream goes on changing a set during a load. Each item has a version, and the later one wins.

// SetsDue receives a value when a set has to be loaded or deleted.
func (e *Engine) SetsDue() <-chan struct{} { return e.setsDue }

// requestLoad has a set loaded from a repository that has reached a rev, unless that is empty.
// Its members may have been wrong since a time.
func (s *setEdit) requestLoad(through string, from time.Time) {
	old := s.Load
	s.Load.Through = max(old.Through, through)
	if s.NeedsLoad() && !old.Begun && old.Failures == 0 && through != "" {
		return // BeginLoad checks the rev.
	}
	s.Load = sets.Load{
		Serial: s.c.NewSerial(), AskedAt: time.Now(), From: cmp.Or(old.From, s.FullAt, from), Through: s.Load.Through, Changed: old.Changed,
		NextAt: s.e.nextRepair(s.Name.String(), time.Now().String()),
	}
}

func (e *Engine) updateLoad(set *sets.Set, edit func(*setEdit)) error {
	stale := ErrStale
	err := e.db.Update(func(c *state.Change) {
		e.editSet(c, set.ID, fmt.Sprint(set.Load.Serial), func(s *setEdit) {
			if s.Load.Serial == set.Load.Serial && !s.Unused {
				edit(s)
				s.Load.Changed = s.NeedsLoad() && (s.Load.Changed || s.changed)
				*set, stale = s.Set, nil
			}
		})
	})
	return errors.Join(err, stale)
}

// SetList records which list a starter pack has. Its items are watched from now on, so only a later download will do.
func (e *Engine) SetList(set *sets.Set, list sets.Name) error {
	return e.updateLoad(set, func(s *setEdit) {
		s.List, s.Rev, s.Load.Through, s.Load.AskedAt = list, "", "", time.Now()
		s.Generation = s.c.NewSerial()
		s.ListGeneration = s.Generation
	})
}

// BeginLoad starts a generation of items, from a repository at a rev or, if that is empty, from some other source.
func (e *Engine) BeginLoad(set *sets.Set, rev string) error {
	var behind error
	err := e.updateLoad(set, func(s *setEdit) {
		if needed := max(s.Load.Through, s.Rev); rev != "" && rev < needed {
			behind = fmt.Errorf("the PDS is at rev %s, behind %s", rev, needed)
			return
		}
		s.Rev, s.Generation, s.Load.Begun, s.Load.Cursor = rev, s.c.NewSerial(), true, ""
		s.Skipped, s.Full, s.FullAt, s.Missing = 0, "", time.Time{}, s.Missing && rev == ""
	})
	return errors.Join(err, behind)
}

// A SetChunk is the next part of a set that is being loaded.
type SetChunk struct {
	Items   []state.Item
	Members []string // A collection's set has these in place of items.
	Skipped int      // This many items had no valid subject or signature.
	Cursor  string   // The load can go on from here.
}

// LoadChunk takes in part of a set.
func (e *Engine) LoadChunk(set *sets.Set, chunk SetChunk) error {
	return e.updateLoad(set, func(s *setEdit) {
		for _, item := range chunk.Items {
			s.putItem(item)
		}
		for _, did := range chunk.Members {
			s.join(did)
		}
		s.Skipped, s.Load.Cursor = s.Skipped+int64(chunk.Skipped), chunk.Cursor
	})
}

// MarkReady lets filters use a set, although its load goes on.
func (e *Engine) MarkReady(set *sets.Set) error { return e.updateLoad(set, (*setEdit).markReady) }

func (s *setEdit) markReady() {
	s.Error, s.Missing, s.Load.Failures = "", false, 0
	if !s.ReadyAt.IsZero() {
		return
	}
	s.ReadyAt = time.Now()
	s.sendLoadingGap(s.CreatedAt, true)
	for _, sub := range s.e.registry.SetUsers(s.ID) {
		s.e.addWorkAfter(s.c, sub.Number, Work{}) // Its history has been waiting for the set.
	}
}

// FinishLoad deletes the items that the load did not find, and makes the set ready.
func (e *Engine) FinishLoad(set *sets.Set) error {
	if err := e.sweep(set, false); err != nil {
		return err
	}
	return e.updateLoad(set, func(s *setEdit) {
		if s.Load.Changed && s.Name.Kind != sets.Label { // A labeler's gap has been told already.
			s.sendLoadingGap(s.Load.From, false)
		}
		s.markReady()
		s.Load = sets.Load{}
	})
}

// sweep deletes all of a set's items, or those of earlier generations that no later commit has made.
func (e *Engine) sweep(set *sets.Set, all bool) (err error) {
	for after, more := "", true; more && err == nil; {
		err = e.updateLoad(set, func(s *setEdit) {
			items := s.c.Items(s.ID, after, chunkEvents)
			for _, item := range items {
				newer := s.Rev != "" && item.Version > s.Rev && item.Generation >= s.ListGeneration
				if after = item.Key; all || item.Generation < s.Generation && !newer {
					s.deleteItem(item)
				}
			}
			more = len(items) == chunkEvents
		})
	}
	return err
}

// ErrMissing fails a load whose list, starter pack or account does not exist.
var ErrMissing = errors.New("it does not exist")

// FailLoad schedules another attempt. The set keeps its members, unless the cause is ErrMissing.
func (e *Engine) FailLoad(set *sets.Set, cause error) error {
	missing := errors.Is(cause, ErrMissing)
	if missing {
		if err := e.sweep(set, true); err != nil {
			return err
		}
	}
	return e.updateLoad(set, func(s *setEdit) {
		if s.Missing, s.Error = missing, syntax.Clean(cause.Error(), maxErrorLength); missing {
			s.Error = missingText(s.Name)
		}
		if s.Load.Failures++; s.Load.Failures == 1 {
			e.log.Warn("a set could not be loaded; it will be tried again", "set", s.Name.String(), "error", s.Error)
		}
		s.Load.AskedAt, s.Load.NextAt = time.Now(), time.Now().Add(backoff.Wait(s.Load.Failures, time.Second, time.Hour))
	})
}

// DeleteUnused deletes some of what an Unused set has stored, and reports whether any is left.
func (e *Engine) DeleteUnused(id uint32) (more bool, err error) {
	err = e.db.Update(func(c *state.Change) {
		items, members := c.Items(id, "", chunkEvents), c.Members(id, "", chunkEvents)
		for _, item := range items {
			c.ReplaceItem(id, item, state.Item{})
		}
		for _, did := range members {
			c.SetMember(id, did, state.Member{})
			e.registry.Sets.RemoveMember(id, did)
		}
		if more = len(items)+len(members) > 0; !more {
			c.DeleteSet(id)
			e.registry.Sets.Forget(id)
		}
	})
	return more, err
}
