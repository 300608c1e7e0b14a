package deliver_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/hookd/hookd/deliver"
)

// crowd adds n subscriptions to one endpoint, each with an event.
func (w *world) crowd(n int) (subs []*sub) {
	for _, name := range series("a", n) {
		s := w.add(deliver.Target{})
		s.push(name)
		subs = append(subs, s)
	}
	return subs
}

func TestFiveFailuresOpenTheBreaker(t *testing.T) {
	inWorld(t, after(always(503), 503, 503, 503, 503, 200), func(w *world) {
		subs := w.crowd(9)
		equal(w, "breaker after four, a success and four more", subs[0].sending().Breaker, "closed")
		w.crowd(1)
		equal(w, "breaker after five", subs[0].sending().Breaker, "open")
		equal(w, "open breakers", w.Totals().OpenBreakers, 1)
		w.take()
		late := w.crowd(1)[0]
		w.expect("")
		if stats := late.sending(); stats.Breaker != "open" || !stats.NextAttempt.After(time.Now()) {
			t.Errorf("one that was turned away has %+v", stats)
		}
	})
}

func TestOpenBreakerProbesOneAtATime(t *testing.T) {
	const slow = 10 * time.Second
	inWorld(t, always(503), func(w *world) {
		subs := w.crowd(12)
		equal(w, "requests", len(w.take()), 5)
		w.answerWith(slowly(slow, always(503)))
		w.wait(2 * time.Second)
		equal(w, "breaker", subs[0].sending().Breaker, "half-open")
		w.wait(time.Hour)
		probes, probers := w.take(), map[string]bool{}
		for i, r := range probes[1:] {
			if probers[r.Subscription] = true; r.at-probes[i].at < slow {
				t.Errorf("probes left at %v and %v", probes[i].at, r.at)
			}
		}
		if len(probes) > 25 || len(probers) != len(subs) {
			t.Errorf("%d probes in an hour, by %d subscriptions", len(probes), len(probers))
		}

		w.answerWith(always(200))
		w.wait(10 * time.Minute)
		equal(w, "delivered", w.Totals().Delivered, 12)
		equal(w, "open breakers", w.Totals().OpenBreakers, 0)
	})
}

func TestLineMovesOnWithoutItsProber(t *testing.T) {
	for name, leave := range map[string]func(*sub){
		"removed": func(s *sub) { s.w.Remove(s.target.ID) },
		"held":    func(s *sub) { s.hold(true) },
		"moved":   func(s *sub) { s.change(func(t *deliver.Target) { t.URL += "/new" }) },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, always(503), func(w *world) {
				subs := w.crowd(7)
				w.take()
				w.answerWith(slowly(time.Minute, always(200)))
				w.wait(2 * time.Second)
				prober := w.take()[0].Subscription
				w.answerWith(refusing(503, "a"+prober[len("sub_"):]))
				for _, s := range subs {
					if s.target.ID == prober {
						leave(s)
					}
				}
				w.wait(20 * time.Second)
				equal(w, "delivered", w.Totals().Delivered, 6)
			})
		})
	}
}

func TestDeadEndpointsDelayNobody(t *testing.T) {
	answer := func(r *request) int {
		if r.names[0] == "z1" {
			return 200
		}
		return slowly(time.Hour, always(200))(r)
	}
	inWorld(t, answer, func(w *world) {
		for i := range 50 {
			w.add(deliver.Target{Owner: "alice", URL: fmt.Sprint("http://receiver.test/", i)}).push("a1")
		}
		samePath := w.add(deliver.Target{Owner: "bob", URL: "http://receiver.test/0"})
		sameOwner := w.add(deliver.Target{Owner: "alice"})
		for round := range uint64(10) {
			samePath.push("z1")
			sameOwner.push("z1")
			equal(w, "delivered", w.Totals().Delivered, 2*(round+1))
			w.wait(20 * time.Second)
		}
		equal(w, "open breakers", w.Totals().OpenBreakers, 50)
	})
}

func TestOneStuckEventBarelyDelaysItsEndpoint(t *testing.T) {
	inWorld(t, refusing(500, "a1"), func(w *world) {
		w.add(deliver.Target{}).push("a1")
		healthy := w.add(deliver.Target{})
		w.wait(time.Hour)
		healthy.push("b1")
		w.wait(1200 * time.Millisecond)
		equal(w, "delivered", healthy.Stats().Delivered, 1)
	})
}
