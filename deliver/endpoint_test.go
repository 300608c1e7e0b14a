package deliver_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/hookd/hookd/deliver"
)

// addWithEvent adds n subscriptions to one endpoint, each with an event.
func (h *harness) addWithEvent(n int) (subs []*sub) {
	for _, name := range series("a", n) {
		s := h.add(deliver.Target{})
		s.push(name)
		subs = append(subs, s)
	}
	return subs
}

func TestFiveFailuresOpenTheBreaker(t *testing.T) {
	withHarness(t, after(always(503), 503, 503, 503, 503, 200), func(h *harness) {
		subs := h.addWithEvent(9)
		equal(h, "breaker after four, a success and four more", subs[0].sending().Breaker, "closed")
		h.addWithEvent(1)
		equal(h, "breaker after five", subs[0].sending().Breaker, "open")
		equal(h, "open breakers", h.Totals().OpenBreakers, 1)
		h.take()
		late := h.addWithEvent(1)[0]
		h.expect("")
		if stats := late.sending(); stats.Breaker != "open" || !stats.NextAttempt.After(time.Now()) {
			t.Errorf("one that was blocked has %+v", stats)
		}
	})
}

func TestOpenBreakerProbesOneAtATime(t *testing.T) {
	const slow = 10 * time.Second
	withHarness(t, always(503), func(h *harness) {
		subs := h.addWithEvent(12)
		equal(h, "requests", len(h.take()), 5)
		h.answerWith(slowly(slow, always(503)))
		h.wait(2 * time.Second)
		equal(h, "breaker", subs[0].sending().Breaker, "half-open")
		h.wait(time.Hour)
		probes, probers := h.take(), map[string]bool{}
		for i, r := range probes[1:] {
			if probers[r.Subscription] = true; r.at-probes[i].at < slow {
				t.Errorf("probes left at %v and %v", probes[i].at, r.at)
			}
		}
		if len(probes) > 25 || len(probers) != len(subs) {
			t.Errorf("%d probes in an hour, by %d subscriptions", len(probes), len(probers))
		}

		h.answerWith(always(200))
		h.wait(10 * time.Minute)
		equal(h, "delivered", h.Totals().Delivered, 12)
		equal(h, "open breakers", h.Totals().OpenBreakers, 0)
	})
}

func TestBlockedSendersGoOnWhenTheProberLeaves(t *testing.T) {
	for name, leave := range map[string]func(*sub){
		"removed": func(s *sub) { s.h.Remove(s.target.ID) },
		"held":    func(s *sub) { s.hold(true) },
		"moved":   func(s *sub) { s.change(func(t *deliver.Target) { t.URL += "/new" }) },
	} {
		t.Run(name, func(t *testing.T) {
			withHarness(t, always(503), func(h *harness) {
				subs := h.addWithEvent(7)
				h.take()
				h.answerWith(slowly(time.Minute, always(200)))
				h.wait(2 * time.Second)
				prober := h.take()[0].Subscription
				h.answerWith(refusing(503, "a"+prober[len("sub_"):]))
				for _, s := range subs {
					if s.target.ID == prober {
						leave(s)
					}
				}
				h.wait(20 * time.Second)
				equal(h, "delivered", h.Totals().Delivered, 6)
			})
		})
	}
}

func TestDeadEndpointsDelayNobody(t *testing.T) {
	answer := func(r *request) int {
		if slices.Contains(r.names, "z1") {
			return 200
		}
		return hanging(r)
	}
	withHarness(t, answer, func(h *harness) {
		for i := range 50 {
			h.add(deliver.Target{Owner: "alice", URL: fmt.Sprint("http://receiver.test/", i)}).push("a1")
		}
		samePath := h.add(deliver.Target{Owner: "bob", URL: "http://receiver.test/0"})
		sameOwner := h.add(deliver.Target{Owner: "alice"})
		for round := range uint64(10) {
			samePath.push("z1")
			sameOwner.push("z1")
			equal(h, "delivered", h.Totals().Delivered, 2*(round+1))
			h.wait(20 * time.Second)
		}
		equal(h, "open breakers", h.Totals().OpenBreakers, 50)
	})
}

func TestOneStuckEventBarelyDelaysItsEndpoint(t *testing.T) {
	withHarness(t, refusing(500, "a1"), func(h *harness) {
		h.add(deliver.Target{}).push("a1")
		healthy := h.add(deliver.Target{})
		h.wait(time.Hour)
		healthy.push("b1")
		h.wait(1200 * time.Millisecond)
		equal(h, "delivered", healthy.Stats().Delivered, 1)
	})
}
