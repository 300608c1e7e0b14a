package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	stuckPath = "/stuck"
	noRev     = "none" // stands for the rev of every backfilled record, label and request of the bare sender
)

// A receiver counts deliveries by their commit's rev, which no two commits on the network share.
// It searches the body and checks no signature, so as to leave the CPU to the program, and to read Tap's JSON too.
type receiver struct {
	timed       atomic.Bool  // Whether to record delays. At full speed they would show only the length of a queue.
	delay       atomic.Int64 // nanoseconds before each answer
	withContext atomic.Int64 // deliveries that had a verified handle and a profile

	mu          sync.Mutex
	expected    map[string]*expectation
	undelivered int
	unexpected  int
	tally       tally
}

// A tally is what a receiver has answered.
type tally struct {
	deliveries, requests, bodyBytes int
	delays                          []time.Duration // from publication to the receiver
}

type expectation struct {
	since       time.Time
	undelivered int
}

func newReceiver() *receiver { return &receiver{expected: map[string]*expectation{}} }

var bodies = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (r *receiver) ServeHTTP(_ http.ResponseWriter, req *http.Request) {
	body := bodies.Get().(*bytes.Buffer)
	defer bodies.Put(body)
	body.Reset()
	if _, err := body.ReadFrom(req.Body); err != nil || strings.HasPrefix(req.URL.Path, stuckPath) {
		<-req.Context().Done()
		return
	}
	time.Sleep(time.Duration(r.delay.Load()))
	r.withContext.Add(int64(bytes.Count(body.Bytes(), []byte(`.bench.test","displayName"`))))
	r.count(body.Bytes(), time.Now())
}

func (r *receiver) count(body []byte, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tally.requests++
	r.tally.bodyBytes += len(body)
	if r.expected[noRev] != nil {
		for range bytes.Count(body, []byte(`"rkey":"`)) + bytes.Count(body, []byte(`"cts":"`)) {
			r.arriveLocked(noRev, now)
		}
		return
	}
	for {
		_, rest, found := bytes.Cut(body, []byte(`"rev":"`))
		if !found {
			return
		}
		var rev []byte
		rev, body, _ = bytes.Cut(rest, []byte(`"`))
		r.arriveLocked(string(rev), now)
	}
}

func (r *receiver) arriveLocked(rev string, now time.Time) {
	e := r.expected[rev]
	if e == nil {
		r.unexpected++
		return
	}
	r.undelivered--
	r.tally.deliveries++
	if r.timed.Load() {
		r.tally.delays = append(r.tally.delays, now.Sub(e.since))
	}
	if e.undelivered--; e.undelivered == 0 {
		delete(r.expected, rev)
	}
}

func (r *receiver) expect(rev string, deliveries int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if deliveries > 0 {
		r.expected[rev] = &expectation{time.Now(), deliveries}
		r.undelivered += deliveries
	}
}

// awaitDeliveries waits until at most allowed deliveries are undelivered.
func (r *receiver) awaitDeliveries(ctx context.Context, allowed int) error {
	return await(ctx, "deliveries", func() int {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.undelivered - allowed
	})
}

// reset forgets what came while the program was being prepared.
func (r *receiver) reset() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tally, r.unexpected = tally{}, 0
	r.withContext.Store(0)
}

func (r *receiver) received() (tally, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.unexpected > 0 {
		return tally{}, fmt.Errorf("%d deliveries were repeats or not asked for", r.unexpected)
	}
	return r.tally, nil
}
