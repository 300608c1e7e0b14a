package engine

import (
	"cmp"
	"slices"

	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/match"
)

// A subscription gets an event for one of two reasons. Either its filters match the event, or the event is a
// follow-up to one that it was sent: the update or delete of a record that matched by its content, or a marker of
// an account whose record it has. Marks in the database remember who gets which follow-ups.

// A recipient is a subscription that gets an event. Hit.ID is its number.
type recipient struct {
	match.Hit
	hadMatched []string // For a delete, this is what the record had matched.
	observer   bool     // It does not get the event now, but its history or its deferred events may depend on it.
}

// routeLive is route for an event that came from upstream, which is judged by the sets of its place in the stream.
func (e *Engine) routeLive(c *state.Change, ev *event.Event, in *Input) {
	ev.Sets = e.setsAtPlace(ev.DID, in)
	e.route(c, ev)
}

// route sends a live event on its way to every subscription that it concerns.
func (e *Engine) route(c *state.Change, ev *event.Event) {
	e.offerToPreviews(ev)
	matching := e.matching(ev)
	for i := range matching {
		matching[i].Undecided = e.mustDefer(matching[i])
	}
	mark(c, ev, matching)
	followUps := e.followUps(&c.View, ev, e.registry.Index.HasContent())
	var anyHeld bool
	now := slices.DeleteFunc(merge(slices.Concat(matching, followUps, e.observers(ev))), func(r recipient) bool {
		s := e.registry.ByNumber(r.ID)
		if s == nil || !s.Live() {
			return true
		}
		deferred := e.mustDefer(r)
		if deferred {
			e.deferEvent(c, s.Number, ev)
		}
		passes := !deferred && e.passOrHold(c, s, ev)
		anyHeld = anyHeld || !passes
		return !passes || r.observer
	})
	// A delete that was held needs the marks again when it is released.
	if ev.Operation == event.Delete && len(followUps) > 0 && !anyHeld {
		c.UnmarkRecord(ev.DID, ev.Collection, ev.RKey)
	}
	e.enqueueFor(c, ev, now)
}

// routeTo queues an event for one subscription if it matches or is a follow-up, and reports whether it did.
// Nothing is held.
func (e *Engine) routeTo(c *state.Change, s *subscription.Subscription, m Match) bool {
	recipients := e.asRecipient(&c.View, s, m)
	mark(c, m.Event, recipients)
	e.enqueueFor(c, m.Event, recipients)
	return len(recipients) > 0
}

// Gets reports whether an event may match a subscription's filters, or is a follow-up for it.
func (e *Engine) Gets(s *subscription.Subscription, ev *event.Event) (gets bool, err error) {
	m := e.matchWithinBudget(s, ev)
	err = e.db.Read(func(v *state.View) { gets = len(e.asRecipient(v, s, m)) > 0 })
	return gets, err
}

// asRecipient returns the subscription as the event's one recipient, or none.
func (e *Engine) asRecipient(v *state.View, s *subscription.Subscription, m Match) (recipients []recipient) {
	if m.Matches {
		recipients = append(recipients, recipient{Hit: m.hit})
	}
	for _, r := range e.followUps(v, m.Event, true) {
		if r.ID == s.Number && !r.observer {
			recipients = append(recipients, r)
		}
	}
	return merge(recipients)
}

// recipients lists all the subscriptions that get a live event.
func (e *Engine) recipients(v *state.View, ev *event.Event) []recipient {
	return merge(append(e.matching(ev), e.followUps(v, ev, e.registry.Index.HasContent())...))
}

func (e *Engine) matching(ev *event.Event) (recipients []recipient) {
	for _, hit := range e.registry.Index.Match(&ev.Event, nil) {
		recipients = append(recipients, recipient{Hit: hit})
	}
	return recipients
}

