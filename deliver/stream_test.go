package deliver_test

import (
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hookd/hookd/deliver"
)

func liveHeapMiB() int {
	runtime.GC()
	runtime.GC() // The second empties every sync.Pool.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc >> 20)
}

func TestLargeBodiesToHangingEndpointsTakeLittleMemory(t *testing.T) {
	for _, kind := range []string{"never-reads", "never-answers"} {
		t.Run(kind, func(t *testing.T) {
			withHarness(t, always(200), func(h *harness) {
				h.countConnections()
				dead, before := h.addMany(80, kind), liveHeapMiB()
				h.pushAll(900_000, dead...)
				h.wait(100 * time.Millisecond)
				if grown := liveHeapMiB() - before; grown > 32 {
					t.Errorf("the heap grew by %d MiB", grown)
				}

				// The receiver checks the signatures of these bodies, for which no memory is left.
				s := h.add(deliver.Target{MaxBytes: 4_000_000, Held: true})
				s.pushPadded(700_000, "a1", "a2")
				s.pushPadded(500, "b1", "b2")
				s.pushPadded(33_000, "c1")
				s.hold(false)
				h.expect("a1+a2+b1+b2+c1:200")
			})
		})
	}
}

// An expiringQueue replaces the body of its one message after a batch has been built from it.
type expiringQueue struct {
	*sub
	reads atomic.Int32
}

func (q *expiringQueue) Peek(from uint64, visit func(deliver.Message) bool) {
	q.sub.Peek(from, func(m deliver.Message) bool {
		if q.reads.Add(1) > 2 { // The first read only finds that it is huge.
			m.Body = []byte(strings.Replace(string(m.Body), "a1", "g1", 1))
		}
		return visit(m)
	})
}

func TestBodyThatChangesWhileItIsSentNeverArrives(t *testing.T) {
	withHarness(t, always(200), func(h *harness) {
		h.FillBodyMemory()
		s := h.add(deliver.Target{})
		h.Remove(s.target.ID)
		h.Set(s.target, &expiringQueue{sub: s}, nil)
		s.pushPadded(950_000, "a1")
		h.wait(2 * time.Second)
		h.expect("g1:200")
		equal(h, "error", s.attempt(0).Error, "an event expired while it was being sent")
	})
}

func TestStreamedBodyLeavesOutDeliveredSamples(t *testing.T) {
	withHarness(t, refusing(422, "a1"), func(h *harness) {
		h.FillBodyMemory()
		s := h.add(deliver.Target{})
		s.pushPadded(5000, "a1", "a2", "b1", "a3")
		h.wait(time.Minute)
		h.expect(strings.Repeat("a1+a2+b1+a3:422 ", 3) + "a1+a2:422 a1:422 b1:200 a1:422 a2+a3:200")
	})
}

// The paddings put the end of the transport's first read, of 32 KiB, at each byte around an event's end.
func TestStreamedBodyIsWholeWhereverAReadEnds(t *testing.T) {
	for _, names := range [][]string{{"a1"}, {"a1", "a2"}} {
		withHarness(t, always(200), func(h *harness) {
			h.FillBodyMemory()
			s := h.add(deliver.Target{})
			for padding := 32<<10 - 130; padding < 32<<10-90; padding++ {
				s.pushPadded(padding, names...)
				equal(h, "accepted", slices.Equal(accepted(h.take()), names), true)
			}
			equal(h, "failures", h.Totals().Failures, 0)
		})
	}
}

func TestStreamReadsALargeEventOnce(t *testing.T) {
	withHarness(t, always(200), func(h *harness) {
		h.FillBodyMemory()
		s := h.add(deliver.Target{})
		s.pushPadded(950_000, "a1")
		h.expect("a1:200")
		equal(h, "reads, with the two that built the batch", s.read.Load(), 3)
	})
}

func TestDifferentLargeEventsTakeLittleMemory(t *testing.T) {
	withHarness(t, always(200), func(h *harness) {
		h.countConnections()
		h.FillBodyMemory()
		before := liveHeapMiB()
		for i, s := range h.addMany(40, "never-reads") {
			s.pushPadded(900_000+i, "a1")
		}
		if grown := liveHeapMiB() - before; grown > 16 {
			t.Errorf("the heap grew by %d MiB", grown)
		}
	})
}

// A blockedQueue holds up the building of a batch until release is closed.
type blockedQueue struct {
	*sub
	reads   *atomic.Int32
	release chan struct{}
}

func (q blockedQueue) Peek(from uint64, visit func(deliver.Message) bool) {
	q.sub.Peek(from, visit)
	if q.Stats().Queued > 0 && q.reads.Add(1) > 1 { // The first read only finds that it is huge.
		<-q.release
	}
}

func TestSmallBatchDoesNotWaitWhileLargeOnesAreBuilt(t *testing.T) {
	withHarness(t, always(200), func(h *harness) {
		large, release := h.addMany(10, "large"), make(chan struct{})
		defer close(release)
		for _, s := range large {
			h.Remove(s.target.ID)
			h.Set(s.target, blockedQueue{s, new(atomic.Int32), release}, nil)
		}
		h.pushAll(900_000, large...)
		h.add(deliver.Target{}).push("b1")
		h.expect("b1:200")
	})
}
