package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/hookd/hookd/internal/backoff"
)

// limitGarbage keeps the heap's room for garbage near a fixed size. Go's default is as much again as is in use,
// which suits a small heap and would double the machine that thousands of subscriptions need. GOGC overrides it.
func limitGarbage(ctx context.Context) {
	const room, leastPercent = 16 << 20, 25
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for percent := 100; os.Getenv("GOGC") == "" && backoff.Sleep(ctx, time.Second) == nil; {
		metrics.Read(live)
		if next := max(int(100*room/max(live[0].Value.Uint64(), room)), leastPercent); next != percent {
			percent = next
			debug.SetGCPercent(percent)
		}
	}
}