// followUps lists the subscriptions for which an event is a follow-up. Marks on records are read only if
// readRecordMarks is set, since there can be none that matter unless some filter looks at content.
func (e *Engine) followUps(v *state.View, ev *event.Event, readRecordMarks bool) (recipients []recipient) {
	if ev.IsMarker() {
		for _, number := range v.SubscriptionsSentAccount(ev.DID) {
			if s := e.registry.ByNumber(number); s != nil && s.GetsMarkersOfAuthors() {
				recipients = append(recipients, recipient{Hit: match.Hit{ID: number}})
			}
		}
	}
	if !readRecordMarks || ev.Kind != event.KindCommit || ev.Operation == event.Create {
		return recipients
	}
	for _, m := range v.RecordMarks(ev.DID, ev.Collection, ev.RKey) {
		switch {
		case ev.Operation == event.Delete && m.Deletes:
			recipients = append(recipients, recipient{Hit: match.Hit{ID: m.Subscription}, hadMatched: m.Matched})
		case ev.Operation == event.Update && m.Updates:
			recipients = append(recipients, recipient{Hit: match.Hit{ID: m.Subscription}})
		case !m.Updates && !m.Deletes:
			recipients = append(recipients, recipient{Hit: match.Hit{ID: m.Subscription}, observer: true})
		}
	}
	return recipients
}

// mark records which follow-ups the recipients of a commit's event will get.
func mark(c *state.Change, ev *event.Event, recipients []recipient) {
	if ev.Kind != event.KindCommit {
		return
	}
	var onRecord []state.RecordMark
	var onAccount []uint64
	for _, r := range recipients {
		switch {
		case !r.Updates && !r.Deletes || ev.Operation == event.Delete:
		case r.Undecided:
			if !slices.ContainsFunc(c.RecordMarks(ev.DID, ev.Collection, ev.RKey), func(m state.RecordMark) bool { return m.Subscription == r.ID }) {
				onRecord = append(onRecord, state.RecordMark{Subscription: r.ID})
			}
		default:
			onRecord = append(onRecord, state.RecordMark{Subscription: r.ID, Updates: r.Updates, Deletes: r.Deletes, Matched: r.Matched})
		}
		if r.Markers {
			onAccount = append(onAccount, r.ID)
		}
	}
	if len(onRecord) > 0 {
		c.MarkRecord(ev.DID, ev.Collection, ev.RKey, onRecord)
	}
	c.MarkAccount(ev.DID, onAccount)
}

// observers lists the subscriptions whose backfill an event may affect, whatever their filters say. History that
// is still on its way may bring the record that the event changes, and a sync, account or member event may call for
// the repository.
func (e *Engine) observers(ev *event.Event) (recipients []recipient) {
	if ev.Operation == event.Create || ev.Kind == event.KindIdentity || ev.Kind == event.KindLabel {
		return nil
	}
	numbers := e.registry.Index.Naming(ev.DID)
	switch ev.Kind {
	case event.KindSync:
		numbers = slices.Concat(numbers, e.registry.WithHistoryOfUnnamedAccounts())
	case event.KindMember:
		numbers = nil
		for _, s := range e.registry.SetUsers(ev.Set) {
			numbers = append(numbers, s.Number)
		}
	}
	for _, number := range numbers {
		if s := e.registry.ByNumber(number); s != nil && s.Backfill != nil {
			recipients = append(recipients, recipient{Hit: match.Hit{ID: number}, observer: true})
		}
	}
	return recipients
}

// merge leaves one recipient for each subscription: the first, with the hadMatched of any of the others.
func merge(recipients []recipient) []recipient {
	slices.SortStableFunc(recipients, func(a, b recipient) int { return cmp.Compare(a.ID, b.ID) })
	merged := recipients[:0]
	for _, r := range recipients {
		if n := len(merged); n == 0 || merged[n-1].ID != r.ID {
			merged = append(merged, r)
		} else if r.hadMatched != nil {
			merged[n-1].hadMatched = r.hadMatched
		}
	}
	return merged
}

// enqueueFor stores an event once, or a delete once for each different thing that its record had matched.
func (e *Engine) enqueueFor(c *state.Change, ev *event.Event, recipients []recipient) {
	slices.SortStableFunc(recipients, func(a, b recipient) int { return slices.Compare(a.hadMatched, b.hadMatched) })
	numbers := make([]uint64, 0, len(recipients))
	for i, r := range recipients {
		numbers = append(numbers, r.ID)
		if i+1 == len(recipients) || !slices.Equal(r.hadMatched, recipients[i+1].hadMatched) {
			e.enqueue(c, ev, r.hadMatched, numbers...)
			numbers = numbers[:0]
		}
	}
}

// enqueue is the one place where an event enters a queue.
func (e *Engine) enqueue(c *state.Change, ev *event.Event, hadMatched []string, subscriptions ...uint64) {
	if len(subscriptions) > 0 {
		c.Enqueue(ev, hadMatched, subscriptions...)
		e.queued.Add(1)
	}
}
