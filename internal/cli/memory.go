package cli

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/hookd/hookd/internal/backoff"
)

// tuneGC lets the heap grow by about 16 MiB between collections, unless GOGC is set. Go's default lets it double,
// which collects a small heap too often, and doubles the memory that thousands of subscriptions need.
func tuneGC(ctx context.Context) {
	const room, minPercent, maxPercent = 16 << 20, 25, 150
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	if os.Getenv("GOGC") != "" {
		return
	}
	for percent := 100; ; {
		metrics.Read(live)
		next := min(max(int(100*room/(live[0].Value.Uint64()+1)), minPercent), maxPercent)
		if next != percent {
			percent = next
			debug.SetGCPercent(percent)
		}
		if backoff.Sleep(ctx, time.Second) != nil {
			return
		}
	}
}
