package engine

import (
	"slices"
	"time"

	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/sets"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/subscribe"
)

// This file changes sets as the stream goes by. Each change is made before its own event is routed.

// expectMembers reports whether an unverified commit may change a set, and notes whom it would add.
func (e *Engine) expectMembers(f *subscribe.Frame) (changes bool) {
	catalog := e.registry.Sets
	if catalog.Empty() {
		return false
	}
	owned := catalog.InRepository(f.DID)
	for i := range f.Ops {
		op := &f.Ops[i]
		if op.Action == event.Delete {
			continue
		}
		for _, set := range catalog.OfCollection(op.Collection) {
			if set.Full == "" && !slices.Contains(catalog.SetsOf(f.DID, false, nil), set.ID) {
				catalog.Expect(set.ID, string(f.DID))
				changes = true
			}
		}
		for _, set := range owned {
			if set.ItemCollection() != string(op.Collection) {
				continue
			}
			if did, _ := set.Subject(Claim(f, op).Record); did != "" {
				catalog.Expect(set.ID, did)
			}
		}
	}
	return changes || owned != nil
}

// updateSets takes in one operation of a commit.
func (e *Engine) updateSets(c *state.Change, ev *event.Event, in *Input) {
	if e.registry.Sets.Empty() {
		return
	}
	did, rev := string(ev.DID), string(ev.Rev)
	for _, set := range e.registry.Sets.OfCollection(ev.Collection) {
		if ev.Operation != event.Delete {
			e.editSet(c, set.ID, rev, func(s *setEdit) { s.join(did) })
		}
	}
	for _, set := range e.registry.Sets.InRepository(ev.DID) {
		source := set.Source()
		switch {
		case did == source.Account && rev <= set.Rev:
		case did == source.Account && string(ev.Collection) == set.ItemCollection() && !set.Missing:
			e.editSet(c, set.ID, rev+string(ev.RKey), func(s *setEdit) { s.takeRecord(ev, in) })
		case did == set.Name.Account && ev.Path() == set.Name.Path(), did == source.Account && ev.Path() == source.Path():
			e.editSet(c, set.ID, rev, func(s *setEdit) { s.takeOwnRecord(ev) })
		}
	}
}

// takeRecord takes in a follow, a block or a list item.
func (s *setEdit) takeRecord(ev *event.Event, in *Input) {
	item, bad := state.Item{Key: string(ev.RKey), Version: string(ev.Rev)}, false
	switch {
	case ev.Operation == event.Delete:
	case ev.Record == nil: // The commit left the record out.
		s.requestLoad(item.Version, in.ReadAt)
		return
	default:
		if item.DID, bad = s.Subject(ev.Record); bad {
			s.Skipped++
		}
	}
	wasFull := s.Full != ""
	s.putItem(item)
	if s.changed && in.Waited { // Other accounts' commits have overtaken this one.
		s.sendLoadingGap(event.SentAt(ev.Time, in.ReadAt), false)
	}
	if wasFull && s.limitReached(1) == "" { // There is room for one of those that were left out.
		s.requestLoad("", time.Now())
	}
}

// takeOwnRecord takes in a change to the list or the starter pack itself.
func (s *setEdit) takeOwnRecord(ev *event.Event) {
	list, _ := sets.ListOf(ev.Record)
	switch {
	case ev.Operation == event.Delete:
		s.clear()
	case s.Missing || string(ev.Collection) == sets.StarterPackCollection && list != s.List:
		s.requestLoad("", time.Now())
	}
}

// clear empties a set whose source is gone: at once if it is small, and otherwise by a load that finds nothing.
func (s *setEdit) clear() {
	for _, item := range s.c.Items(s.ID, "", chunkEvents) {
		s.deleteItem(item)
	}
	s.Missing, s.Error = true, missingText(s.Name)
	s.requestLoad("", time.Now())
}

func missingText(n sets.Name) string {
	switch n.Kind {
	case sets.List:
		return "the list does not exist"
	case sets.StarterPack:
		return "the starter pack or its list does not exist"
	}
	return "the account does not exist"
}

