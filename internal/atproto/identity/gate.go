package identity

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/hookd/hookd/internal/backoff"
)

// A priority is a look-up's place in the queue.
type priority int

const (
	refreshing priority = iota // nobody is waiting
	ordinary
	pressing
)

// A gate lets look-ups through at a steady rate, highest priority first and otherwise in order of arrival.
type gate struct {
	limiter *rate.Limiter
	turns   [pressing + 1]chan struct{} // unbuffered, so each one's receivers are a queue

	mu          sync.Mutex
	pausedUntil time.Time
}

func newGate(perSecond float64) *gate {
	g := &gate{limiter: rate.NewLimiter(rate.Inf, 1)}
	if perSecond > 0 {
		g.limiter = rate.NewLimiter(rate.Limit(perSecond), max(int(perSecond/10), 1))
	}
	for i := range g.turns {
		g.turns[i] = make(chan struct{})
	}
	return g
}

// run gives out turns until ctx ends.
func (g *gate) run(ctx context.Context) {
	for backoff.Sleep(ctx, g.pauseLeft()) == nil && g.limiter.Wait(ctx) == nil {
		if g.offer(pressing) || g.offer(ordinary) {
			continue
		}
		select {
		case g.turns[pressing] <- struct{}{}:
		case g.turns[ordinary] <- struct{}{}:
		case g.turns[refreshing] <- struct{}{}:
		case <-ctx.Done():
		}
	}
}

func (g *gate) offer(p priority) bool {
	select {
	case g.turns[p] <- struct{}{}:
		return true
	default:
		return false
	}
}

// wait returns when it is the caller's turn. A value from raised moves it to that queue.
func (g *gate) wait(ctx context.Context, p priority, raised <-chan priority) error {
	for {
		select {
		case <-g.turns[p]:
			if g.pauseLeft() <= 0 { // or the turn was on offer before the pause began
				return nil
			}
		case p = <-raised:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// pause closes the gate for d, and reports whether it was open.
func (g *gate) pause(d time.Duration) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	wasOpen := !g.pausedUntil.After(now)
	if until := now.Add(d); until.After(g.pausedUntil) {
		g.pausedUntil = until
	}
	return wasOpen
}

func (g *gate) pauseLeft() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	return time.Until(g.pausedUntil)
}
