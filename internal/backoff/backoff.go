// Package backoff spaces out retries, with jitter so that clients which failed together do not return together.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

// Wait is the pause after the given number of failures in a row, counted from 1. It starts near
// first and doubles, give or take a fifth, and is never above limit.
func Wait(failures int, first, limit time.Duration) time.Duration {
	wait := limit
	if doublings := max(failures, 1) - 1; first <= limit>>doublings {
		wait = first << doublings
	}
	shortest, longest := wait-wait/5, wait+min(wait/5, limit-wait)
	return shortest + rand.N(longest-shortest+1)
}

// Sleep waits for d, or returns the context's error if that ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return ctx.Err()
	}
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
