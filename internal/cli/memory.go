package cli

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/hookd/hookd/internal/backoff"
)

// limitGarbage keeps the heap's room for garbage near a fixed size. Go's default is as much again as is in use, which
// collects a small heap too often and doubles the machine that thousands of subscriptions need. GOGC overrides it.
func limitGarbage(ctx context.Context) {
	const room, leastPercent, mostPercent = 16 << 20, 25, 150
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for percent := 100; os.Getenv("GOGC") == "" && ctx.Err() == nil; _ = backoff.Sleep(ctx, time.Second) {
		metrics.Read(live)
		if next := min(max(int(100*room/(live[0].Value.Uint64()+1)), leastPercent), mostPercent); next != percent {
			percent = next
			debug.SetGCPercent(percent)
		}
	}
}
