package deliver_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/store"
)

func TestHeldTargetQueues(t *testing.T) {
	withHarness(t, always(200), func(h *harness) {
		s := h.add(deliver.Target{Held: true})
		s.push("a1")
		s.push("a2")
		h.Retry(s.target.ID)
		h.wait(time.Hour)
		h.expect("")
		s.hold(false)
		h.expect("a1+a2:200")
	})
}

func TestRemoveAbandonsTheRequest(t *testing.T) {
	withHarness(t, slowly(time.Second, always(200)), func(h *harness) {
		s := h.add(deliver.Target{})
		s.push("a1")
		h.Remove(s.target.ID)
		s.push("a2")
		h.wait(time.Hour)
		h.expect("a1:0")
		equal(h, "totals", h.Totals(), deliver.Totals{})
	})
}

func TestReleaseWaitsForTheRequestAndStartsNoOther(t *testing.T) {
	withHarness(t, slowly(5*time.Second, always(200)), func(h *harness) {
		s := h.add(deliver.Target{MaxEvents: 1})
		s.push("a1", "a2")
		equal(h, "released in flight", h.Release(s.target.ID), false)
		h.wait(time.Minute)
		equal(h, "released afterwards", h.Release(s.target.ID), true)
		h.expect("a1:200")
		equal(h, "delivered", h.Totals().Delivered, 1)
	})
}

func TestCloseWaitsOnlyAsLongAsItMay(t *testing.T) {
	withHarness(t, slowly(5*time.Second, always(200)), func(h *harness) {
		s := h.add(deliver.Target{MaxEvents: 1})
		s.push("a1", "a2")
		h.close(time.Minute)
		equal(h, "time taken", time.Since(h.start), 5*time.Second)
		h.expect("a1:200")

		h.open()
		h.wait(0)
		h.close(time.Second)
		equal(h, "time taken", time.Since(h.start), 6*time.Second)
		abandoned := h.expect("a2:0")[0]

		h.open()
		h.wait(time.Minute)
		equal(h, "id", h.expect("a2:200")[0].id, abandoned.id)
	})
}

func TestReplayHasNewWebhookIDs(t *testing.T) {
	withHarness(t, always(200), func(h *harness) {
		s := h.add(deliver.Target{})
		s.push("a1")
		h.wait(time.Minute)
		since := time.Now()
		s.push("a2")
		ids := map[string]bool{h.expect("a1:200 a2:200")[1].id: true}
		for range 2 {
			s.replay(since)
			ids[h.expect("a2:200")[0].id] = true
			h.restart()
		}
		equal(h, "ids", len(ids), 3)
	})
}

func TestRequestInFlightDoesNotUndoAReplay(t *testing.T) {
	withHarness(t, slowly(time.Second, always(200)), func(h *harness) {
		s := h.add(deliver.Target{})
		s.push("a1")
		h.wait(time.Minute)
		s.push("a2")
		s.replay(h.start)
		h.wait(time.Minute)
		h.expect("a1:200 a2:200 a1+a2:200")
	})
}

func TestPingLeavesDeliveryAlone(t *testing.T) {
	withHarness(t, after(always(200), 410), func(h *harness) {
		s := h.add(deliver.Target{Held: true})
		s.push("a1")
		first, second := h.Ping(h.t.Context(), s.target.ID), h.Ping(h.t.Context(), s.target.ID)
		h.expect("ping:410 ping:200")
		if first.OK || !second.OK || first.WebhookID == second.WebhookID || s.attempt(1) != second || s.reasons() != "" {
			t.Errorf("pings gave %+v and %+v", first, second)
		}
		if a := h.Ping(h.t.Context(), "sub_unknown"); a.OK || a.Error == "" {
			t.Errorf("an unknown target gave %+v", a)
		}
	})
}

func TestChallengeNeedsItsValueBack(t *testing.T) {
	for _, c := range []struct {
		status int
		answer string
		ok     bool
	}{
		{200, `{"challenge": "VALUE"}`, true},
		{201, ` {"ok":true,"challenge":"VALUE"}` + "\n", true},
		{500, `{"challenge": "VALUE"}`, false},
		{200, `{"challenge": "VALUEs"}`, false},
		{200, `{"received": {"challenge": "VALUE"}}`, false},
		{200, `VALUE`, false},
		{200, ``, false},
	} {
		answer := func(r *request) int {
			r.w.WriteHeader(c.status)
			fmt.Fprint(r.w, strings.ReplaceAll(c.answer, "VALUE", r.Challenge))
			return 0
		}
		withHarness(t, answer, func(h *harness) {
			id := h.add(deliver.Target{Held: true}).target.ID
			h.Challenge(h.t.Context(), id)
			if a := h.Challenge(h.t.Context(), id); a.OK != c.ok || a.OK != (a.Error == "") {
				t.Errorf("%+v gave %+v", c, a)
			}
			if requests := h.expect("challenge:0 challenge:0"); requests[0].Challenge == requests[1].Challenge {
				t.Error("a value was used twice")
			}
		})
	}
}

func TestUnreadableStateIsPassedOver(t *testing.T) {
	withHarness(t, always(200), func(h *harness) {
		s := h.add(deliver.Target{})
		s.SetNote([]byte(`{"end":`))
		h.restart()
		s.push("a1")
		h.expect("a1:200")
	})
}

func TestIdleAndWaitingTargetsHaveNoGoroutine(t *testing.T) {
	const targets = 500
	withHarness(t, always(503), func(h *harness) {
		var subs []*sub
		var queues []uint64
		h.must(h.store.Update(func(tx *store.Tx) {
			for range targets {
				subs = append(subs, &sub{Queue: tx.NewQueue()})
			}
		}))
		before := runtime.NumGoroutine()
		for _, s := range subs {
			id := fmt.Sprint("sub_", s.ID())
			h.Set(deliver.Target{ID: id, URL: "http://receiver.test/" + id, Secret: secret}, s, nil)
			queues = append(queues, s.ID())
			if n := runtime.NumGoroutine(); n > before {
				t.Fatalf("adding an idle target started %d goroutines", n-before)
			}
		}
		h.must(h.store.Update(func(tx *store.Tx) { tx.Append(store.Message{Body: []byte("{}")}, queues...) }))
		equal(h, "requests", len(h.take()), targets)
		h.client.CloseIdleConnections()
		h.wait(0)
		if n := runtime.NumGoroutine(); n > before+targets/10 {
			t.Errorf("waiting targets keep %d goroutines", n-before)
		}
	})
}

func TestABurstStartsAFewSendersAtATimeAndWaitsForNone(t *testing.T) {
	withHarness(t, slowly(time.Hour, always(200)), func(h *harness) {
		const targets = 200
		for i := range targets {
			h.add(deliver.Target{URL: fmt.Sprint("http://receiver.test/", i)}).push("a1")
		}
		started := func() int {
			h.mu.Lock()
			defer h.mu.Unlock()
			return len(h.requests)
		}
		equal(h, "requests at once", started(), 64)
		h.wait(50 * time.Millisecond)
		equal(h, "requests a moment later", started(), targets)
	})
}
