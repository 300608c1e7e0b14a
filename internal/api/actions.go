package api

import (
	"net/http"
	"time"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/wire"
)

func (s *server) testSubscription(c *call) error {
	sub, err := s.readAndFind(c)
	if err != nil {
		return err
	}
	release, err := s.lockGuest(c, sub)
	if err != nil {
		return err
	}
	defer release()
	if sub, err = s.Registry.Find(c.owner, sub.ID); err != nil { // Its URL may have changed during the wait.
		return err
	}
	if sub.State == wire.Unconfirmed || sub.Guest && sub.State == wire.Disabled {
		return refuse(http.StatusConflict, "the endpoint must answer a challenge before it is sent anything else; resume asks again")
	}
	return c.answer(http.StatusOK, s.Lifecycle.Ping(c.context(), sub.ID))
}

func (s *server) pauseSubscription(c *call) error {
	sub, err := s.readAndFind(c)
	if err != nil {
		return err
	}
	sub, err = s.Lifecycle.Update(sub.ID, func(sub *subscription.Subscription) error {
		if sub.State == wire.Active || sub.State == wire.Done { // One that is done may still have a backlog.
			sub.State, sub.StateReason = wire.Paused, ""
		}
		return nil
	})
	if err != nil {
		return err
	}
	return s.show(c, sub)
}

func (s *server) resumeSubscription(c *call) error {
	sub, err := s.readAndFind(c)
	if err != nil {
		return err
	}
	release, err := s.lockGuest(c, sub)
	if err != nil {
		return err
	}
	defer release()
	sub, err = s.Lifecycle.Update(sub.ID, func(sub *subscription.Subscription) error {
		s.updateGuestStatus(c.caller, sub)
		switch {
		case sub.Guest && sub.State == wire.Disabled: // Its endpoint may have asked for no more requests.
			sub.State, sub.StateReason = wire.Unconfirmed, awaitingChallenge
		case sub.State == wire.Paused || sub.State == wire.Disabled:
			s.activate(sub)
		}
		return nil
	})
	if err == nil {
		sub, err = s.confirm(c, sub, wire.Active)
	}
	if err != nil {
		return err
	}
	s.Lifecycle.Retry(sub.ID)
	return s.show(c, sub)
}

// activate starts deliveries. A snapshot whose history ended while they were stopped becomes done.
func (s *server) activate(sub *subscription.Subscription) {
	sub.State, sub.StateReason = wire.Active, ""
	if s.Lifecycle.SnapshotComplete(sub) {
		sub.State = wire.Done
	}
}

func (s *server) rotateSecret(c *call) error {
	var request wire.RotateRequest
	if _, err := c.read(&request, &request.Ref); err != nil {
		return err
	}
	sub, err := s.find(c)
	if err != nil {
		return err
	}
	secret, grace := deliver.NewSecret(), defaultGrace
	if request.Secret != nil {
		if secret, err = checkSecret(*request.Secret); err != nil {
			return err
		}
	}
	if given := request.GraceSeconds; given != nil {
		if *given < 0 || *given > seconds(maxGrace) {
			return invalid("graceSeconds: must be from 0 to %d", seconds(maxGrace))
		}
		grace = time.Duration(*given) * time.Second
	}
	sub, err = s.Lifecycle.Update(sub.ID, func(sub *subscription.Subscription) error {
		if grace == 0 {
			forgetOldSecret(sub)
		} else if secret != sub.Secret { // A repeated call must not replace the old secret, which receivers still use.
			sub.OldSecret, sub.OldSecretUntil = sub.Secret, time.Now().Add(grace).UTC()
		}
		sub.Secret = secret
		return nil
	})
	if err != nil {
		return err
	}
	return s.showSecret(c, http.StatusOK, sub)
}

func forgetOldSecret(sub *subscription.Subscription) {
	sub.OldSecret, sub.OldSecretUntil = "", time.Time{}
}

func (s *server) replay(c *call) error {
	var request wire.ReplayRequest
	if _, err := c.read(&request, &request.Ref); err != nil {
		return err
	}
	sub, err := s.find(c)
	if err != nil {
		return err
	}
	if request.Since == nil {
		return invalid(`since: required, such as "2026-01-02T15:04:05Z"`)
	}
	requeued, err := s.Lifecycle.Replay(sub.ID, *request.Since)
	if err != nil {
		return err
	}
	return c.answer(http.StatusOK, requeued)
}

func (s *server) redrive(c *call) error {
	sub, err := s.readAndFind(c)
	if err != nil {
		return err
	}
	requeued, err := s.Lifecycle.Redrive(sub.ID)
	if err != nil {
		return err
	}
	return c.answer(http.StatusOK, requeued)
}

func (s *server) purge(c *call) error {
	sub, err := s.readAndFind(c)
	if err != nil {
		return err
	}
	purged, err := s.Lifecycle.Purge(sub)
	if err != nil {
		return err
	}
	return c.answer(http.StatusOK, purged)
}
