package deliver_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hookd/hookd/deliver"
)

const answerTime = 300 * time.Millisecond

// expectAnyOrder is expect for requests that were in flight together.
func (h *harness) expectAnyOrder(want string) []*request {
	h.t.Helper()
	requests := h.take()
	slices.SortStableFunc(requests, func(a, b *request) int { return slices.Compare(a.names, b.names) })
	h.mu.Lock()
	h.requests = requests
	h.mu.Unlock()
	return h.expect(want)
}

func TestConcurrencyMultipliesTheRate(t *testing.T) {
	withHarness(t, slowly(answerTime, always(200)), func(h *harness) {
		s := h.add(deliver.Target{Concurrency: 32, MaxEvents: 1})
		var names []string
		for account := range byte(50) {
			names = append(names, series(string('A'+account), 8)...) // Each account's come in a burst.
		}
		s.push(names...)
		h.wait(2*time.Second + answerTime/2)
		equal(h, "requests begun", len(h.take()), 32*8)
		h.wait(time.Minute)
		equal(h, "delivered", s.Stats().Delivered, 400)
		equal(h, "in use", h.InUse(), [3]int{})
	})
}

func TestConcurrentBatchesLeaveAccountsForEachOther(t *testing.T) {
	withHarness(t, slowly(answerTime, always(200)), func(h *harness) {
		h.add(deliver.Target{Concurrency: 4, MaxEvents: 2}).push("a1", "b1", "c1", "a2", "b2", "a3")
		h.expectAnyOrder("a1+a2:0 b1+b2:0 c1:0")
		h.wait(time.Second)
		h.expect("a3:200")
	})
}

func TestConcurrentBatchesFillForMaxWait(t *testing.T) {
	withHarness(t, slowly(answerTime, always(200)), func(h *harness) {
		h.add(deliver.Target{Concurrency: 4, MaxEvents: 2, MaxWait: time.Second}).push("a1", "b1", "c1")
		h.wait(time.Second - time.Millisecond)
		h.expect("a1+b1:200")
		h.wait(time.Second)
		h.expect("c1:200")
	})
}

func TestGapIsInFlightAlone(t *testing.T) {
	withHarness(t, slowly(answerTime, always(200)), func(h *harness) {
		h.add(deliver.Target{Concurrency: 4, MaxEvents: 1}).push("a1", "b1", "a2", "gap", "c1", "d1")
		for _, want := range []string{"a1:0 b1:0", "a2:0", "gap:0", "c1:0 d1:0"} {
			h.expectAnyOrder(want)
			h.wait(answerTime)
		}
	})
}

// slowForA1 answers late for the event a1, and at once for the others.
func slowForA1(delay time.Duration) handler {
	return func(r *request) int {
		if slices.Contains(r.names, "a1") {
			return slowly(delay, always(200))(r)
		}
		return 200
	}
}

func TestGapThatReplacesAFinishedEventIsDelivered(t *testing.T) {
	withRetention(t, time.Minute, slowForA1(5*time.Minute), func(h *harness) {
		h.maintain()
		s := h.add(deliver.Target{Concurrency: 4, MaxEvents: 1, Timeout: time.Hour})
		s.push("a1", "a2", "b1")
		h.expectAnyOrder("a1:0 b1:200")
		h.wait(4 * time.Minute)
		s.push("c1")
		h.expect("")
		h.wait(time.Minute + time.Second)
		if got := h.take(); len(got) == 0 || !strings.HasPrefix(got[0].names[0], "gap") {
			t.Errorf("%v came, and no gap", accepted(got))
		}
		equal(h, "queued", s.Stats().Queued, 0)
	})
}

func TestFailedConcurrentBatchesAreRetriedAsTheyWere(t *testing.T) {
	withHarness(t, slowly(answerTime, always(503)), func(h *harness) {
		s := h.add(deliver.Target{Concurrency: 8, MaxEvents: 2})
		s.push("a1", "b1", "a2", "b2")
		h.wait(answerTime)
		first := h.expectAnyOrder("a1+a2:503 b1+b2:503")
		if wait := time.Until(s.sending().NextAttempt); wait > 1500*time.Millisecond {
			t.Errorf("the first wait is %v", wait)
		}
		s.push("c1", "d1", "e1")
		h.answerWith(slowly(answerTime, always(200)))
		h.restart()
		h.wait(2 * answerTime)
		again := h.expectAnyOrder("a1+a2:200 b1+b2:200 c1+d1:0 e1:0")
		equal(h, "ids", again[0].id+again[1].id, first[0].id+first[1].id)
	})
}

func TestEventsFinishedEarlyAreSavedSoonAndNotRepeated(t *testing.T) {
	withHarness(t, slowForA1(time.Hour), func(h *harness) {
		s := h.add(deliver.Target{Concurrency: 2, MaxEvents: 1})
		s.push("a1", "b1", "c1")
		h.wait(time.Second)
		h.expectAnyOrder("a1:0 b1:200 c1:200")
		equal(h, "events saved", strings.Count(string(s.Note()), `"at"`), 2)
		s.push("d1")
		h.expect("d1:200")
		h.answerWith(always(200))
		h.restart()
		h.expect("a1:200")
		equal(h, "delivered", s.Stats().Delivered, 4)
	})
}

