package format

import (
	"sync"
	"time"

	"github.com/hookd/hookd/deliver"
)

const (
	// These bound how far past a batch look-ups are started. Many more would not all get their turn at a host within
	// include.MaxWait, and their events would go without context.
	prefetchEvents = 256
	prefetchBytes  = 1 << 20 // at a time

	// While the cache has everything, reading ahead would only double the work. So it is done for coldFor after a miss.
	coldFor = 10 * time.Second

	// prefetchInterval is how soon an event that is queued during a wait has its own look-ups started.
	prefetchInterval = 100 * time.Millisecond
)

// A prefetcher is how far one subscription's look-ups have run ahead of its batches.
type prefetcher struct {
	mu        sync.Mutex
	next      uint64 // the first position that has not been read
	coldUntil time.Time
}

// lookAhead starts the look-ups of the events behind a batch, from onMiss on, while the batch waits for its own. Their
// waits then overlap. Once stop has returned, it no longer uses the queue.
func (f *format) lookAhead(batch []deliver.Message) (onMiss, stop func()) {
	p, from := &f.prefetcher, batch[0].Position
	end := from + uint64(len(batch)) + prefetchEvents
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.next < from || p.next > end+prefetchEvents { // It has been overtaken, or the queue was rewound.
		p.next = from
	}
	if time.Now().Before(p.coldUntil) {
		f.prefetchLocked(end)
	}
	var timer *time.Timer
	stopped := false
	readAhead := func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if !stopped {
			p.coldUntil = time.Now().Add(coldFor)
			f.prefetchLocked(end)
			timer.Reset(prefetchInterval)
		}
	}
	onMiss = func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		timer = time.AfterFunc(0, readAhead)
	}
	return onMiss, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if stopped = true; timer != nil {
			timer.Stop()
		}
	}
}

func (f *format) prefetchLocked(end uint64) {
	p, room := &f.prefetcher, prefetchBytes
	f.Queue.Peek(p.next, func(m deliver.Message) bool {
		if m.Position >= end || !f.Cache.Prefetch(f.owner, f.parts, m.Body) {
			return false
		}
		p.next, room = m.Position+1, room-len(m.Body)
		return room > 0
	})
}
