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
	inWorld(t, always(200), func(w *world) {
		s := w.add(deliver.Target{Held: true})
		s.push("a1")
		s.push("a2")
		w.Retry(s.target.ID)
		w.wait(time.Hour)
		w.expect("")
		s.hold(false)
		w.expect("a1+a2:200")
	})
}

func TestRemoveAbandonsTheRequest(t *testing.T) {
	inWorld(t, slowly(time.Second, always(200)), func(w *world) {
		s := w.add(deliver.Target{})
		s.push("a1")
		w.Remove(s.target.ID)
		s.push("a2")
		w.wait(time.Hour)
		w.expect("a1:0")
		equal(w, "totals", w.Totals(), deliver.Totals{})
	})
}

func TestCloseWaitsOnlyAsLongAsItMay(t *testing.T) {
	inWorld(t, slowly(5*time.Second, always(200)), func(w *world) {
		s := w.add(deliver.Target{MaxEvents: 1})
		s.push("a1", "a2")
		w.close(time.Minute)
		equal(w, "time taken", time.Since(w.start), 5*time.Second)
		w.expect("a1:200")

		w.open()
		w.wait(0)
		w.close(time.Second)
		equal(w, "time taken", time.Since(w.start), 6*time.Second)
		abandoned := w.expect("a2:0")[0]

		w.open()
		w.wait(time.Minute)
		equal(w, "id", w.expect("a2:200")[0].id, abandoned.id)
	})
}

func TestReplayHasNewWebhookIDs(t *testing.T) {
	inWorld(t, always(200), func(w *world) {
		s := w.add(deliver.Target{})
		s.push("a1")
		w.wait(time.Minute)
		since := time.Now()
		s.push("a2")
		ids := map[string]bool{w.expect("a1:200 a2:200")[1].id: true}
		for range 2 {
			s.replay(since)
			ids[w.expect("a2:200")[0].id] = true
			w.restart()
		}
		equal(w, "ids", len(ids), 3)
	})
}

func TestRequestInFlightDoesNotUndoAReplay(t *testing.T) {
	inWorld(t, slowly(time.Second, always(200)), func(w *world) {
		s := w.add(deliver.Target{})
		s.push("a1")
		w.wait(time.Minute)
		s.push("a2")
		s.replay(w.start)
		w.wait(time.Minute)
		w.expect("a1:200 a2:200 a1+a2:200")
	})
}

func TestPingLeavesDeliveryAlone(t *testing.T) {
	inWorld(t, after(always(200), 410), func(w *world) {
		s := w.add(deliver.Target{Held: true})
		s.push("a1")
		first, second := w.Ping(w.t.Context(), s.target.ID), w.Ping(w.t.Context(), s.target.ID)
		w.expect("ping:410 ping:200")
		if first.OK || !second.OK || first.WebhookID == second.WebhookID || s.attempt(1) != second || s.reasons() != "" {
			t.Errorf("pings gave %+v and %+v", first, second)
		}
		if a := w.Ping(w.t.Context(), "sub_unknown"); a.OK || a.Error == "" {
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
		inWorld(t, answer, func(w *world) {
			id := w.add(deliver.Target{Held: true}).target.ID
			w.Challenge(w.t.Context(), id)
			if a := w.Challenge(w.t.Context(), id); a.OK != c.ok || a.OK != (a.Error == "") {
				t.Errorf("%+v gave %+v", c, a)
			}
			if requests := w.expect("challenge:0 challenge:0"); requests[0].Challenge == requests[1].Challenge {
				t.Error("a value was used twice")
			}
		})
	}
}

func TestUnreadableStateIsPassedOver(t *testing.T) {
	inWorld(t, always(200), func(w *world) {
		s := w.add(deliver.Target{})
		s.SetNote([]byte(`{"end":`))
		w.restart()
		s.push("a1")
		w.expect("a1:200")
	})
}

func TestIdleAndWaitingTargetsHaveNoGoroutine(t *testing.T) {
	const targets = 500
	inWorld(t, always(503), func(w *world) {
		var subs []*sub
		var queues []uint64
		w.must(w.store.Update(func(tx *store.Tx) {
			for range targets {
				subs = append(subs, &sub{Queue: tx.NewQueue()})
			}
		}))
		before := runtime.NumGoroutine()
		for _, s := range subs {
			id := fmt.Sprint("sub_", s.ID())
			w.Set(deliver.Target{ID: id, URL: "http://receiver.test/" + id, Secret: secret}, s, nil)
			queues = append(queues, s.ID())
			if n := runtime.NumGoroutine(); n > before {
				t.Fatalf("adding an idle target started %d goroutines", n-before)
			}
		}
		w.must(w.store.Update(func(tx *store.Tx) { tx.Append(store.Message{Body: []byte("{}")}, queues...) }))
		equal(w, "requests", len(w.take()), targets)
		w.client.CloseIdleConnections()
		w.wait(0)
		if n := runtime.NumGoroutine(); n > before+targets/10 {
			t.Errorf("waiting targets keep %d goroutines", n-before)
		}
	})
}

func TestABurstStartsAFewSendersAtATimeAndWaitsForNone(t *testing.T) {
	inWorld(t, slowly(time.Hour, always(200)), func(w *world) {
		const targets = 200
		for i := range targets {
			w.add(deliver.Target{URL: fmt.Sprint("http://receiver.test/", i)}).push("a1")
		}
		started := func() int {
			w.mu.Lock()
			defer w.mu.Unlock()
			return len(w.requests)
		}
		equal(w, "requests at once", started(), 64)
		w.wait(50 * time.Millisecond)
		equal(w, "requests a moment later", started(), targets)
	})
}
