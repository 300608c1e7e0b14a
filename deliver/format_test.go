package deliver_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hookd/hookd/deliver"
)

// stamping is a Format that never renders an event the same way twice. It skips the events of the
// account s, and fails on those of x.
type stamping struct {
	most    int // events in a request
	delay   time.Duration
	ownBody bool // The body is the same for all events.
	advice  deliver.Advice
	stamp   atomic.Int64
}

func (f *stamping) Key() string { return "stamping" }

func (f *stamping) Render(ctx context.Context, messages []deliver.Message, _ int) (r deliver.Rendered) {
	select {
	case <-time.After(f.delay):
	case <-ctx.Done():
	}
	for _, m := range messages[:min(f.most, len(messages))] {
		switch {
		case m.Account == 'x' && r.Events != nil:
			return r
		case m.Account == 'x':
			return deliver.Rendered{Taken: r.Taken + 1, Err: errors.New("no good")}
		case m.Account != 's':
			r.Events = append(r.Events, fmt.Appendf(nil, `%s,"stamp":%d}`, bytes.TrimSuffix(m.Body, []byte("}")), f.stamp.Add(1)))
		}
		r.Taken++
	}
	if f.ownBody && r.Events != nil {
		r.Events, r.Body, r.ContentType = nil, []byte(`{"type":"own","events":[]}`), "text/plain"
	}
	return r
}

func (f *stamping) Ping(context.Context) deliver.Rendered { return deliver.Rendered{} }

func (f *stamping) ReadAnswer(int, http.Header, []byte) deliver.Advice { return f.advice }

func atEachConcurrency(t *testing.T, answer func() handler, test func(h *harness, concurrency int)) {
	for _, concurrency := range []int{1, 4} {
		t.Run(fmt.Sprint("concurrency ", concurrency), func(t *testing.T) {
			withHarness(t, answer(), func(h *harness) { test(h, concurrency) })
		})
	}
}

func TestRetryRepeatsARenderedBody(t *testing.T) {
	atEachConcurrency(t, func() handler { return after(always(200), 503, 503) }, func(h *harness, concurrency int) {
		h.add(deliver.Target{Concurrency: concurrency, Format: &stamping{most: 2}}).push("a1", "a2", "a3")
		h.wait(time.Minute)
		got := h.expect("a1+a2:503 a1+a2:503 a1+a2:200 a3:200")
		equal(h, "the retry", got[2].id+string(got[2].body), got[0].id+string(got[0].body))
	})
}

func TestFormatSkipsEventsAndMakesDeadLetters(t *testing.T) {
	atEachConcurrency(t, func() handler { return always(200) }, func(h *harness, concurrency int) {
		s := h.add(deliver.Target{Concurrency: concurrency, Format: &stamping{most: 2}})
		s.push("s1", "x1", "s2", "s3", "s4", "a1", "x2")
		h.wait(time.Second)
		h.expect("a1:200")
		equal(h, "dead letters", s.dead(), "x1:0 x2:0")
		equal(h, "error", s.attempt(0).Error, "no good")
		equal(h, "queued and delivered", [2]uint64{s.Stats().Queued, s.Stats().Delivered}, [2]uint64{0, 5})
	})
}

func TestSkippedEventIsNoProofThatTheReceiverIsUp(t *testing.T) {
	atEachConcurrency(t, func() handler { return always(500) }, func(h *harness, concurrency int) {
		s := h.add(deliver.Target{Concurrency: concurrency, Format: &stamping{most: 1}})
		s.push("a1")
		s.push("s1", "x1", "s2", "b1")
		h.wait(time.Hour)
		equal(h, "dead letters in the outage", s.dead(), "x1:0")
		h.answerWith(refusing(500, "a1"))
		h.wait(time.Hour)
		equal(h, "dead letters", s.dead(), "x1:0 a1:500")
		equal(h, "queued and delivered", [2]uint64{s.Stats().Queued, s.Stats().Delivered}, [2]uint64{0, 3})
	})
}

func TestEqualBodiesOfDifferentEventsHaveDifferentIDs(t *testing.T) {
	withHarness(t, always(200), func(h *harness) {
		h.add(deliver.Target{Format: &stamping{most: 1, ownBody: true}}).push("a1", "a2")
		h.wait(0)
		got := h.expect("own:200 own:200")
		equal(h, "same id", got[0].id == got[1].id, false)
		equal(h, "content type", got[0].Header.Get("Content-Type"), "text/plain")
	})
}

func TestSearchSendsNoPingInAFormatsOwnBody(t *testing.T) {
	withHarness(t, always(403), func(h *harness) {
		h.add(deliver.Target{Format: &stamping{most: 2, ownBody: true}}).push("a1", "b1", "c1")
		h.wait(2 * time.Hour)
		requests := h.take()
		equal(h, "it kept trying", len(requests) > 20, true)
		for _, r := range requests {
			equal(h, "type", r.Type, "own")
		}
	})
}

func TestAdvice(t *testing.T) {
	withHarness(t, after(always(404), 200), func(h *harness) {
		s := h.add(deliver.Target{Format: &stamping{most: 1, advice: deliver.Advice{Wait: time.Minute, Gone: "it was deleted"}}})
		s.push("a1", "a2")
		h.wait(time.Hour)
		equal(h, "the second request's time", h.expect("a1:200 a2:404")[1].at, time.Minute)
		equal(h, "reason", s.reasons(), "it was deleted")
	})
}

func TestSlowFormatsDelayNobodyElse(t *testing.T) {
	withHarness(t, slowly(answerTime, always(200)), func(h *harness) {
		h.SetFileLimit(24)
		for range 12 { // These fill the slots, so that the next ones are given theirs before they render.
			h.add(deliver.Target{}).push("a1")
		}
		for range 20 {
			h.add(deliver.Target{Format: &stamping{most: 1, delay: time.Hour}}).pushPadded(100<<10, "b1")
		}
		h.wait(2 * time.Second)
		h.take()
		equal(h, "in use", h.InUse(), [3]int{})
		h.add(deliver.Target{}).pushPadded(100<<10, "c1")
		h.expect("c1:0")
		h.Close(context.Background())
		equal(h, "time after Close", time.Since(h.start) < 3*time.Second, true)
	})
}

func TestRenderedBodiesOfHangingEndpointsAreBounded(t *testing.T) {
	withHarness(t, slowForA1(time.Hour), func(h *harness) {
		for range 40 {
			h.add(deliver.Target{Format: &stamping{most: 1}}).pushPadded(1<<20, "a1")
		}
		h.wait(time.Second)
		equal(h, "requests of 1 MiB in flight", len(h.take()), 28)
		h.add(deliver.Target{Format: &stamping{most: 100}}).pushPadded(1000, series("b", 20)...)
		h.wait(0)
		equal(h, "a healthy endpoint's events", strings.Join(accepted(h.take()), " "), strings.Join(series("b", 20), " "))
	})
}
