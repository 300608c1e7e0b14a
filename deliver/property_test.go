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
)

// TestEveryEventEndsSomewhere runs subscriptions that share an endpoint through outages, bad events,
// pauses, changes and restarts. The endpoint changes its ways only between bursts of requests, so
// exactly the bad events must die.
func TestEveryEventEndsSomewhere(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			withHarness(t, always(200), func(h *harness) { newRandomRun(h, seed).play() })
		})
	}
}

// TestEveryEventEndsSomewhereWithConcurrency adds changes of concurrency, and answers that take
// random times. Half of its runs have a Format.
func TestEveryEventEndsSomewhereWithConcurrency(t *testing.T) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			withHarness(t, always(200), func(h *harness) {
				run := newRandomRun(h, seed)
				run.concurrent = true
				run.answerWith(run.working)
				for _, s := range run.subs {
					s.change(func(t *deliver.Target) {
						t.Concurrency = 2 + run.random.IntN(8)
						if seed%2 == 1 {
							t.Format = &stamping{most: 1 + run.random.IntN(12)}
						}
					})
				}
				run.play()
			})
		})
	}
}

// answerWith makes a concurrent run's answers slow, and checks that no account is in two requests.
func (run *randomRun) answerWith(answer handler) {
	if !run.concurrent {
		run.harness.answerWith(answer)
		return
	}
	run.harness.answerWith(func(r *request) int {
		for _, name := range r.names {
			account := r.Subscription + name[:1]
			if other, _ := run.inFlight.LoadOrStore(account, r); other != r {
				run.t.Errorf("%v and %v are in flight together", r.names, other.(*request).names)
			}
			defer run.inFlight.Delete(account)
		}
		time.Sleep(time.Duration(r.id[len("msg_")]) * time.Millisecond)
		return answer(r)
	})
}

type randomRun struct {
	*harness
	random *rand.Rand
	sent   map[*sub][]string
	bad    sync.Map
	serial int

	concurrent bool
	inFlight   sync.Map // the request that holds each subscription's account
}

func newRandomRun(h *harness, seed uint64) *randomRun {
	run := &randomRun{harness: h, random: rand.New(rand.NewPCG(seed, 0)), sent: map[*sub][]string{}}
	h.answerWith(run.working)
	for range 3 {
		h.add(deliver.Target{MaxEvents: 1 + run.random.IntN(12), MaxWait: time.Duration(run.random.IntN(2)) * time.Second})
	}
	return run
}

func (run *randomRun) isBad(name string) bool {
	_, bad := run.bad.Load(name)
	return bad
}

func (run *randomRun) working(r *request) int {
	switch {
	case len(r.names) > 8:
		return 413
	case slices.ContainsFunc(r.names, run.isBad):
		return 500
	}
	return 200
}

func (run *randomRun) push(s *sub, account byte, record int, bad bool) {
	run.serial++
	name := fmt.Sprintf("%c%d.%d", account, record, run.serial)
	if bad {
		run.bad.Store(name, true)
	}
	run.sent[s] = append(run.sent[s], name)
	s.push(name)
}

func (run *randomRun) play() {
	behaviours := []handler{run.working, run.working, run.working, run.working, always(500), always(503), always(403), always(504), raw(""), withHeader("Retry-After", "40", 429)}
	for range 40 {
		switch s := run.subs[run.random.IntN(len(run.subs))]; run.random.IntN(12) {
		case 0, 1:
			run.answerWith(behaviours[run.random.IntN(len(behaviours))])
		case 2:
			s.hold(!s.target.Held)
		case 3:
			run.close(time.Minute)
			run.open()
		case 4:
			run.Retry(s.target.ID)
		case 5:
			s.change(func(t *deliver.Target) {
				t.MaxEvents, t.URL = 1+run.random.IntN(12), fmt.Sprint("http://receiver.test/", run.random.IntN(2))
				if run.concurrent {
					t.Concurrency = 1 + run.random.IntN(8)
				}
			})
		default:
			accounts := 3
			if run.concurrent {
				accounts = 8
			}
			for range 1 + run.random.IntN(2*accounts-1) {
				run.push(s, 'a'+byte(run.random.IntN(accounts)), run.random.IntN(4), run.random.IntN(12) == 0)
			}
		}
		longest := 20_000
		if run.concurrent && run.random.IntN(2) == 0 {
			longest = 200 // The next step finds requests in flight.
		}
		run.wait(time.Duration(run.random.IntN(longest)) * time.Millisecond)
	}

	run.answerWith(run.working)
	for _, s := range run.subs {
		s.hold(false)
		for record := range 60 { // each bad event needs a later one that shows the endpoint to be up
			run.push(s, 'z', record, false)
			run.wait(time.Minute)
		}
	}
	run.wait(3 * time.Hour)
	requests := run.take()
	for _, s := range run.subs {
		run.check(s, slices.DeleteFunc(slices.Clone(requests), func(r *request) bool { return r.Subscription != s.target.ID }))
	}
	equal(run.harness, "open breakers", run.Totals().OpenBreakers, 0)
}

func (run *randomRun) check(s *sub, requests []*request) {
	undelivered := slices.DeleteFunc(slices.Clone(run.sent[s]), run.isBad)
	good := len(undelivered)
	for i, r := range requests {
		for _, name := range accepted(requests[i : i+1]) {
			at := slices.Index(undelivered, name)
			if at < 0 {
				run.t.Fatalf("%s came twice", name)
			}
			sample := len(r.names) == 1 && i > 0 && (requests[i-1].Type == "ping" || requests[i-1].status != 200 && len(requests[i-1].names) == 1)
			record, _, _ := strings.Cut(name, ".")
			for _, passed := range undelivered[:at] {
				if run.concurrent && passed[0] != name[0] {
					continue
				}
				if !sample || strings.HasPrefix(passed, record+".") {
					run.t.Fatalf("%s overtook %s", name, passed)
				}
			}
			undelivered = slices.Delete(undelivered, at, at+1)
		}
	}
	var dead []string
	for _, name := range run.sent[s] {
		if run.isBad(name) {
			dead = append(dead, name+":500")
		}
	}
	letters := strings.Fields(s.dead())
	if run.concurrent {
		slices.Sort(letters)
		slices.Sort(dead)
	}
	if stats := s.Stats(); len(undelivered) > 0 || !slices.Equal(letters, dead) || stats.Queued > 0 || stats.Delivered != uint64(good) {
		run.t.Errorf("%v never came; dead letters are %q, want %v; %d are good, and the queue has %+v", undelivered, s.dead(), dead, good, stats)
	}
}
