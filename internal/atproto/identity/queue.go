package identity

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/hookd/hookd/internal/backoff"
)

// A priority decides which waiting look-up is sent first.
type priority int

const (
	priorityBackground priority = iota // no caller is waiting for the answer
	priorityNormal
	priorityUrgent
)

func priorityOf(urgent bool) priority {
	if urgent {
		return priorityUrgent
	}
	return priorityNormal
}

// A queue lets look-ups start at a steady rate, highest priority first and otherwise in order of arrival.
type queue struct {
	limiter *rate.Limiter
	turns   [priorityUrgent + 1]chan struct{} // unbuffered, so receivers are served in order of arrival

	mu          sync.Mutex
	pausedUntil time.Time
}

func newQueue(perSecond float64) *queue {
	q := &queue{limiter: rate.NewLimiter(rate.Inf, 1)}
	if perSecond > 0 {
		q.limiter = rate.NewLimiter(rate.Limit(perSecond), max(int(perSecond/10), 1))
	}
	for i := range q.turns {
		q.turns[i] = make(chan struct{})
	}
	return q
}

// run gives out turns until ctx ends.
func (q *queue) run(ctx context.Context) {
	for backoff.Sleep(ctx, q.pauseLeft()) == nil && q.limiter.Wait(ctx) == nil {
		if q.offer(priorityUrgent) || q.offer(priorityNormal) {
			continue
		}
		select {
		case q.turns[priorityUrgent] <- struct{}{}:
		case q.turns[priorityNormal] <- struct{}{}:
		case q.turns[priorityBackground] <- struct{}{}:
		case <-ctx.Done():
		}
	}
}

func (q *queue) offer(p priority) bool {
	select {
	case q.turns[p] <- struct{}{}:
		return true
	default:
		return false
	}
}

// wait returns when it is the caller's turn. A value from raised changes the caller's priority.
func (q *queue) wait(ctx context.Context, p priority, raised <-chan priority) error {
	for {
		select {
		case <-q.turns[p]:
			// A turn that was already on offer when a pause began must not be used.
			if q.pauseLeft() <= 0 {
				return nil
			}
		case p = <-raised:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// pause stops the queue for d, and reports whether it was running.
func (q *queue) pause(d time.Duration) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	now := time.Now()
	wasRunning := !q.pausedUntil.After(now)
	if until := now.Add(d); until.After(q.pausedUntil) {
		q.pausedUntil = until
	}
	return wasRunning
}

func (q *queue) pauseLeft() time.Duration {
	q.mu.Lock()
	defer q.mu.Unlock()
	return time.Until(q.pausedUntil)
}
