package cli

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/server"
)

// startServer is [server.Start], with the garbage collector tuned unless GOGC is set.
func startServer(ctx context.Context, config server.Config) (*server.Server, error) {
	debug.FreeOSMemory() // Libraries leave garbage as they load, above all indigo's regular expressions, and an idle hookd would keep it.
	if os.Getenv("GOGC") != "" {
		return server.Start(ctx, config)
	}
	debug.SetGCPercent(50) // With less, collecting is half the work of loading many subscriptions.
	service, err := server.Start(ctx, config)
	if err == nil {
		go tuneGC(ctx, config.NATS != "")
	}
	return service, err
}

// tuneGC gives garbage room for about two seconds of allocation. Go's default lets the heap double
// whatever the load, which wastes memory when hookd is quiet or its heap is large.
//
// A cluster's nodes get more. Each has nearly the whole heap of a single hookd to search, but only a share of its work.
func tuneGC(ctx context.Context, inCluster bool) {
	seconds, maxRoom, maxPercent := uint64(2), uint64(32<<20), uint64(100)
	if inCluster {
		seconds, maxRoom, maxPercent = 4, 128<<20, 150
	}
	const looksPerSecond, looksToMaxRoom = 5, 20
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(samples)
	var percent int
	for total, room := samples[0].Value.Uint64(), uint64(0); ; {
		metrics.Read(samples)
		allocated := samples[0].Value.Uint64() - total
		// The room rises slowly, since a burst that is soon over costs little CPU without it, and much memory with it.
		// It falls slowly, since a wait for the disk is not the end of the work.
		wanted := max(seconds*allocated*looksPerSecond, room*3/4)
		total, room = total+allocated, min(wanted, room+maxRoom/looksToMaxRoom, maxRoom)
		next := gcPercent(room, samples[1].Value.Uint64()+samples[2].Value.Uint64(), maxPercent)
		if next != percent { // Setting it stops every goroutine for a moment.
			percent = next
			debug.SetGCPercent(percent)
		}
		if backoff.Sleep(ctx, time.Second/looksPerSecond) != nil {
			return
		}
	}
}

// gcPercent returns the GOGC that comes nearest to leaving room for some garbage beside the live bytes.
func gcPercent(garbage, live, maxPercent uint64) int {
	const minPercent = 25
	return int(min(max(100*garbage/(live+1), minPercent), maxPercent))
}
