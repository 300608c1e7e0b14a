package fault

import (
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/match"
	"github.com/hookd/hookd/test/internal/harness"
)

const (
	mebibyte     = 1 << 20
	opsPerCommit = 50
)

func TestBoundOnMemoryWithAnEndpointDown(t *testing.T) {
	t.Parallel()
	const limit = 64 * mebibyte
	// The backlog is twice the limit or more, so a hookd that kept it in memory could not pass.
	total, textBytes := 33_000, 4096
	if *full {
		total, textBytes = 1_000_000, 100
	}
	l := newLoad(t, textBytes, "--max-disk", "2GiB")
	peak := l.watchMemory()
	down := l.addCounter("down", true)

	for l.sent < total {
		l.send()
	}
	l.await(func() string {
		queued := l.subscription("down").Stats.Queued
		return unless(queued == uint64(total), "%d of %d events are queued", queued, total)
	})
	filling, size := peak.Load(), l.diskUsed()

	l.kill()
	began := time.Now()
	l.start()
	l.awaitReady()
	t.Logf("%d events queued in %.0f MiB; ready %v after SIGKILL", total, float64(size)/mebibyte, time.Since(began).Round(time.Millisecond))

	began = time.Now()
	down.down.Store(false)
	l.resume("down")
	l.awaitCounter(down, 0)
	t.Logf("all arrived in %v; peak anonymous memory %.1f MiB, and %.1f MiB before the restart",
		time.Since(began).Round(time.Second), float64(peak.Load())/mebibyte, float64(filling)/mebibyte)
	if peak.Load() == 0 || peak.Load() >= limit {
		t.Errorf("anonymous memory peaked at %d bytes, want under %d", peak.Load(), limit)
	}
}

func TestBoundOnDiskSparesHealthySubscribers(t *testing.T) {
	t.Parallel()
	const textBytes = 1000
	limit := 4 * mebibyte
	if *full {
		limit = 64 * mebibyte
	}
	l := newLoad(t, textBytes, "--max-disk", fmt.Sprint(limit/mebibyte, "MiB"))
	healthy, down := []*counter{l.addCounter("first", false), l.addCounter("second", false)}, l.addCounter("down", true)

	for l.sent*textBytes < 10*limit {
		l.send()
		for _, h := range healthy { // A subscriber that fell far behind would not count as healthy.
			l.awaitCounter(h, limit/8/textBytes)
		}
	}
	for _, h := range healthy {
		l.awaitCounter(h, 0)
		if h.dropped.Load() > 0 {
			t.Errorf("%s lost %d events", h.name, h.dropped.Load())
		}
	}
	down.down.Store(false)
	l.resume("down")
	l.awaitCounter(down, 0)
	if down.dropped.Load() == 0 || down.arrived.Load() == 0 {
		t.Errorf("the endpoint that was down got %d events and gaps for %d, want some of each", down.arrived.Load(), down.dropped.Load())
	}

	size := l.diskUsed() // The file never shrinks, so this is its peak.
	t.Logf("%d events with %d MiB of text; the file is %.1f MiB, %.2f times the limit; the endpoint that was down got the last %d and a gap for %d",
		l.sent, l.sent*textBytes/mebibyte, float64(size)/mebibyte, float64(size)/float64(limit), down.arrived.Load(), down.dropped.Load())
	if size > int64(limit+limit/4) {
		t.Errorf("the file is %d bytes, more than 1.25 times %d", size, limit)
	}
}

func TestBoundOnMemoryWithManyReadersOfEvents(t *testing.T) {
	t.Parallel()
	const readers, limit = 40, 96 * mebibyte
	l := newLoad(t, 0)
	l.addCounter("down", true)
	l.pause("down")
	for range 6 {
		l.accounts[0].Write(simnet.Post(strings.Repeat("x", 900_000)))
	}
	l.await(func() string { return unless(l.subscription("down").Stats.Queued == 6, "the posts are not queued") })

	peak := l.watchMemory()
	var reading sync.WaitGroup
	for range readers {
		reading.Go(func() {
			status, body := harness.Send(t, http.MethodGet, l.api().URL+"/v1/subscriptions/down/events", harness.Bearer(adminToken), nil)
			if status != http.StatusOK || len(body) < 4*mebibyte {
				t.Errorf("a reader got status %d and %d bytes", status, len(body))
			}
		})
	}
	reading.Wait()
	t.Logf("peak anonymous memory %.1f MiB", float64(peak.Load())/mebibyte)
	if peak.Load() == 0 || peak.Load() >= limit {
		t.Errorf("anonymous memory peaked at %d bytes, want under %d", peak.Load(), limit)
	}
}

