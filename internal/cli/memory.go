package cli

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/hookd/hookd/internal/backoff"
)

const maxGarbage = 32 << 20 // bytes a second that get room

// tuneGC gives garbage room for about a second of allocation, unless GOGC is set. Go's default lets the heap double
// whatever the load, which wastes memory when hookd is quiet, and collects a small heap too often when it is busy.
//
// A cluster's nodes get more. Each has nearly the whole heap of a single hookd to search, but only a share of its work.
func tuneGC(ctx context.Context, inCluster bool) {
	if os.Getenv("GOGC") != "" {
		return
	}
	seconds := uint64(1)
	if inCluster {
		seconds = 4
	}
	const looksPerSecond = 5
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(samples)
	var percent int
	for total, lastRate := samples[0].Value.Uint64(), uint64(0); ; {
		metrics.Read(samples)
		allocated := samples[0].Value.Uint64() - total
		rate := allocated * looksPerSecond
		// A burst that is soon over gets no more room, since its cost in CPU is small and in memory is not.
		next := gcPercent(seconds*min(rate, lastRate, maxGarbage), samples[1].Value.Uint64()+samples[2].Value.Uint64())
		if next != percent { // Setting it stops every goroutine for a moment.
			percent = next
			debug.SetGCPercent(percent)
		}
		total, lastRate = total+allocated, rate
		if backoff.Sleep(ctx, time.Second/looksPerSecond) != nil {
			return
		}
	}
}

// gcPercent returns the GOGC that comes nearest to leaving room for some garbage beside the live bytes.
func gcPercent(garbage, live uint64) int {
	const minPercent, maxPercent = 25, 150
	return int(min(max(100*garbage/(live+1), minPercent), maxPercent))
}
