package api

import (
	"cmp"
	"net/http"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/wire"
)

func (s *server) find(c *call) (*subscription.Subscription, error) {
	if c.id == "" {
		return nil, invalid("id: required: the subscription's id or name")
	}
	return s.Registry.Find(c.owner, c.id)
}

// readAndFind is for the methods whose body holds nothing but an id.
func (s *server) readAndFind(c *call) (*subscription.Subscription, error) {
	if err := c.readID(); err != nil {
		return nil, err
	}
	return s.find(c)
}

func (s *server) deleteSubscription(c *call) error {
	sub, err := s.readAndFind(c)
	if err != nil {
		return err
	}
	if err := s.Lifecycle.Delete(sub.ID, c.checkConditions); err != nil {
		return err
	}
	return c.answerNoContent()
}

func (s *server) createSubscription(c *call) error {
	e, err := c.readEdit(true)
	if err != nil {
		return err
	}
	if err := s.prepare(c, e, nil); err != nil {
		return err
	}
	return s.create(c, e)
}

func (s *server) updateSubscription(c *call) error {
	e, err := c.readEdit(false)
	if err != nil {
		return err
	}
	old, err := s.find(c)
	if err != nil {
		return err
	}
	if err := c.checkConditions(old); err != nil {
		return err
	}
	if err := s.prepare(c, e, old); err != nil {
		return err
	}
	return s.update(c, e, old)
}

func (c *call) readEdit(replace bool) (e *edit, err error) {
	e = &edit{replace: replace}
	e.cleared, err = c.read(&e.SubscriptionRequest, &e.Ref)
	return e, err
}

// prepare does the part of a change that needs the network, once all that can be refused without it has passed.
// old is nil for a new subscription.
func (s *server) prepare(c *call, e *edit, old *subscription.Subscription) error {
	if err := e.checkURLs(s.Guard); err != nil {
		return err
	}
	filters, err := draftFilters(e.Filters, s.Labeler)
	if err != nil {
		return err
	}
	e.Filters = filters.compiled
	after := subscription.Subscription{Owner: c.owner}
	if old != nil {
		after = *old
	}
	if after.Spec, err = e.apply(after.Spec); err != nil {
		return err
	}
	if err := checkGuestScope(c.caller, old, &after); err != nil {
		return err
	}
	if e.Filters, err = s.resolve(c, filters); err != nil {
		return err
	}
	e.lookups, e.unknownDIDs = filters.lookups, s.findUnknownDIDs(c, e.Filters, old)
	if err := e.checkHandles(after.Accounts); err != nil || !startsJetstreamBackfill(old, &after) {
		return err
	}
	return s.checkJetstreamKey(c.context())
}

func (s *server) create(c *call, e *edit) error {
	release, err := s.lockGuest(c, nil)
	if err != nil {
		return err
	}
	defer release()
	draft := subscription.Subscription{Owner: c.owner, Guest: c.guest}
	if draft.Spec, err = e.apply(subscription.Spec{Secret: deliver.NewSecret()}); err != nil {
		return err
	}
	draft.Accounts = e.accounts(nil, draft.Filters)
	if c.guest {
		draft.State, draft.StateReason = wire.Unconfirmed, awaitingChallenge
	}
	done, err := s.loadSets(c, nil, &draft)
	if err != nil {
		return err
	}
	defer done()
	if err := s.checkGuest(c.caller, nil, &draft); err != nil { // The sets' members can now be counted.
		return err
	}
	sub, err := s.Lifecycle.Create(draft)
	if err != nil {
		return err
	}
	sub = s.tryConfirm(c, sub, wire.Active)
	return s.showSecret(c, http.StatusCreated, sub, e.stateWarnings(sub)...)
}

func (s *server) update(c *call, e *edit, old *subscription.Subscription) error {
	release, err := s.lockGuest(c, old)
	if err != nil {
		return err
	}
	defer release()
	draft := *old
	if draft.Spec, err = e.apply(old.Spec); err != nil {
		return err
	}
	done, err := s.loadSets(c, old, &draft)
	if err != nil {
		return err
	}
	defer done()
	confirmed := wire.Active
	sub, err := s.Lifecycle.Update(old.ID, func(sub *subscription.Subscription) (err error) {
		before := *sub
		if err := cmp.Or(c.checkConditions(sub), e.checkHandles(sub.Accounts)); err != nil { // It may have changed during the look-ups.
			return err
		}
		if sub.Spec, err = e.apply(before.Spec); err != nil {
			return err
		}
		if e.Filters != nil {
			sub.Accounts = e.accounts(before.Accounts, sub.Filters)
		}
		if sub.Secret != before.Secret {
			forgetOldSecret(sub)
		}
		s.updateGuestStatus(c.caller, sub)
		if before.State == wire.Paused {
			confirmed = wire.Paused
		}
		switch moved := sub.URL != before.URL; {
		case sub.Guest && (moved || sub.AlertURL != "" && sub.AlertURL != before.AlertURL):
			sub.State, sub.StateReason = wire.Unconfirmed, awaitingChallenge
		case moved && sub.State == wire.Disabled: // It was the old endpoint that failed.
			s.activate(sub)
		}
		return s.checkGuest(c.caller, &before, sub)
	})
	if err != nil {
		return err
	}
	sub = s.tryConfirm(c, sub, confirmed)
	return s.show(c, sub, e.stateWarnings(sub)...)
}
