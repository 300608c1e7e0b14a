package deliver_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/hookd/hookd/deliver"
)

// perEvent works through a batch one event at a time.
func perEvent(each time.Duration) handler {
	return func(r *request) int { return slowly(each*time.Duration(len(r.names)), always(200))(r) }
}

// behindGateway takes 200 ms an event, and gives up with the other handler once a batch has taken limit.
func behindGateway(limit time.Duration, giveUp handler) handler {
	const each = 200 * time.Millisecond
	return func(r *request) int {
		if each*time.Duration(len(r.names)) > limit {
			return slowly(limit, giveUp)(r)
		}
		return perEvent(each)(r)
	}
}

// atMost accepts small batches at once, and leaves larger ones to the other handler.
func atMost(events int, larger handler) handler {
	return func(r *request) int {
		if len(r.names) > events {
			return larger(r)
		}
		return 200
	}
}

var hanging = slowly(time.Hour, always(200))

func countFailed(requests []*request) (n int) {
	for _, r := range requests {
		if r.status != 200 {
			n++
		}
	}
	return n
}

func TestSlowReceiverCatchesUp(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		answer           handler
		events, failures int
		within           time.Duration
	}{
		"200 ms an event":        {perEvent(200 * ms), 2000, 1, 7 * time.Minute},
		"2 s an event":           {perEvent(2100 * ms), 300, 3, 12 * time.Minute},
		"10 s an event":          {perEvent(10 * time.Second), 50, 3, 10 * time.Minute},
		"504 after 5 s":          {behindGateway(5*time.Second-1, always(504)), 1000, 2, 4 * time.Minute},
		"408 after 5 s":          {behindGateway(5*time.Second-1, always(408)), 1000, 2, 4 * time.Minute},
		"502 after 10 s":         {behindGateway(10*time.Second, always(502)), 1000, 1, 4 * time.Minute},
		"closed after 10 s":      {behindGateway(10*time.Second, raw("")), 1000, 1, 4 * time.Minute},
		"504 at once":            {atMost(30, always(504)), 2000, 4, time.Minute},
		"hangs on large batches": {atMost(30, hanging), 2000, 4, 2 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			withHarness(t, c.answer, func(h *harness) {
				s, events := h.add(deliver.Target{}), series("a", c.events)
				s.push(events...)
				h.wait(c.within)
				requests := h.take()
				if got := accepted(requests); !slices.Equal(got, events) || countFailed(requests) > c.failures {
					t.Errorf("%d of %d events came, after %d failures", len(got), len(events), countFailed(requests))
				}
			})
		})
	}
}

func TestLearntBatchSizeSurvivesARestart(t *testing.T) {
	withHarness(t, perEvent(200*time.Millisecond), func(h *harness) {
		s := h.add(deliver.Target{})
		s.push(series("a", 300)...)
		h.wait(time.Hour)
		h.take()
		h.restart()
		s.push(series("b", 120)...)
		h.wait(time.Minute)
		equal(h, "batches", batchSizes(h.take()), "[60 60]")

		s.change(func(t *deliver.Target) { t.URL += "/faster" })
		s.push(series("c", 100)...)
		equal(h, "batches to a new URL", batchSizes(h.take()), "[100]")
	})
}

func batchSizes(requests []*request) string {
	var sizes []int
	for _, r := range requests {
		sizes = append(sizes, len(r.names))
	}
	return fmt.Sprint(sizes)
}

func TestBatchesGrowBack(t *testing.T) {
	for name, c := range map[string]struct {
		during, after handler
		lasts         time.Duration
	}{
		"after one timeout":           {hanging, always(200), time.Second},
		"after two timeouts":          {hanging, always(200), 20 * time.Second},
		"after a long outage":         {hanging, always(200), 6 * time.Hour},
		"after a moment of 504s":      {always(504), always(200), 2 * time.Second},
		"after hours of 504s":         {always(504), always(200), 6 * time.Hour},
		"when every answer takes 13s": {hanging, slowly(13*time.Second, always(200)), time.Hour},
		"when the receiver is faster": {perEvent(2 * time.Second), always(200), 5 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			withHarness(t, c.during, func(h *harness) {
				s, events := h.add(deliver.Target{}), series("a", 1000)
				s.push(events...)
				h.wait(c.lasts)
				before := h.take()
				h.answerWith(c.after)
				h.wait(time.Hour)
				requests := h.take()
				if got := accepted(slices.Concat(before, requests)); !slices.Equal(got, events) || len(requests) > 20 {
					t.Errorf("%d events came, in batches of %s", len(got), batchSizes(requests))
				}
			})
		})
	}
}
