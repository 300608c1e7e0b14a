package engine

import (
	"bytes"
	"slices"

	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/match"
	"github.com/hookd/hookd/subscribe"
	"github.com/hookd/hookd/verify"
)

// A source asks the questions in this file before it spends a signature check or a look-up on an event. They are
// answered from unverified bytes, so they decide only what gets verified, and never what gets delivered.

// WantsCommit reports whether a commit's account is named, or any of its operations may match a filter.
// It is asked of every commit on the network, and uses scratch so that it allocates nothing.
func (e *Engine) WantsCommit(f *subscribe.Frame, scratch *match.Event) bool {
	index := &e.registry.Index
	if e.expectMembers(f) || index.MayBeNamed(f.DID) || f.Withheld && e.registry.AnyReadsUnnamedAccounts() {
		return true
	}
	for i := range f.Ops {
		op := &f.Ops[i]
		actions := []string{op.Action}
		if slices.ContainsFunc(f.Ops[:i], func(earlier subscribe.Op) bool { return bytes.Equal(earlier.Path, op.Path) }) {
			actions = []string{event.Create, event.Update, event.Delete} // Operations on one path fold into any of these.
		}
		for _, action := range actions {
			switch index.Wants(f.DID, op.Collection, action) {
			case match.Yes:
				return true
			case match.Maybe:
				*scratch = Claim(f, op)
				scratch.Operation = action
				if index.WantsRecord(scratch) {
					return true
				}
			}
		}
	}
	return false
}

// Claim returns the event that an operation would make, if it were true.
func Claim(f *subscribe.Frame, op *subscribe.Op) match.Event {
	claim := match.Event{
		Kind: event.KindCommit, Operation: op.Action, DID: f.DID, Rev: f.Rev, Time: f.Time,
		Collection: op.Collection, RKey: op.RKey, CID: op.CID, Live: true,
	}
	if op.CID != nil {
		claim.Record = verify.FindBlock(f.Blocks, op.CID)
	}
	return claim
}

// MayBeFollowUp reports, without reading the database, whether IsFollowUp could be true of a commit.
func (e *Engine) MayBeFollowUp(f *subscribe.Frame) bool {
	return slices.ContainsFunc(f.Ops, changesRecord) && e.registry.Index.HasContent()
}

// IsFollowUp reports whether a commit updates or deletes a record that was sent because of its content.
func (e *Engine) IsFollowUp(f *subscribe.Frame) (is bool, err error) {
	err = e.db.Read(func(v *state.View) {
		is = slices.ContainsFunc(f.Ops, func(op subscribe.Op) bool {
			return changesRecord(op) && len(v.RecordMarks(f.DID, op.Collection, op.RKey)) > 0
		})
	})
	return is, err
}

func changesRecord(op subscribe.Op) bool { return op.Action != event.Create }

// WantsMarker reports whether an identity, account or sync event concerns any subscription.
func (e *Engine) WantsMarker(ev *event.Event) (wants bool, err error) {
	err = e.db.Read(func(v *state.View) { wants = e.concerns(v, ev) })
	return wants, err
}

// WantsLabel reports whether a label changes a set or matches any filter.
func (e *Engine) WantsLabel(ev *event.Event) bool {
	return len(e.setsOfLabel(ev)) > 0 || len(e.matching(ev)) > 0 || e.previewWants(ev)
}

func (e *Engine) concerns(v *state.View, ev *event.Event) bool {
	index := &e.registry.Index
	if e.registry.Sets.InRepository(ev.DID) != nil { // The look-up for an identity event also fetches its key.
		return true
	}
	if e.previewWants(ev) {
		return true
	}
	if ev.Kind == event.KindIdentity {
		// A `where` may ask about the handle, which is not known before the look-up.
		if index.WantsRecord(&ev.Event) || index.Named(ev.DID) && index.HasContent() {
			return true
		}
	} else if index.MayBeNamed(ev.DID) {
		return true
	}
	return len(e.recipients(v, ev)) > 0 || len(e.observers(ev)) > 0
}