// updateSetsOfAccount takes in an account event. The members of an inactive account's sets stay, since it may come back.
func (e *Engine) updateSetsOfAccount(c *state.Change, ev *event.Event) {
	for _, set := range e.registry.Sets.InRepository(ev.DID) {
		e.editSet(c, set.ID, string(ev.Time), func(s *setEdit) {
			switch {
			case ev.IsAccountDeletion():
				s.clear()
			case !ev.Active:
				s.Error = "its account is not active, so its members are kept as they were"
			case s.Error != "":
				s.requestLoad("", time.Now())
			}
		})
	}
}

// reloadSets loads again the sets made from an account whose commits may be missing.
func (e *Engine) reloadSets(c *state.Change, gap chainGap) {
	for _, set := range e.registry.Sets.InRepository([]byte(gap.did)) {
		e.editSet(c, set.ID, "", func(s *setEdit) {
			switch hasItems := gap.did == s.Source().Account; {
			case hasItems && gap.through > s.Rev:
				s.requestLoad(gap.through, gap.from)
			case !hasItems && gap.certain:
				s.requestLoad("", gap.from)
			}
		})
	}
}

// reloadAfterGap loads again the sets that an audit cannot mend: a labeler's, or those of collections.
func (e *Engine) reloadAfterGap(c *state.Change, gap *Gap) {
	for _, set := range e.registry.Sets.All() {
		if n := set.Name; !set.Unused && (n.Kind == sets.Collection && gap.Labeler == "" || n.Kind == sets.Label && n.Account == gap.Labeler) {
			e.editSet(c, set.ID, "", func(s *setEdit) { s.requestLoad("", gap.From) })
		}
	}
}

// LabelItem returns what a label on an account does to the set of its value.
func LabelItem(ev *event.Event) state.Item {
	label := ev.Label
	created, _ := time.Parse(time.RFC3339Nano, label.Cts)
	item := state.Item{Key: label.URI, Version: created.UTC().Format("2006-01-02T15:04:05.000000000")}
	if !label.Neg {
		item.DID = label.URI
	}
	if expires, err := time.Parse(time.RFC3339Nano, label.Exp); err == nil {
		item.Expires = max(expires.Add(time.Second-1).Unix(), 1)
	}
	return item
}

// setsOfLabel lists the sets that a label changes. It must be on an account, and not on one of its records.
func (e *Engine) setsOfLabel(ev *event.Event) []*sets.Set {
	return slices.DeleteFunc(e.registry.Sets.OfLabeler(ev.Label.Src), func(set *sets.Set) bool {
		return set.Name.Value != ev.Label.Val || ev.Label.URI != string(ev.DID)
	})
}

func (e *Engine) updateLabelSets(c *state.Change, ev *event.Event) {
	for _, set := range e.setsOfLabel(ev) {
		e.editSet(c, set.ID, ev.ID(), func(s *setEdit) { s.putItem(LabelItem(ev)) })
	}
}

// ExpireLabels takes the accounts whose labels have lapsed out of their sets. It is to be called about once a second.
func (e *Engine) ExpireLabels() error {
	var found bool
	if err := e.db.Read(func(v *state.View) { found = len(v.ExpiredItems(1)) > 0 }); err != nil || !found {
		return err
	}
	return e.db.Update(func(c *state.Change) {
		for _, expired := range c.ExpiredItems(chunkEvents) {
			item := c.Item(expired.Set, expired.Key)
			e.editSet(c, expired.Set, item.Version+"expired", func(s *setEdit) { s.putItem(item) })
		}
	})
}

// setsAtPlace returns the sets that an account was in at an input's place in the stream, or nil if there are no sets.
// A set that has been loaded since counts as it is now. So does a collection's, which the input itself may have changed.
func (e *Engine) setsAtPlace(did []byte, in *Input) []uint32 {
	catalog := e.registry.Sets
	if catalog.Empty() {
		return nil
	}
	now := catalog.SetsOf(did, false, []uint32{})
	if in == nil || in.Sets == nil {
		return now
	}
	then := slices.Clone(in.Sets)
	for _, id := range now {
		set := catalog.ByID(id)
		if set != nil && !slices.Contains(then, id) && (set.Name.Kind == sets.Collection || set.ReadyAt.After(in.ReadAt)) {
			then = append(then, id)
		}
	}
	return then
}
