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
			inWorld(t, always(200), func(w *world) { newStorm(w, seed).run() })
		})
	}
}

type storm struct {
	*world
	random *rand.Rand
	sent   map[*sub][]string
	bad    sync.Map
	serial int
}

func newStorm(w *world, seed uint64) *storm {
	st := &storm{world: w, random: rand.New(rand.NewPCG(seed, 0)), sent: map[*sub][]string{}}
	w.answerWith(st.working)
	for range 3 {
		w.add(deliver.Target{MaxEvents: 1 + st.random.IntN(12), MaxWait: time.Duration(st.random.IntN(2)) * time.Second})
	}
	return st
}

func (st *storm) isBad(name string) bool {
	_, bad := st.bad.Load(name)
	return bad
}

func (st *storm) working(r *request) int {
	switch {
	case len(r.names) > 8:
		return 413
	case slices.ContainsFunc(r.names, st.isBad):
		return 500
	}
	return 200
}

func (st *storm) push(s *sub, account byte, record int, bad bool) {
	st.serial++
	name := fmt.Sprintf("%c%d.%d", account, record, st.serial)
	if bad {
		st.bad.Store(name, true)
	}
	st.sent[s] = append(st.sent[s], name)
	s.push(name)
}

func (st *storm) run() {
	moods := []handler{st.working, st.working, st.working, always(500), always(503), raw(""), withHeader("Retry-After", "40", 429)}
	for range 40 {
		switch s := st.subs[st.random.IntN(len(st.subs))]; st.random.IntN(12) {
		case 0, 1:
			st.answerWith(moods[st.random.IntN(len(moods))])
		case 2:
			s.hold(!s.target.Held)
		case 3:
			st.restart()
		case 4:
			st.Retry(s.target.ID)
		case 5:
			s.change(func(t *deliver.Target) {
				t.MaxEvents, t.URL = 1+st.random.IntN(12), fmt.Sprint("http://receiver.test/", st.random.IntN(2))
			})
		default:
			for range 1 + st.random.IntN(5) {
				st.push(s, 'a'+byte(st.random.IntN(3)), st.random.IntN(4), st.random.IntN(12) == 0)
			}
		}
		st.wait(time.Duration(st.random.IntN(20_000)) * time.Millisecond)
	}

	st.answerWith(st.working)
	for _, s := range st.subs {
		s.hold(false)
		for record := range 20 { // each bad event needs a later one to vouch for the endpoint
			st.push(s, 'z', record, false)
			st.wait(time.Minute)
		}
	}
	st.wait(3 * time.Hour)
	requests := st.take()
	for _, s := range st.subs {
		st.check(s, slices.DeleteFunc(slices.Clone(requests), func(r *request) bool { return r.Subscription != s.target.ID }))
	}
	equal(st.world, "open breakers", st.Totals().OpenBreakers, 0)
}

func (st *storm) check(s *sub, requests []*request) {
	owed := slices.DeleteFunc(slices.Clone(st.sent[s]), st.isBad)
	good := len(owed)
	for i, r := range requests {
		for _, name := range accepted(requests[i : i+1]) {
			at := slices.Index(owed, name)
			if at < 0 {
				st.t.Fatalf("%s came twice", name)
			}
			trial := len(r.names) == 1 && i > 0 && requests[i-1].status == 500 && len(requests[i-1].names) == 1
			record, _, _ := strings.Cut(name, ".")
			for _, passed := range owed[:at] {
				if !trial || strings.HasPrefix(passed, record+".") {
					st.t.Fatalf("%s overtook %s", name, passed)
				}
			}
			owed = slices.Delete(owed, at, at+1)
		}
	}
	var dead []string
	for _, name := range st.sent[s] {
		if st.isBad(name) {
			dead = append(dead, name+":500")
		}
	}
	if stats := s.Stats(); len(owed) > 0 || s.dead() != strings.Join(dead, " ") || stats.Queued > 0 || stats.Delivered != uint64(good) {
		st.t.Errorf("%v never came; buried %q, want %v; %d are good, and the queue has %+v", owed, s.dead(), dead, good, stats)
	}
}
