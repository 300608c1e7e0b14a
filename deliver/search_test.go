package deliver_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/store"
)

func TestRefusedBatchIsSplitDownToItsBadEvent(t *testing.T) {
	for _, status := range []int{400, 422, 500} {
		withHarness(t, refusing(status, "a3"), func(h *harness) {
			s := h.add(deliver.Target{})
			s.push("a1", "a2", "a3", "a4", "b1", "a5")
			h.wait(time.Hour)
			requests := h.expect(strings.ReplaceAll(
				strings.Repeat("a1+a2+a3+a4+b1+a5:X ", 3)+"a1+a2+a3:X a1:200 a2:200 a3:X b1:200 a3:X a4+a5:200", "X", fmt.Sprint(status)))
			equal(h, "time of the last request", requests[len(requests)-1].at, requests[2].at)
			equal(h, "dead", s.dead(), fmt.Sprint("a3:", status))
			equal(h, "delivered", s.Stats().Delivered, 5)
			equal(h, "queued", s.Stats().Queued, 0)
			equal(h, "totals", h.Totals(), deliver.Totals{Successes: 4, Failures: 6, Delivered: 5, Dead: 1})

			h.answerWith(always(200))
			h.must(h.store.Update(func(tx *store.Tx) { tx.Redrive(s.Queue, 1) }))
			h.expect("a3:200")
			equal(h, "dead after a redrive", s.dead(), "")
		})
	}
}

func TestChoiceOfSample(t *testing.T) {
	for name, c := range map[string]struct {
		queue []string
		want  string
	}{
		"another account's":          {[]string{"a1", "a2", "b1", "b2"}, "b1"},
		"another account's, far off": {append(series("a", 12_000), "b1"), "b1"},
		"else another record":        {[]string{"a1", "a1.2", "a1.3", "a2", "a2.2"}, "a2"},
	} {
		t.Run(name, func(t *testing.T) {
			withHarness(t, refusing(500, "a1"), func(h *harness) {
				s := h.add(deliver.Target{MaxEvents: 1000})
				s.push(c.queue...)
				h.wait(time.Minute)
				rest := slices.DeleteFunc(slices.Clone(c.queue[1:]), func(name string) bool { return name == c.want })
				if got := accepted(h.take()); got[0] != c.want || !slices.Equal(got[1:], rest) {
					t.Errorf("accepted %d events, starting %v", len(got), got[:3])
				}
			})
		})
	}
}

func TestBlockerIsRetriedUntilAnotherRecordIsQueued(t *testing.T) {
	withHarness(t, refusing(500, "a1"), func(h *harness) {
		s := h.add(deliver.Target{})
		s.push("a1")
		h.wait(time.Hour)
		s.push("a1.2")
		h.wait(time.Hour)
		equal(h, "accepted", len(accepted(h.take())), 0)
		equal(h, "dead", s.dead(), "")
		s.push("a2")
		h.expect("a1:500 a2:200 a1:500 a1.2:200")
		equal(h, "dead", s.dead(), "a1:500")
	})
}

func TestOutageMakesNoDeadLetter(t *testing.T) {
	for name, outage := range map[string]handler{
		"everything fails": always(500),
		"pings still work": func(r *request) int {
			if r.Type == "ping" {
				return 200
			}
			return 500
		},
	} {
		t.Run(name, func(t *testing.T) {
			withHarness(t, outage, func(h *harness) {
				s, events := h.add(deliver.Target{}), slices.Concat(series("a", 20), series("b", 20), series("c", 20))
				s.push(events...)
				h.wait(6 * time.Hour)
				if n := len(h.take()); n > 250 {
					t.Errorf("%d requests in six hours", n)
				}
				h.answerWith(always(200))
				h.wait(5 * time.Minute)
				if got := accepted(h.take()); !slices.Equal(got, events) || s.dead() != "" {
					t.Errorf("accepted %v, and dead letters are %q", got, s.dead())
				}
			})
		})
	}
}

func TestOutageThatEndsAtTheSampleMakesNoDeadLetter(t *testing.T) {
	withHarness(t, after(always(200), 500, 500, 500, 500), func(h *harness) {
		s := h.add(deliver.Target{})
		s.push("a1", "b1", "a2")
		h.wait(time.Minute)
		h.expect(strings.Repeat("a1+b1+a2:500 ", 3) + "a1:500 b1:200 a1:200 a2:200")
		equal(h, "dead", s.dead(), "")
		equal(h, "delivered", s.Stats().Delivered, 3)
	})
}

func TestAcceptedSampleDoesNotCountAfterAnInterruption(t *testing.T) {
	for name, interrupt := range map[string]func(*sub){
		"a pause":   func(s *sub) { s.hold(true); s.h.wait(time.Hour); s.hold(false) },
		"a restart": func(s *sub) { s.h.close(time.Minute); s.h.open() },
	} {
		t.Run(name, func(t *testing.T) {
			withHarness(t, after(slowly(10*time.Second, always(200)), 500, 500, 500, 500), func(h *harness) {
				s := h.add(deliver.Target{})
				s.push("a1", "b1")
				h.wait(5 * time.Second)
				h.answerWith(always(500))
				interrupt(s)
				h.wait(time.Hour)
				h.answerWith(always(200))
				h.wait(time.Hour)
				equal(h, "accepted", strings.Join(accepted(h.take()), " "), "b1 a1")
				equal(h, "dead", s.dead(), "")
			})
		})
	}
}

func TestManyBadEventsDoNotBlockTheQueue(t *testing.T) {
	for name, c := range map[string]struct {
		bad, good []string
		within    time.Duration
	}{
		"a long run":                {series("a", 50), series("b", 60), 5 * time.Second},
		"a long run of one's own":   {series("a", 50), series("a", 110)[50:], 15 * time.Minute},
		"the first of each account": {[]string{"a1", "b1", "c1"}, []string{"b2", "c2", "a2", "b3"}, 10 * time.Minute},
		"all but the blocker's own": {[]string{"a1", "b1"}, []string{"a2", "a3"}, 10 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			withHarness(t, refusing(422, c.bad...), func(h *harness) {
				s := h.add(deliver.Target{})
				s.push(slices.Concat(c.bad, c.good)...)
				h.wait(c.within)
				got := accepted(h.take())
				if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(c.good))) {
					t.Errorf("accepted %v", got)
				}
				equal(h, "dead", s.dead(), strings.Join(c.bad, ":422 ")+":422")
			})
		})
	}
}
