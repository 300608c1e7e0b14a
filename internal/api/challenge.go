package api

import (
	"context"

	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/wire"
)

// A guest's endpoint is sent nothing until it has answered a challenge.

const awaitingChallenge = "the endpoint has not answered a challenge yet; resume asks again"

// confirm challenges an unconfirmed subscription's endpoint, and if it answers, moves the subscription to
// the state given. The caller holds the guest's lock.
func (s *server) confirm(c *call, sub *subscription.Subscription, confirmed wire.State) (*subscription.Subscription, error) {
	if sub.State != wire.Unconfirmed {
		return sub, nil
	}
	if !c.admin() {
		if err := s.failedChallenges.take(sub.Owner, 1); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(c.context(), challengeTimeout)
	defer cancel()
	failure := s.Lifecycle.Challenge(ctx, sub)
	if failure == nil && !c.admin() {
		s.failedChallenges.refund(sub.Owner)
	}
	return s.Lifecycle.Update(sub.ID, func(sub *subscription.Subscription) error {
		switch {
		case failure != nil:
			sub.StateReason = "the challenge failed: " + failure.Error() + "; resume asks again"
		case confirmed == wire.Paused:
			sub.State, sub.StateReason = wire.Paused, ""
		default:
			s.activate(sub)
		}
		return nil
	})
}

// tryConfirm is confirm after a change that is already stored, whose answer must not be lost: it may hold the secret.
func (s *server) tryConfirm(c *call, sub *subscription.Subscription, confirmed wire.State) *subscription.Subscription {
	if after, err := s.confirm(c, sub, confirmed); err == nil {
		return after
	}
	return sub
}
