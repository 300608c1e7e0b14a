package lifecycle

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/sets"
	"github.com/hookd/hookd/internal/subscription"
)

// loadWait is how long registration waits for its sets. A PDS that proxies the call waits 10 s for the answer.
const loadWait = 9 * time.Second

// A MissingSetError refuses a subscription that names a list, a starter pack or an account that does not exist.
type MissingSetError struct{ Set *sets.Set }

func (e MissingSetError) Error() string { return fmt.Sprintf("%s: %s", e.Set.Name, e.Set.Error) }

// isLoading reports whether a set is being loaded for the first time, or again after it was full or changed unseen.
func isLoading(set *sets.Set) bool {
	return set.Load.Failures == 0 && !set.Missing && (set.ReadyAt.IsZero() || !set.Load.From.IsZero())
}

// LoadSets starts to load the sets that a subscription is about to name, and waits a while for them. That way a
// set which does not exist is refused before anything has changed. before is nil for a new subscription.
//
// Unless it fails, the caller calls done once the subscription has been saved or refused.
func (m *Manager) LoadSets(ctx context.Context, before, after *subscription.Subscription) (done func(), err error) {
	had := before.SetNames()
	names := slices.DeleteFunc(after.SetNames(), func(n sets.Name) bool { return slices.Contains(had, n) })
	if len(names) == 0 {
		return func() {}, nil
	}
	reservation, err := m.opts.Engine.Reserve(*after, names)
	if err != nil {
		return nil, err
	}
	m.opts.Repos.SubscriptionsChanged()
	done = func() {
		_ = m.opts.Engine.EndReservation(reservation) // It fails only with the database, which stops hookd.
		m.opts.Repos.SubscriptionsChanged()
	}
	ctx, cancel := context.WithTimeout(ctx, loadWait)
	defer cancel()
	for _, id := range reservation.IDs {
		for waits := 1; isLoading(m.opts.Registry.Sets.ByID(id)) && ctx.Err() == nil; waits++ {
			_ = backoff.Sleep(ctx, backoff.Wait(waits, 2*time.Millisecond, 50*time.Millisecond))
		}
		if set := m.opts.Registry.Sets.ByID(id); set.Missing {
			done()
			return nil, MissingSetError{set}
		}
	}
	return done, nil
}
