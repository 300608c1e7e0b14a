package backoff

import (
	"context"
	"errors"
	"math"
	"testing"
	"testing/synctest"
	"time"
)

func TestWaitDoublesWithJitterUpToItsLimit(t *testing.T) {
	for failures, want := range map[int][2]float64{ // seconds
		0: {0.8, 1.2}, 1: {0.8, 1.2}, 2: {1.6, 2.4}, 5: {12.8, 19.2}, 9: {204.8, 300}, 10: {240, 300}, 64: {240, 300}, math.MaxInt: {240, 300},
	} {
		least, most := math.Inf(1), 0.0
		for range 1000 {
			wait := Wait(failures, time.Second, 5*time.Minute).Seconds()
			least, most = min(least, wait), max(most, wait)
		}
		if least < want[0] || most > want[1] || most-least < (want[1]-want[0])/2 {
			t.Errorf("after %d failures the waits run from %v to %v, want %v", failures, least, most, want)
		}
	}
}

func TestSleepEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if err := Sleep(ctx, time.Second); err != nil || time.Since(start) != time.Second {
			t.Errorf("a short sleep gave %v after %v", err, time.Since(start))
		}
		for _, d := range []time.Duration{time.Hour, 0} {
			if err := Sleep(ctx, d); !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != time.Minute {
				t.Errorf("a sleep of %v gave %v after %v", d, err, time.Since(start))
			}
		}
	})
}
