package main

import (
	"context"
	"fmt"
	"time"

	"github.com/hookd/hookd/internal/backoff"
)

const progressTimeout = time.Minute // how long a wait may see no progress

// await polls until left returns 0 or less, and gives up if it stops changing.
func await(ctx context.Context, what string, left func() int) error {
	last, changed := 0, time.Now()
	for n := left(); n > 0; n = left() {
		if n != last {
			last, changed = n, time.Now()
		} else if time.Since(changed) > progressTimeout {
			return fmt.Errorf("gave up waiting for %s (%d to go)", what, n)
		}
		if backoff.Sleep(ctx, 2*time.Millisecond) != nil {
			return context.Cause(ctx)
		}
	}
	return nil
}

// awaitTrue is await for what has no count.
func awaitTrue(ctx context.Context, what string, done func() bool) error {
	return await(ctx, what, func() int {
		if done() {
			return 0
		}
		return 1
	})
}

// awaitSlowly is await for a count that takes an API call, which must stay a small part of what the nodes do.
func awaitSlowly(ctx context.Context, what string, left func() int) error {
	return await(ctx, what, func() int {
		n := left()
		if n > 0 {
			_ = backoff.Sleep(ctx, 50*time.Millisecond) // await sees that ctx has ended.
		}
		return n
	})
}
