package deliver_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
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
		"another account's":           {[]string{"a1", "a2", "b1", "b2"}, "b1"},
		"another account's, far off":  {append(series("a", 900), "b1"), "b1"},
		"not one that is too far off": {append(series("a", 1100), "b1"), "a2"},
		"else another record":         {[]string{"a1", "a1.2", "a1.3", "a2", "a2.2"}, "a2"},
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

// failingOn leaves any request that holds one of the events to the other handler.
func failingOn(fail handler, names ...string) handler {
	return func(r *request) int {
		if refusing(500, names...)(r) != 200 {
			return fail(r)
		}
		return 200
	}
}

// exceptPings answers pings with a status, and leaves events to the other handler.
func exceptPings(status int, events handler) handler {
	return func(r *request) int {
		if r.Type == "ping" {
			return status
		}
		return events(r)
	}
}

// ambiguousRefusals are the failures that a bad event can cause, but that usually have another cause.
func ambiguousRefusals() map[string]handler {
	refusals := map[string]handler{"closed": raw(""), "no answer": hanging}
	for _, status := range []int{401, 403, 404, 406, 409, 415, 418, 451, 501, 502, 504} {
		refusals[fmt.Sprint(status)] = always(status)
	}
	return refusals
}

func TestAnyRefusalOfOneEventIsSearchedFor(t *testing.T) {
	for name, fail := range ambiguousRefusals() {
		for _, queue := range [][]string{{"a3", "b1"}, series("a", 9), slices.Concat(series("a", 5), series("b", 150))} {
			t.Run(fmt.Sprint(name, " among ", len(queue)), func(t *testing.T) {
				withHarness(t, failingOn(fail, "a3"), func(h *harness) {
					s := h.add(deliver.Target{})
					s.push(queue...)
					h.wait(4 * time.Minute)
					got, want := accepted(h.take()), slices.DeleteFunc(slices.Clone(queue), func(name string) bool { return name == "a3" })
					slices.Sort(got)
					if !slices.Equal(got, slices.Sorted(slices.Values(want))) || !strings.HasPrefix(s.dead(), "a3:") {
						t.Errorf("accepted %v, and the dead letters are %q", got, s.dead())
					}
					equal(h, "queued", s.Stats().Queued, 0)
				})
			})
		}
	}
}

func TestFirewalledEventIsFoundThoughPingsFail(t *testing.T) {
	for status, within := range map[int]time.Duration{400: 10 * time.Second, 403: time.Hour} {
		withHarness(t, exceptPings(status, refusing(403, "a1")), func(h *harness) {
			s := h.add(deliver.Target{})
			s.push(slices.Concat(series("a", 2), series("b", 20))...)
			h.wait(within)
			equal(h, "dead", s.dead(), "a1:403")
			equal(h, "delivered", s.Stats().Delivered, 21)
		})
	}
}

func TestRunOfFirewalledEventsDoesNotBlockTheQueue(t *testing.T) {
	withHarness(t, refusing(403, series("a", 50)...), func(h *harness) {
		s := h.add(deliver.Target{})
		s.push(slices.Concat(series("a", 50), series("b", 60))...)
		h.wait(time.Minute)
		equal(h, "accepted", strings.Join(accepted(h.take()), " "), strings.Join(series("b", 60), " "))
		equal(h, "dead", s.Stats().Dead, 50)
	})
}

func TestRefusingEverythingKeepsEveryEventAndTheOrder(t *testing.T) {
	for name, fail := range ambiguousRefusals() {
		for _, lasts := range []time.Duration{5 * time.Second, 100 * time.Second, 3 * time.Hour} {
			t.Run(fmt.Sprint(name, " for ", lasts), func(t *testing.T) {
				withHarness(t, fail, func(h *harness) {
					s, events := h.add(deliver.Target{}), slices.Concat(series("a", 20), series("b", 20))
					s.push(events...)
					h.wait(lasts)
					h.answerWith(always(200))
					h.wait(6 * time.Minute)
					requests := h.take()
					if got := accepted(requests); !slices.Equal(got, events) || s.dead() != "" || len(requests) > 130 {
						t.Errorf("%d requests delivered %v, and the dead letters are %q", len(requests), got, s.dead())
					}
				})
			})
		}
	}
}

func TestRandomFailuresMakeNoDeadLetter(t *testing.T) {
	for name, c := range map[string]struct {
		fail      handler
		pingsWork bool
	}{
		"403":             {fail: always(403)},
		"502, events":     {fail: always(502), pingsWork: true},
		"closed":          {fail: raw("")},
		"504":             {fail: always(504)},
		"never an answer": {fail: hanging},
	} {
		t.Run(name, func(t *testing.T) {
			var mu sync.Mutex
			random := rand.New(rand.NewPCG(1, 2))
			answer := func(r *request) int {
				mu.Lock()
				fails := random.IntN(2) == 0
				mu.Unlock()
				if fails && (r.Type != "ping" || !c.pingsWork) {
					return c.fail(r)
				}
				return 200
			}
			withHarness(t, answer, func(h *harness) {
				s := h.add(deliver.Target{MaxEvents: 2})
				s.push(slices.Concat(series("a", 150), series("b", 150))...)
				h.wait(24 * time.Hour)
				equal(h, "dead", s.dead(), "")
				equal(h, "delivered", s.Stats().Delivered, 300)
			})
		})
	}
}

func TestOne500AmongOtherFailuresMakesNoDeadLetter(t *testing.T) {
	withHarness(t, after(always(200), 502, 502, 500, 200, 500, 200, 500), func(h *harness) {
		s := h.add(deliver.Target{})
		s.push("a1", "b1")
		h.wait(time.Minute)
		equal(h, "dead", s.dead(), "")
		equal(h, "delivered", s.Stats().Delivered, 2)
	})
}

func TestSearchReadsLittleOfTheBacklog(t *testing.T) {
	withHarness(t, always(500), func(h *harness) {
		s := h.add(deliver.Target{MaxEvents: 1})
		s.push(series("a", 30_000)...)
		h.wait(time.Minute)
		if read := s.read.Swap(0); read > 10_000 { // The number of rounds varies with the waits.
			t.Errorf("the first minute read %d messages", read)
		}
		h.take()
		h.wait(6 * time.Hour)
		if read, rounds := s.read.Load(), int64(len(h.take())/2); read > 2500*rounds {
			t.Errorf("%d rounds read %d messages", rounds, read)
		}
	})
}

func TestSearchReachesPastThousandsOfBadEvents(t *testing.T) {
	answer := func(r *request) int {
		if slices.ContainsFunc(r.names, func(name string) bool { return name[0] == 'a' }) {
			return 422
		}
		return 200
	}
	withHarness(t, answer, func(h *harness) {
		s := h.add(deliver.Target{})
		s.push(append(series("a", 9000), "b1")...)
		h.wait(time.Hour)
		equal(h, "accepted", strings.Join(accepted(h.take()), " "), "b1")
	})
}