// A load publishes numbered posts as fast as hookd reads them.
type load struct {
	*world
	accounts        []*simnet.Account
	textBytes, sent int
}

func newLoad(t *testing.T, textBytes int, flags ...string) *load {
	if harness.Race() {
		t.Skip("the race detector multiplies hookd's memory and time, so the bounds are measured without it")
	}
	w := newWorld(t, simnet.Options{Seed: *seed, KeepEvents: 400}, flags...)
	return &load{world: w, accounts: w.network.NewAccounts(100), textBytes: textBytes}
}

// send publishes one commit. It writes over the same keys, which keeps the simulation small.
func (l *load) send() {
	ops := make([]simnet.Op, opsPerCommit)
	for i := range ops {
		ops[i] = simnet.Put(simnet.Posts, fmt.Sprintf("post%09d", i), simnet.Record{"text": fmt.Sprintf("%*d", l.textBytes, l.sent)})
		l.sent++
	}
	pick(l.world, l.accounts).Commit(ops...)
	if seq := l.network.Relay.Seq(); seq%100 == 0 {
		l.await(func() string {
			cursor := l.status().Upstreams[0].Cursor
			return unless(cursor > seq-200, "hookd has read %d of %d commits", cursor, seq)
		})
	}
}

// A counter is a receiver that keeps only counts.
type counter struct {
	name             string
	down             atomic.Bool
	arrived, dropped atomic.Int64 // distinct posts, and those that gaps stand for
}

func (l *load) addCounter(name string, down bool) *counter {
	c := &counter{name: name}
	c.down.Store(down)
	var mu sync.Mutex
	posts, gaps, revs := map[int]bool{}, map[string]bool{}, map[string]string{}
	l.subscribe(name, match.Filter{Collections: []string{simnet.Posts}}, nil, func(hook *simnet.Webhook) simnet.Answer {
		if c.down.Load() {
			return simnet.Answer{Status: http.StatusServiceUnavailable}
		}
		mu.Lock()
		defer mu.Unlock()
		for _, e := range hook.Events {
			if e.Kind == "gap" && !gaps[e.ID] {
				gaps[e.ID] = true
				c.dropped.Add(int64(e.Gap.Dropped))
			} else if n, err := strconv.Atoi(strings.TrimSpace(textOf(e))); err == nil && !posts[n] {
				if e.Commit.Rev < revs[e.DID] {
					l.Errorf("%s got post %d out of order", name, n)
				}
				posts[n], revs[e.DID] = true, e.Commit.Rev
				c.arrived.Add(1)
			}
		}
		return simnet.Answer{}
	}).Discard()
	return c
}

// awaitCounter waits until at most behind of the posts sent have neither arrived nor been counted in a gap.
func (l *load) awaitCounter(c *counter, behind int) {
	l.Helper()
	l.await(func() string {
		arrived, dropped := int(c.arrived.Load()), int(c.dropped.Load())
		left := l.sent - arrived - dropped
		return unless(left >= 0 && left <= behind, "of %d posts, %s has %d and gaps for %d", l.sent, c.name, arrived, dropped)
	})
}

// watchMemory samples hookd's anonymous memory, which leaves out the pages of the mapped database.
func (w *world) watchMemory() (peak *atomic.Uint64) {
	peak = new(atomic.Uint64)
	go func() {
		for ; w.Context().Err() == nil; time.Sleep(10 * time.Millisecond) {
			if process, err := procfs.NewProc(int(w.pid.Load())); err == nil {
				status, _ := process.NewStatus() // It is zero if hookd has just been killed.
				peak.Store(max(peak.Load(), status.RssAnon))
			}
		}
	}()
	return peak
}

func (w *world) diskUsed() (size int64) {
	files, err := os.ReadDir(w.data)
	w.must(err)
	for _, file := range files {
		info, err := file.Info()
		w.must(err)
		size += info.Size()
	}
	return size
}
