package deliver_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hookd/hookd/deliver"
)

func TestRequestHasItsShape(t *testing.T) {
	withHarness(t, always(204), func(h *harness) {
		s := h.add(deliver.Target{Headers: map[string]string{"x-api-key": "open sesame"}})
		h.wait(1678 * time.Millisecond)
		s.push("a1", "b1")
		r := h.expect("a1+b1:204")[0]
		equal(h, "body", string(r.body), `{"type":"events","timestamp":"2000-01-01T00:00:01.678Z","subscription":"sub_1",`+
			`"events":[{"id":"a1","text":""},{"id":"b1","text":""}]}`)
		equal(h, "Content-Type", r.Header.Get("Content-Type"), "application/json")
		equal(h, "User-Agent", r.UserAgent(), "hookd")
		equal(h, "X-Api-Key", r.Header.Get("X-Api-Key"), "open sesame")
		equal(h, "attempt", s.attempt(0), deliver.Attempt{
			WebhookID: r.id, Type: "events", Time: time.Now(), Events: 2, OK: true, Status: 204, EventIDs: "a1 b1", End: 3,
		})
		equal(h, "stats", s.sending(), deliver.Stats{LastSuccess: time.Now(), Breaker: "closed"})
		equal(h, "totals", h.Totals(), deliver.Totals{Successes: 1, Delivered: 2})
		equal(h, "delivered", s.Stats().Delivered, 2)

		h.restart()
		h.wait(time.Hour)
		h.expect("")
	})
}

func TestOneRequestAtATime(t *testing.T) {
	withHarness(t, slowly(time.Second, always(200)), func(h *harness) {
		s := h.add(deliver.Target{MaxEvents: 2})
		for _, name := range series("a", 4) {
			s.push(name)
		}
		h.wait(time.Minute)
		for i, r := range h.expect("a1:200 a2+a3:200 a4:200") {
			equal(h, "time", r.at, time.Duration(i)*time.Second)
		}
	})
}

func TestDefaultBatchLimits(t *testing.T) {
	withHarness(t, always(200), func(h *harness) {
		s := h.add(deliver.Target{})
		s.push(series("a", 101)...)
		equal(h, "events", len(h.take()[0].names), 100)
		s.pushPadded(10_000, series("b", 10)...)
		equal(h, "large events", len(h.take()[0].names), 9)
	})
}

func TestMaxBytesCountsTheWholeBody(t *testing.T) {
	withHarness(t, always(200), func(h *harness) {
		s := h.add(deliver.Target{})
		s.push("a1", "a2")
		size := len(h.take()[0].body)
		s.change(func(t *deliver.Target) { t.MaxBytes = size })
		s.push("b1", "b2", "b3")
		h.expect("b1+b2:200 b3:200")
		s.change(func(t *deliver.Target) { t.MaxBytes = size - 1 })
		s.push("c1", "c2")
		h.expect("c1:200 c2:200")
	})
}

func TestOversizeEventGoesAlone(t *testing.T) {
	withHarness(t, always(200), func(h *harness) {
		s := h.add(deliver.Target{MaxBytes: 1000, Held: true})
		s.push("a1", "a2")
		s.pushPadded(1<<20, "a3")
		s.push("a4", "a5")
		s.hold(false)
		h.expect("a1+a2:200 a3:200 a4+a5:200")
	})
}

func TestBatchWaitsFromItsFirstEvent(t *testing.T) {
	withHarness(t, always(200), func(h *harness) {
		s := h.add(deliver.Target{MaxEvents: 3, MaxBytes: 1000, MaxWait: 10 * time.Second})
		s.push("a1")
		h.wait(6 * time.Second)
		s.push("a2")
		h.restart()
		h.wait(4*time.Second - 1)
		h.expect("")
		h.wait(1)
		h.expect("a1+a2:200")

		s.push("b1", "b2")
		h.wait(time.Second)
		s.push("b3", "b4")
		h.expect("b1+b2+b3:200")
		s.pushPadded(2000, "c1")
		h.expect("b4:200 c1:200")
	})
}

func TestTooLargeHalvesAndKeepsTheSize(t *testing.T) {
	small := func(r *request) int {
		if len(r.body) > 3000 {
			return 413
		}
		return 200
	}
	withHarness(t, small, func(h *harness) {
		s := h.add(deliver.Target{})
		s.pushPadded(900, series("a", 10)...)
		var sizes []int
		for _, r := range h.take() {
			sizes = append(sizes, len(r.names))
		}
		if !slices.Equal(sizes[:2], []int{10, 5}) || s.Stats().Delivered != 10 || s.dead() != "" {
			t.Errorf("batches of %v delivered %d", sizes, s.Stats().Delivered)
		}
		h.restart()
		s.pushPadded(900, "b1", "b2", "b3")
		h.expect("b1+b2:200 b3:200")

		s.change(func(t *deliver.Target) { t.MaxBytes = 50_000 })
		s.pushPadded(900, "c1", "c2", "c3")
		h.expect("c1+c2+c3:200")
	})
}

func TestTooLargeKeepsAnEvenHalf(t *testing.T) {
	withHarness(t, after(always(200), 413), func(h *harness) {
		h.add(deliver.Target{}).pushPadded(900, "a1", "a2", "a3", "a4")
		h.expect("a1+a2+a3+a4:413 a1+a2:200 a3+a4:200")
	})
}

func TestLoneEventTooLargeIsDead(t *testing.T) {
	withHarness(t, refusing(413, "a1"), func(h *harness) {
		s := h.add(deliver.Target{})
		s.push("a1", "a2")
		h.expect("a1+a2:413 a1:413 a2:200")
		equal(h, "dead", s.dead(), "a1:413")
	})
}

func TestOwnerSharesOneRateLimit(t *testing.T) {
	withHarness(t, always(200), func(h *harness) {
		guest := deliver.Target{Owner: "guest", EventsPerSecond: 10, MaxEvents: 1000}
		first, second := h.add(guest), h.add(guest)
		first.push(series("a", 300)...)
		second.push(series("b", 300)...)
		h.add(deliver.Target{Owner: "other", EventsPerSecond: 10}).push("c1")
		if got := accepted(h.take()); len(got) != 101 || got[100] != "c1" {
			t.Errorf("at once came %s", strings.Join(got, " "))
		}
		h.wait(20 * time.Second)
		equal(h, "the first's events", first.Stats().Delivered, 200)
		equal(h, "the second's events", second.Stats().Delivered, 100)
		h.wait(30 * time.Second)
		equal(h, "later events", len(accepted(h.take())), 500)
	})
}

func TestChangingATargetGivesNoNewBurst(t *testing.T) {
	withHarness(t, always(200), func(h *harness) {
		s := h.add(deliver.Target{Owner: "guest", EventsPerSecond: 1})
		s.push(series("a", 30)...)
		s.change(func(t *deliver.Target) { t.MaxEvents = 50 })
		h.Retry(s.target.ID)
		h.wait(9 * time.Second)
		equal(h, "events", len(accepted(h.take())), 10)
		s.change(func(t *deliver.Target) { t.EventsPerSecond = 0 })
		h.wait(time.Second)
		equal(h, "events with no limit", len(accepted(h.take())), 20)
	})
}
