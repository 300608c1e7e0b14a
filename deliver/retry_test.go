package deliver_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hookd/hookd/deliver"
)

func TestRetryKeepsItsIDAndWaitsLonger(t *testing.T) {
	inWorld(t, always(503), func(w *world) {
		s := w.add(deliver.Target{})
		s.push("a1")
		s.push("a2")
		w.wait(time.Hour)
		requests := w.take()
		exact := 0
		for i, r := range requests[1:] {
			equal(w, "id", r.id, requests[0].id)
			equal(w, "signing time", r.Header.Get("webhook-timestamp"), strconv.FormatInt(w.start.Add(r.at).Unix(), 10))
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
		equal(w, "last error", stats.LastError, "HTTP 503 Service Unavailable")
		w.wait(time.Until(stats.NextAttempt))
		equal(w, "next attempt", w.start.Add(w.expect("a1:503")[0].at), stats.NextAttempt)

		w.answerWith(after(always(200), 200, 503))
		w.restart()
		w.wait(1200 * time.Millisecond)
		equal(w, "id after a restart", w.expect("a1:200 a2:503 a2:200")[0].id, requests[0].id)
	})
}

func TestOnlySomeStatusesSplitABatch(t *testing.T) {
	for _, status := range []int{301, 304, 401, 403, 404, 408, 429, 502, 503, 504} {
		inWorld(t, always(status), func(w *world) {
			w.add(deliver.Target{}).push("a1", "b1")
			w.wait(20 * time.Second)
			w.expect(strings.TrimSpace(strings.Repeat(fmt.Sprintf("a1+b1:%d ", status), 5)))
		})
	}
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
		inWorld(t, withHeader(c.header, c.value, c.status), func(w *world) {
			s := w.add(deliver.Target{})
			s.push("a1")
			w.answerWith(always(200))
			s.push("a2")
			w.wait(2 * time.Hour)
			if at := w.expect(fmt.Sprintf("a1:%d a1:200 a2:200", c.status))[1].at; at < c.least || at > c.most {
				t.Errorf("%+v: the retry came after %v", c, at)
			}
		})
	}
}

func TestRetryAfterHoldsTheEndpointAndASplit(t *testing.T) {
	inWorld(t, withHeader("Retry-After", "60", 500), func(w *world) {
		first, second := w.add(deliver.Target{}), w.add(deliver.Target{})
		first.push("a1", "b1")
		w.wait(150 * time.Second)
		w.answerWith(always(200))
		second.push("c1")
		w.expect("a1+b1:500 a1+b1:500 a1+b1:500")
		w.wait(30 * time.Second)
		equal(w, "events", len(accepted(w.take())), 3)
	})
}

func TestRetryGoesPastEveryWait(t *testing.T) {
	inWorld(t, withHeader("Retry-After", "3600", 503), func(w *world) {
		s := w.add(deliver.Target{})
		s.push("a1")
		w.wait(5*time.Hour + time.Minute)
		equal(w, "breaker", s.sending().Breaker, "open")
		w.take()
		w.answerWith(always(200))
		w.Retry(s.target.ID)
		w.expect("a1:200")
		equal(w, "breaker", s.sending().Breaker, "closed")
	})
}

func TestNewURLIsTriedAtOnce(t *testing.T) {
	inWorld(t, always(404), func(w *world) {
		s := w.add(deliver.Target{})
		s.push("a1")
		w.wait(time.Hour)
		w.take()
		w.answerWith(always(200))
		s.change(func(t *deliver.Target) { t.URL = "http://receiver.test/right" })
		equal(w, "path", w.expect("a1:200")[0].URL.Path, "/right")
		equal(w, "open breakers", w.Totals().OpenBreakers, 0)
	})
}

func TestGoneDisablesAndKeepsTheQueue(t *testing.T) {
	inWorld(t, after(always(200), http.StatusGone), func(w *world) {
		s := w.add(deliver.Target{})
		s.push("a1")
		s.push("a2")
		w.wait(time.Hour)
		w.expect("a1:410")
		equal(w, "reason", s.reasons(), "the endpoint answered 410 Gone")
		equal(w, "next attempt", s.sending().NextAttempt, time.Time{})
		w.Retry(s.target.ID)
		w.expect("a1:200 a2:200")
	})
}

func TestAWholeRetentionOfFailureDisables(t *testing.T) {
	inWorldWith(t, 2*time.Hour, always(503), func(w *world) {
		s := w.add(deliver.Target{})
		w.wait(10 * time.Hour) // neither idle time counts
		s.push("a1")
		w.wait(time.Hour)
		s.hold(true) // nor a pause
		w.wait(10 * time.Hour)
		s.hold(false)
		w.wait(30 * time.Minute)
		w.restart() // but what came before a restart does
		w.wait(29 * time.Minute)
		equal(w, "reason", s.reasons(), "")
		w.wait(12 * time.Minute)
		equal(w, "reason", s.reasons(), "no request succeeded in 2h0m0s; the last error: HTTP 503 Service Unavailable")
		w.take()
		w.wait(time.Hour)
		w.expect("")
	})
}

func TestOneSuccessRestartsTheClock(t *testing.T) {
	inWorldWith(t, time.Hour, always(503), func(w *world) {
		s := w.add(deliver.Target{MaxEvents: 1})
		s.push("a1", "a2")
		w.wait(45 * time.Minute)
		w.answerWith(after(always(503), 200))
		w.wait(55 * time.Minute)
		equal(w, "delivered", s.Stats().Delivered, 1)
		equal(w, "reason", s.reasons(), "")
	})
}

func TestExpiredBatchBecomesAGap(t *testing.T) {
	inWorldWith(t, 10*time.Minute, always(503), func(w *world) {
		w.maintain()
		s := w.add(deliver.Target{})
		s.push("a1", "a2")
		w.wait(8 * time.Minute)
		s.push("a3")
		w.wait(4 * time.Minute)
		w.take()
		w.answerWith(always(200))
		w.Retry(s.target.ID)
		w.expect("gap2:200 a3:200")
	})
}
