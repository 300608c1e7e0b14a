package deliver_test

import (
	"fmt"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/hookd/hookd/deliver"
)

func TestRetryKeepsItsIDAndWaitsLonger(t *testing.T) {
	withHarness(t, always(503), func(h *harness) {
		s := h.add(deliver.Target{})
		s.push("a1")
		s.push("a2")
		h.wait(time.Hour)
		requests := h.take()
		exact := 0
		for i, r := range requests[1:] {
			equal(h, "id", r.id, requests[0].id)
			equal(h, "signing time", r.Header.Get("webhook-timestamp"), strconv.FormatInt(h.start.Add(r.at).Unix(), 10))
			wait, want := r.at-requests[i].at, min(time.Second<<i, 5*time.Minute)
			if wait < want*4/5 || wait > min(want*6/5, 5*time.Minute) {
				t.Errorf("wait %d is %v, want about %v", i+1, wait, want)
			}
			if wait == want {
				exact++
			}
		}
		if len(requests) < 19 || exact > 1 {
			t.Errorf("%d requests in an hour, %d of them without jitter", len(requests), exact)
		}

		stats := s.sending()
		equal(h, "last error", stats.LastError, "HTTP 503 Service Unavailable")
		h.wait(time.Until(stats.NextAttempt))
		equal(h, "next attempt", h.start.Add(h.expect("a1:503")[0].at), stats.NextAttempt)

		h.answerWith(after(always(200), 200, 503))
		h.restart()
		h.wait(1200 * time.Millisecond)
		equal(h, "id after a restart", h.expect("a1:200 a2:503 a2:200")[0].id, requests[0].id)
	})
}

func TestSomeAnswersOnlyMeanWait(t *testing.T) {
	for _, answer := range []handler{
		always(301), always(304), always(429), always(503), withHeader("Retry-After", "1", 403), withHeader("Retry-After", "1", 504),
	} {
		withHarness(t, answer, func(h *harness) {
			h.add(deliver.Target{}).push("a1", "b1")
			h.wait(20 * time.Second)
			equal(h, "batches", batchSizes(h.take()), "[2 2 2 2 2]")
		})
	}
}

func TestFailingToConnectOnlyMeansWait(t *testing.T) {
	withHarness(t, always(200), func(h *harness) {
		s := h.add(deliver.Target{URL: "http://" + unreachableHost})
		s.push("a1", "b1")
		h.wait(10 * time.Minute)
		for i := range 8 {
			equal(h, "attempt", s.attempt(i).WebhookID, s.attempt(0).WebhookID)
		}
	})
}

func withHeader(name, value string, status int) handler {
	return func(r *request) int {
		r.w.Header().Set(name, value)
		return status
	}
}

func TestRetryAfter(t *testing.T) {
	for _, c := range []struct {
		header, value string
		status        int
		least, most   time.Duration
	}{
		{"Retry-After", "90", 429, 90 * time.Second, 90 * time.Second},
		{"Retry-After", "Sat, 01 Jan 2000 00:20:00 GMT", 503, 20 * time.Minute, 20 * time.Minute},
		{"Retry-After", "86400", 503, time.Hour, time.Hour},
		{"Retry-After", "0", 429, 800 * time.Millisecond, 1200 * time.Millisecond},
		{"Retry-After", "soon", 429, 800 * time.Millisecond, 1200 * time.Millisecond},
		{"RateLimit-Reset", "30", 429, 30 * time.Second, 30 * time.Second},
		{"RateLimit-Reset", "30", 503, 800 * time.Millisecond, 1200 * time.Millisecond},
	} {
		withHarness(t, withHeader(c.header, c.value, c.status), func(h *harness) {
			s := h.add(deliver.Target{})
			s.push("a1")
			h.answerWith(always(200))
			s.push("a2")
			h.wait(2 * time.Hour)
			if at := h.expect(fmt.Sprintf("a1:%d a1:200 a2:200", c.status))[1].at; at < c.least || at > c.most {
				t.Errorf("%+v: the retry came after %v", c, at)
			}
		})
	}
}

