package subscription

import (
	"cmp"
	"context"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/hookd/hookd/internal/backoff"
)

// A Budget is the time that one owner's where expressions may take while everyone else's events wait for them.
// It refills at a steady rate. What it cannot pay for is decided later, through [Budget.RunAside].
type Budget struct {
	percent time.Duration // It refills by this share of the time that passes.
	most    time.Duration
	shared  *Budget // All guests draw on this too. It is nil for anyone else.

	turn chan struct{} // It holds a value during RunAside, and guards rest.
	rest time.Duration // RunAside still has to sleep for this long.

	mu     sync.Mutex
	left   time.Duration
	leftAt time.Time
}

func newBudget(percent, most time.Duration, shared *Budget) *Budget {
	return &Budget{percent: percent, most: most, shared: shared, turn: make(chan struct{}, 1), left: most, leftAt: time.Now()}
}

func newGuestsBudget() *Budget { return newBudget(10, 50*time.Millisecond, nil) }

// newOwnerBudget makes a guest's draw on that of all guests too.
func newOwnerBudget(guest bool, guests *Budget) *Budget {
	if guest {
		return newBudget(2, 20*time.Millisecond, guests)
	}
	return newBudget(25, 250*time.Millisecond, nil)
}

type budgetKey struct {
	owner string
	guest bool
}

// Budgets hands out each owner's budget where there is no Registry. It is safe for concurrent use.
type Budgets struct {
	guests  *Budget
	byOwner *lru.Cache[budgetKey, *Budget]
}

// NewBudgets keeps those of the owners that were asked for last.
func NewBudgets() *Budgets {
	byOwner, _ := lru.New[budgetKey, *Budget](10_000) // It fails only for a size below 1.
	return &Budgets{newGuestsBudget(), byOwner}
}

// Of returns the budget of a subscription's owner.
func (b *Budgets) Of(s *Subscription) *Budget {
	key := budgetKey{s.Owner, s.Guest}
	budget, found := b.byOwner.Get(key)
	if !found {
		budget = newOwnerBudget(s.Guest, b.guests)
		b.byOwner.Add(key, budget)
	}
	return budget
}

// Available reports whether an expression may be run now.
func (b *Budget) Available() bool { return b.add(0) > 0 && (b.shared == nil || b.shared.Available()) }

// Spend takes the time that an expression has run for.
func (b *Budget) Spend(spent time.Duration) {
	b.add(-spent)
	if b.shared != nil {
		b.shared.Spend(spent)
	}
}

func (b *Budget) add(change time.Duration) (left time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	b.left, b.leftAt = min(b.left+now.Sub(b.leftAt)/100*b.percent, b.most)+change, now
	return b.left
}

// RunAside calls run on behalf of a goroutine that only this owner waits for. An owner's calls take turns. So do
// all guests', which rest for three times as long as they run, and so take a quarter of one core at most.
func (b *Budget) RunAside(ctx context.Context, run func()) error {
	return b.inTurn(ctx, func() error {
		if b.shared == nil {
			run()
			return nil
		}
		return b.shared.inTurn(ctx, func() error {
			start := time.Now()
			run()
			return b.shared.restFor(ctx, 3*time.Since(start))
		})
	})
}

func (b *Budget) inTurn(ctx context.Context, run func() error) error {
	select {
	case b.turn <- struct{}{}:
		defer func() { <-b.turn }()
		return run()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// restFor adds up short rests, because a timer cannot keep them.
func (b *Budget) restFor(ctx context.Context, rest time.Duration) error {
	if b.rest += rest; b.rest < 5*time.Millisecond {
		return nil
	}
	rest, b.rest = b.rest, 0
	return backoff.Sleep(ctx, rest)
}

func (r *Registry) budgetLocked(s *Subscription) *Budget {
	key := budgetKey{s.Owner, s.Guest}
	if r.budgets[key] == nil {
		r.budgets[key] = newOwnerBudget(s.Guest, r.guestsBudget)
	}
	return r.budgets[key]
}

// Budget returns the budget of a subscription's owner.
func (r *Registry) Budget(s *Subscription) *Budget {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return cmp.Or(r.budgets[budgetKey{s.Owner, s.Guest}], r.guestsBudget) // The subscription may just have been deleted.
}

// DraftBudget is Budget for a subscription that is not in the registry. If its owner has no budget yet, it gets its own.
func (r *Registry) DraftBudget(s *Subscription) *Budget {
	if budget := r.Budget(s); budget != r.guestsBudget {
		return budget
	}
	return newOwnerBudget(s.Guest, r.guestsBudget)
}