func TestKillsLoseNothingAndKeepEachAccountInOrder(t *testing.T) {
	unreliable := func(r *request) int {
		status := 200
		if rand.New(rand.NewPCG(uint64(r.at), uint64(r.id[5]))).IntN(20) == 0 {
			status = 503
		}
		return slowly(time.Duration(r.id[4])*5*time.Millisecond, always(status))(r)
	}
	for seed := range uint64(10) {
		withHarness(t, unreliable, func(h *harness) {
			random := rand.New(rand.NewPCG(seed, 0))
			s := h.add(deliver.Target{Concurrency: 8, MaxEvents: 3, Format: &stamping{most: 3}})
			var names []string
			sent, got := map[byte][]string{}, map[byte][]string{}
			for i := range 300 {
				account := 'A' + byte(random.IntN(12))
				names = append(names, fmt.Sprintf("%c%d", account, i))
				sent[account] = append(sent[account], names[i])
			}
			s.push(names...)
			for range 8 {
				h.wait(time.Duration(random.IntN(2000)) * time.Millisecond)
				s.killed.Store(true)
				h.close(0)
				s.killed.Store(false)
				h.open()
			}
			h.wait(time.Hour)
			requests := h.take()
			h.mu.Lock()
			defer h.mu.Unlock()
			for _, name := range accepted(requests) {
				if !slices.Contains(got[name[0]], name) {
					got[name[0]] = append(got[name[0]], name)
				}
			}
			equal(h, "first arrivals", fmt.Sprint(got), fmt.Sprint(sent))
			equal(h, "queued", s.Stats().Queued, 0)
		})
	}
}

func TestReplayWaitsForAccountsInFlight(t *testing.T) {
	withHarness(t, slowForA1(time.Second), func(h *harness) {
		s := h.add(deliver.Target{Concurrency: 4, MaxEvents: 1})
		s.push("b1", "a1", "c1")
		h.expectAnyOrder("a1:0 b1:200 c1:200")
		s.replay(h.start)
		h.expectAnyOrder("b1:200 c1:200")
		h.wait(time.Minute)
		h.expect("a1:200")
		equal(h, "queued", s.Stats().Queued, 0)
	})
}

func TestOneSlowAccountBoundsWhatIsFinishedEarly(t *testing.T) {
	withHarness(t, slowForA1(time.Hour), func(h *harness) {
		s := h.add(deliver.Target{Concurrency: 2, MaxEvents: 100})
		s.push("a1")
		s.push(series("b", 3000)...)
		equal(h, "events accepted", len(accepted(h.take())), 1023)
		h.Remove(s.target.ID)
		h.wait(0)
		equal(h, "in use", h.InUse(), [3]int{})
	})
}

func TestTimeoutOfATarget(t *testing.T) {
	withHarness(t, slowly(time.Minute, always(200)), func(h *harness) {
		s := h.add(deliver.Target{Timeout: time.Second})
		s.push(series("a", 4)...)
		h.wait(2500 * time.Millisecond)
		h.expect("a1+a2+a3+a4:0 a1:0")
		equal(h, "error", s.attempt(0).Error, "no answer within 1s")
		s.change(func(t *deliver.Target) { t.Timeout = 2 * time.Minute })
		h.wait(10 * time.Minute)
		equal(h, "delivered", s.Stats().Delivered, 4)
	})
}

func TestRequestsPerSecondCountsRetries(t *testing.T) {
	for _, concurrency := range []int{1, 8} {
		withHarness(t, after(always(200), 200, 503, 503), func(h *harness) {
			h.add(deliver.Target{Concurrency: concurrency, MaxEvents: 1, RequestsPerSecond: 0.2}).push("a1", "b1", "c1")
			h.wait(time.Minute)
			for i, r := range h.expect("a1:200 b1:503 b1:503 b1:200 c1:200") {
				equal(h, fmt.Sprint("time of request ", i), r.at, time.Duration(i)*5*time.Second)
			}
		})
	}
}

func TestSuccessStatuses(t *testing.T) {
	withHarness(t, withHeader("Location", "/elsewhere", 302), func(h *harness) {
		s := h.add(deliver.Target{SuccessStatuses: []int{302}})
		s.push("a1")
		h.wait(time.Minute)
		h.expect("a1:302")
		equal(h, "delivered", s.Stats().Delivered, 1)
	})
}

func TestFailingSinceSurvivesARestart(t *testing.T) {
	withHarness(t, always(503), func(h *harness) {
		s := h.add(deliver.Target{})
		s.push("a1")
		h.wait(time.Hour)
		h.restart()
		equal(h, "failing since", s.sending().FailingSince.UnixNano(), h.start.UnixNano())
		h.answerWith(always(200))
		h.wait(time.Hour)
		h.restart()
		equal(h, "failing since", s.sending().FailingSince, time.Time{})
	})
}

func TestPost(t *testing.T) {
	withHarness(t, always(200), func(h *harness) {
		target, body := deliver.Target{URL: "http://receiver.test/alerts", Secret: secret}, []byte(`{"type":"alert","events":[]}`)
		equal(h, "ok", h.Post(context.Background(), target, "application/x-test", body).OK, true)
		equal(h, "content type", h.expect("alert:200")[0].Header.Get("Content-Type"), "application/x-test")
		h.Close(context.Background())
		equal(h, "ok after Close", h.Post(context.Background(), target, "application/x-test", body).OK, false)
	})
}