func TestRetryAfterHoldsTheEndpointAndASplit(t *testing.T) {
	withHarness(t, withHeader("Retry-After", "60", 500), func(h *harness) {
		first, second := h.add(deliver.Target{}), h.add(deliver.Target{})
		first.push("a1", "b1")
		h.wait(150 * time.Second)
		h.answerWith(always(200))
		second.push("c1")
		h.expect("a1+b1:500 a1+b1:500 a1+b1:500")
		h.wait(30 * time.Second)
		equal(h, "events", len(accepted(h.take())), 3)
	})
}

func TestRetryGoesPastEveryWait(t *testing.T) {
	withHarness(t, withHeader("Retry-After", "3600", 503), func(h *harness) {
		s := h.add(deliver.Target{})
		s.push("a1")
		h.wait(5*time.Hour + time.Minute)
		equal(h, "breaker", s.sending().Breaker, "open")
		h.take()
		h.answerWith(always(200))
		h.Retry(s.target.ID)
		h.expect("a1:200")
		equal(h, "breaker", s.sending().Breaker, "closed")
	})
}

func TestNewURLIsTriedAtOnce(t *testing.T) {
	withHarness(t, always(404), func(h *harness) {
		s := h.add(deliver.Target{})
		s.push("a1")
		h.wait(time.Hour)
		h.take()
		h.answerWith(always(200))
		s.change(func(t *deliver.Target) { t.URL = "http://receiver.test/right" })
		equal(h, "path", h.expect("a1:200")[0].URL.Path, "/right")
		equal(h, "open breakers", h.Totals().OpenBreakers, 0)
	})
}

func TestGoneDisablesAndKeepsTheQueue(t *testing.T) {
	withHarness(t, after(always(200), http.StatusGone), func(h *harness) {
		s := h.add(deliver.Target{})
		s.push("a1")
		s.push("a2")
		h.wait(time.Hour)
		h.expect("a1:410")
		equal(h, "reason", s.reasons(), "the endpoint answered 410 Gone")
		equal(h, "next attempt", s.sending().NextAttempt, time.Time{})
		h.Retry(s.target.ID)
		h.expect("a1:200 a2:200")
	})
}

func TestAWholeRetentionOfFailureDisables(t *testing.T) {
	withRetention(t, 2*time.Hour, always(503), func(h *harness) {
		s := h.add(deliver.Target{})
		h.wait(10 * time.Hour) // neither idle time counts
		s.push("a1")
		h.wait(time.Hour)
		s.hold(true) // nor a pause
		h.wait(10 * time.Hour)
		s.hold(false)
		h.wait(30 * time.Minute)
		h.restart() // but what came before a restart does
		h.wait(29 * time.Minute)
		equal(h, "reason", s.reasons(), "")
		h.wait(12 * time.Minute)
		equal(h, "reason", s.reasons(), "no request succeeded in 2h0m0s; the last error: HTTP 503 Service Unavailable")
		h.take()
		h.wait(time.Hour)
		h.expect("")
	})
}

func TestOneSuccessRestartsTheClock(t *testing.T) {
	withRetention(t, time.Hour, always(503), func(h *harness) {
		s := h.add(deliver.Target{MaxEvents: 1})
		s.push("a1", "a2")
		h.wait(45 * time.Minute)
		h.answerWith(after(always(503), 200))
		h.wait(55 * time.Minute)
		equal(h, "delivered", s.Stats().Delivered, 1)
		equal(h, "reason", s.reasons(), "")
	})
}

func TestExpiredBatchBecomesAGap(t *testing.T) {
	withRetention(t, 10*time.Minute, always(503), func(h *harness) {
		h.maintain()
		s := h.add(deliver.Target{})
		s.push("a1", "a2")
		h.wait(8 * time.Minute)
		s.push("a3")
		h.wait(4 * time.Minute)
		h.take()
		h.answerWith(always(200))
		h.Retry(s.target.ID)
		h.expect("gap2:200 a3:200")
	})
}
