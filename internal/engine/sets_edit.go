package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/sets"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/wakeup"
	"github.com/hookd/hookd/match"
)

// Every change to a set's members goes through a setEdit, whether it comes from the stream, a load or the API.

// A setEdit is a copy of a set that is being changed inside one Change.
type setEdit struct {
	sets.Set
	e *Engine
	c *state.Change

	cause     string // This goes into the ids of member events.
	unlimited bool   // The limits have been checked for the whole change.
	changed   bool   // An account has joined or left.
	// The set may have this many members, as far as guests' quotas go. It is worked out at the first join.
	guestLimit *int64
}

func (e *Engine) editSet(c *state.Change, id uint32, cause string, edit func(*setEdit)) {
	if set := e.registry.Sets.ByID(id); set != nil {
		s := &setEdit{Set: *set, e: e, c: c, cause: cause}
		if edit(s); s.Set != *set {
			e.saveSet(c, s.Set)
		}
	}
}

func (e *Engine) saveSet(c *state.Change, set sets.Set) {
	c.PutSet(&set)
	e.registry.Sets.Put(&set)
	if set.NeedsLoad() || set.Unused {
		c.AfterCommit(func() { wakeup.Send(e.setsDue) })
	}
}

// addItemOf counts one more item for an account, and reports false if the set has no room for it.
func (s *setEdit) addItemOf(did string) bool {
	m, newMembers := s.c.Member(s.ID, did), 0
	if m.Items == 0 {
		m.JoinedAt, newMembers = time.Now(), 1
	}
	if !s.unlimited {
		if limit := s.limitReached(newMembers); limit != "" {
			s.FullAt = cmp.Or(s.FullAt, time.Now())
			s.Full = "it has stopped growing, because " + limit
			return false
		}
	}
	m.Items++
	s.c.SetMember(s.ID, did, m)
	if m.Items == 1 {
		s.Count++
		registry := s.e.registry
		change := state.MemberChange{DID: did, Joined: true, Others: registry.Sets.SetsOf([]byte(did), false, nil), Unread: !registry.Named([]byte(did))}
		registry.Sets.AddMember(s.ID, did)
		s.noteChange(change)
	}
	return true
}

// removeItemOf counts one item fewer for a member, who leaves with the last.
func (s *setEdit) removeItemOf(did string) {
	m := s.c.Member(s.ID, did)
	m.Items--
	s.c.SetMember(s.ID, did, m)
	if m.Items == 0 {
		s.Count--
		s.e.registry.Sets.RemoveMember(s.ID, did)
		s.noteChange(state.MemberChange{DID: did})
	}
}

// join is for the sets that have no items.
func (s *setEdit) join(did string) {
	if s.c.Member(s.ID, did).Items == 0 {
		s.addItemOf(did)
	}
}

// putItem takes in a version of an item, unless a later one is stored.
func (s *setEdit) putItem(item state.Item) {
	old := s.c.Item(s.ID, item.Key)
	if old.Version > item.Version && old.Generation >= s.ListGeneration {
		item = old
	}
	if item.Expires != 0 && item.Expires <= time.Now().Unix() {
		item.DID = ""
	}
	if item.DID != old.DID && item.DID != "" && !s.addItemOf(item.DID) {
		item.DID = ""
	}
	if item.DID != old.DID && old.DID != "" {
		s.removeItemOf(old.DID)
	}
	if item.Generation = s.Generation; item.DID == "" {
		item.Expires = 0
		if !s.NeedsLoad() || s.limitReached(0) != "" { // Only a load could bring an older version.
			item.Version = ""
		}
	}
	s.c.ReplaceItem(s.ID, old, item)
}

func (s *setEdit) deleteItem(item state.Item) {
	s.c.ReplaceItem(s.ID, item, state.Item{})
	if item.DID != "" {
		s.removeItemOf(item.DID)
	}
}

// noteChange tells that an account has joined or left. If earlier events of the account are waiting for a look-up,
// that waits behind them. Only an account's joining a collection does not, since one of those events may be its cause.
func (s *setEdit) noteChange(change state.MemberChange) {
	if s.ReadyAt.IsZero() || s.Unused {
		return
	}
	s.changed = true
	change.Set, change.SetName, change.At, change.Cause = s.ID, s.Name.String(), time.Now(), s.cause
	if s.Name.Kind != sets.Collection && s.c.HasWaiting(change.DID) {
		s.c.AddWaiting(&state.WaitingEvent{DID: change.DID, ReadAt: change.At, Member: &change})
	} else {
		s.e.routeMemberChange(s.c, &change)
	}
}

// MemberEvent returns the event that tells of a change.
func MemberEvent(change *state.MemberChange) *event.Event {
	return &event.Event{SetName: change.SetName, Salt: change.Cause, OtherSets: change.Others, Event: match.Event{
		Kind: event.KindMember, DID: []byte(change.DID), Time: event.Timestamp(change.At), Live: true, Proof: event.ProofNone,
		Set: change.Set, Active: change.Joined,
	}}
}

// routeMemberChange sends a member event, and stops the history of an account that has left.
func (e *Engine) routeMemberChange(c *state.Change, change *state.MemberChange) {
	did := change.DID
	if change.Unread {
		forgetTree(c, did)
	}
	e.route(c, MemberEvent(change))
	if change.Joined {
		return
	}
	for _, sub := range e.registry.SetUsers(change.Set) {
		scope := state.Scope{Subscription: sub.Number, DID: did}
		if slices.Contains(sub.AccountSets(), change.Set) && sub.Live() && c.HasJob(scope) && !e.names(sub, did) {
			e.cancelJob(c, c.Job(scope))
		}
	}
}

// sendLoadingGap tells a set's users that its members were not right for a time. A first backfill makes that good.
func (s *setEdit) sendLoadingGap(from time.Time, first bool) {
	for _, sub := range s.e.registry.SetUsers(s.ID) {
		if sub.Live() && (!first || !sub.BackfillReachesPresent()) {
			gap := event.Gap{Reason: event.GapLoading, From: later(from, sub.FiltersAt), To: time.Now()}
			s.e.noteLoss(s.c, state.Scope{Subscription: sub.Number}, gap)
		}
	}
	s.e.sendGaps(s.c)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
