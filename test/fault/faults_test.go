package fault

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/match"
)

const (
	keyword   = "marmalade"
	badText   = "refused"
	badStatus = http.StatusInternalServerError
)

func TestFaultsLoseNothing(t *testing.T) {
	t.Parallel()
	s := newScript(newWorld(t, simnet.Options{Seed: *seed}))
	for run := range *kills {
		s.runUntilKill(run)
	}
	s.endFaults()
	defer func() { // This runs even if something is missing.
		for _, sub := range s.subscribers {
			if wrongDeliveries := summary(s.wrongDeliveries(sub)); wrongDeliveries != "" {
				t.Errorf("wrongly delivered, %s", wrongDeliveries)
			}
		}
	}()

	var excused int
	s.await(func() string {
		var missing []string
		lost := s.lostInResets(s.subscribers)
		excused = 0
		for _, sub := range s.subscribers {
			problems, count := s.missing(sub, lost)
			missing, excused = append(missing, problems...), excused+count
		}
		s.resume("gone")
		return summary(missing)
	})
	s.await(func() string {
		status := s.status()
		return unless(status.Queued == 0 && status.Waiting == 0, "%d events are queued, and %d wait for a key", status.Queued, status.Waiting)
	})

	for name, failures := range s.failures {
		s.faults["receiver "+name] = int(failures.Load())
		if failures.Load() == 0 {
			t.Errorf("the receiver %s never failed", name)
		}
	}
	var delivered int
	for _, sub := range s.subscribers {
		delivered += len(firstArrivals(sub.receiver.Events()))
		dead, err := s.api().Subscription(sub.name).DeadLetters(t.Context(), 0)
		s.must(err)
		if sub.refusedText == "" && len(dead) > 0 || sub.refusedText != "" && (len(dead) != 1 || !bytes.Contains(dead[0].Event, []byte(sub.refusedText))) {
			t.Errorf("%s has the wrong dead letters: %+v", sub.name, dead)
		}
	}
	t.Logf("seed %d: %d kills, %d facts, %d deliveries, %d excused by a gap; faults: %v", *seed, *kills, len(s.facts), delivered, excused, s.faults)
}

func TestRepairThatOvertakesLiveEventsEndsWithTheLastVersion(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simnet.Options{})
	alice := w.network.NewAccount("")
	c := &changingAccounts{world: w, followed: []*simnet.Account{alice}}
	receiver := w.subscribe("bot", match.Filter{DIDs: []string{alice.DID}}, nil, nil)
	holdsAll := func() string {
		got := simnet.Fold(firstArrivals(receiver.Events()))
		return unless(maps.Equal(got, c.posts()), "the receiver holds %v, want %v", got, c.posts())
	}
	alice.Write(simnet.Post("first"))
	alice.Withhold(simnet.Post("lost"))
	var late []simnet.Frame
	for _, op := range []simnet.Op{simnet.Post("shows the gap"), simnet.Put(simnet.Posts, "key", c.record()), simnet.Put(simnet.Posts, "key", c.record())} {
		late = append(late, alice.Withhold(op).Frame)
	}
	w.network.Relay.Publish(late[0])
	w.await(holdsAll)
	w.network.Relay.Publish(late[1:]...)
	alice.Write(simnet.Post("last"))
	w.await(holdsAll)
}

// A script makes traffic, and faults on every side of hookd.
type script struct {
	*world
	model
	subscribers []*subscriber
	named, all  []*simnet.Account
	control     *simnet.Account          // Its posts show how far hookd has read, and no fault is applied to it.
	records     map[string][]*fact       // by DID, those that may be changed
	repeatFrom  int64                    // the relay's seq when hookd last rejoined it
	faults      map[string]int           // how often each was injected
	faultsEnded atomic.Bool              // receivers have stopped failing
	failures    map[string]*atomic.Int64 // by subscriber
}

func newScript(w *world) *script {
	s := &script{
		world: w, model: model{index: map[string]int{}, versions: map[string]*fact{}, latest: map[string]*fact{}},
		all: w.network.NewAccounts(16), control: w.network.NewAccount(""),
		records: map[string][]*fact{}, faults: map[string]int{}, failures: map[string]*atomic.Int64{},
	}
	s.named = s.all[:8:8]
	named, posts := match.Filter{DIDs: dids(s.named)}, match.Filter{Collections: []string{simnet.Posts}}
	huge := strings.Repeat("x", 8<<20)
	s.addSubscriber("posts", posts, nil)
	s.addSubscriber("named", named, nil)
	s.addSubscriber("keyword", match.Filter{Keywords: []string{keyword}}, nil)
	s.addFailingSubscriber("broken", named, simnet.Answer{Status: 500}, simnet.Answer{Status: 502}, simnet.Answer{Status: 503})
	s.addFailingSubscriber("throttling", posts, simnet.Answer{Status: 429, Header: http.Header{"Retry-After": {"2"}}})
	s.addFailingSubscriber("gone", named, simnet.Answer{Status: 410})
	s.addFailingSubscriber("moved", posts, simnet.Answer{Status: 307, Header: http.Header{"Location": {"/elsewhere"}}})
	s.addFailingSubscriber("hanging-up", named, simnet.Answer{Hangup: true})
	s.addFailingSubscriber("silent", posts, simnet.Answer{Delay: time.Hour})
	s.addFailingSubscriber("verbose", named, simnet.Answer{Body: huge}, simnet.Answer{Status: 503, Body: huge})
	s.addSubscriber("narrow", posts, func(hook *simnet.Webhook) (simnet.Answer, bool) {
		return simnet.Answer{Status: http.StatusRequestEntityTooLarge}, len(hook.Events) > 8
	})
	s.addSubscriber("refusing", named, func(hook *simnet.Webhook) (simnet.Answer, bool) {
		return simnet.Answer{Status: badStatus}, slices.ContainsFunc(hook.Events, func(e simnet.Event) bool { return textOf(e) == badText })
	}).refusedText = badText

	for _, a := range s.named { // hookd can notice a missing commit only after it has seen one of the account's.
		s.write(a, false)
	}
	s.rejoin()
	return s
}

func (s *script) addSubscriber(name string, filter match.Filter, fail func(*simnet.Webhook) (simnet.Answer, bool)) *subscriber {
	var answer func(*simnet.Webhook) simnet.Answer
	if fail != nil {
		failures := new(atomic.Int64)
		s.failures[name] = failures
		answer = func(hook *simnet.Webhook) simnet.Answer {
			failure, fails := fail(hook)
			if !fails {
				return simnet.Answer{}
			}
			failures.Add(1)
			return failure
		}
	}
	sub := &subscriber{name: name, filter: filter, receiver: s.subscribe(name, filter, nil, answer)}
	s.subscribers = append(s.subscribers, sub)
	return sub
}

// addFailingSubscriber adds a subscriber that fails a quarter of its requests, and at least one in each way.
func (s *script) addFailingSubscriber(name string, filter match.Filter, ways ...simnet.Answer) {
	var mu sync.Mutex
	var failed int
	random, refusals := rand.New(rand.NewPCG(*seed, uint64(len(s.subscribers)))), map[string]int{}
	s.addSubscriber(name, filter, func(hook *simnet.Webhook) (simnet.Answer, bool) {
		mu.Lock()
		defer mu.Unlock()
		// A third refusal would start a search for a bad event, which may rightly disturb the order.
		if len(hook.Events) == 0 || refusals[hook.Events[0].ID] == 2 || failed >= len(ways) && (s.faultsEnded.Load() || random.IntN(4) > 0) {
			return simnet.Answer{}, false
		}
		refusals[hook.Events[0].ID]++
		failed++
		return ways[failed%len(ways)], true
	})
}

// runUntilKill injects faults during one run of hookd, kills it, and starts the next.
func (s *script) runUntilKill(run int) {
	relay := s.network.Relay
	relay.Stall(false)
	pick(s.world, []func(){func() {}, s.awaitReady, s.awaitCaughtUp, s.awaitCaughtUp})() // Some runs are killed while starting or catching up.
	if run == *kills/2 {
		s.commit(s.named[0], false, simnet.Post(badText))
		s.rejoin() // A reset must not lose that post.
	}
	var drops int
	for range 1 + s.random.IntN(25) {
		switch roll := s.random.IntN(100); {
		case roll < 4 && drops < 2: // After a third drop, hookd may rightly skip the position.
			drops++
			s.inject("drop", relay.Drop)
		case roll < 8:
			s.inject("stall", func() { relay.Stall(true) })
		case roll < 20:
			relay.Stall(false)
		case roll < 25:
			s.inject("repeat", func() { relay.Repeat(min(1+s.random.IntN(30), int(relay.Seq()-s.repeatFrom))) })
		case roll < 29:
			s.inject("directory outage", func() { s.network.PLC.Fail(simnet.All, pick(s.world, []int{500, 503, 429})) })
		case roll < 35:
			s.network.PLC.Fail(simnet.All, 0)
		case roll < 47:
			how := pick(s.world, []simnet.Forgery{simnet.WrongKey, simnet.HighS, simnet.AlteredRecord, simnet.InventedOp})
			s.inject("forgery", func() { pick(s.world, s.all).Forge(how, simnet.Post("forged "+keyword)) })
		case roll < 50:
			s.inject("withheld commit", func() { s.write(pick(s.world, s.named), true) })
		case roll < 56:
			s.announce(pick(s.world, s.all))
		case roll < 62: // hookd has no key for a new account.
			s.all = append(s.all, s.network.NewAccount(""))
			s.write(s.all[len(s.all)-1], false)
		case roll < 66:
			s.resume("gone")
		}
		s.burst()
		s.sleepRandom(30 * time.Millisecond)
	}
	resets := run%8 == 3
	if resets && s.oneIn(2) {
		resets = false
		s.resetRelay()
		s.rejoin()
		s.burst()
		s.sleepRandom(30 * time.Millisecond)
	}
	s.kill()
	s.burst()
	relay.InclusiveCursors(s.oneIn(2))
	if resets {
		s.resetRelay()
	}
	s.start()
	if resets {
		s.rejoin()
	}
}

func (s *script) inject(name string, fault func()) {
	s.faults[name]++
	fault()
}

func (s *script) burst() {
	for range s.random.IntN(8) {
		s.write(pick(s.world, pick(s.world, [][]*simnet.Account{s.named, s.all})), false)
	}
}

// write commits up to three creates, updates and deletes. A record has the keyword in all its versions or in none.
func (s *script) write(a *simnet.Account, withhold bool) {
	var ops []simnet.Op
	for i := range 1 + s.random.IntN(3) {
		text, records := fmt.Sprintf("%d.%d", len(s.facts), i), s.records[a.DID]
		if len(records) == 0 || s.oneIn(2) {
			text = pick(s.world, []string{keyword, "toast", "tea"}) + " " + text
			ops = append(ops, simnet.Create(pick(s.world, []string{simnet.Posts, simnet.Posts, simnet.Likes}), simnet.Record{"text": text}))
			continue
		}
		at := s.random.IntN(len(records))
		old := records[at]
		s.records[a.DID] = slices.Delete(records, at, at+1)
		if s.oneIn(2) {
			ops = append(ops, old.Delete())
		} else {
			ops = append(ops, old.Update(simnet.Record{"text": strings.Fields(old.text)[0] + " " + text}))
		}
	}
	for _, f := range s.commit(a, withhold, ops...) {
		if f.Action != "delete" {
			s.records[a.DID] = append(s.records[a.DID], f)
		}
	}
}

func (s *script) commit(a *simnet.Account, withhold bool, ops ...simnet.Op) []*fact {
	step, from := len(s.facts), time.Now()
	c := a.Withhold(ops...)
	if !withhold {
		s.network.Relay.Publish(c.Frame)
	}
	for i, written := range c.Writes {
		f := &fact{Written: written, step: step, from: from, to: time.Now(), withheld: withhold}
		f.text, _ = ops[i].Record["text"].(string)
		if f.Action == "delete" {
			f.text = s.latest[f.URI].text
		}
		s.add(f)
	}
	return s.facts[step:]
}

// announce sends an identity event, which makes hookd forget the account's key.
func (s *script) announce(a *simnet.Account) {
	now := time.Now()
	f := &fact{Written: simnet.Written{DID: a.DID}, stamp: now.UTC().Format("2006-01-02T15:04:05.000000Z"), step: len(s.facts), from: now, to: now}
	s.network.Relay.Publish(simnet.Frame{Type: "#identity", Body: map[string]any{"did": a.DID, "time": f.stamp}})
	s.add(f)
}

// resetRelay must be followed by rejoin.
func (s *script) resetRelay() {
	s.network.Relay.AnnounceCursors(len(s.resets)%2 == 1)
	s.inject("reset", s.network.Relay.Reset)
	s.resets = append(s.resets, reset{at: len(s.facts)})
	s.burst()
}

// rejoin waits until hookd is at the relay's live end, with a high cursor on disk. No reader can notice a reset
// once the new numbers have passed its cursor.
func (s *script) rejoin() {
	relay := s.network.Relay
	relay.Stall(false)
	s.awaitCaughtUp()
	if last := len(s.resets) - 1; last >= 0 && s.resets[last].rejoined == 0 {
		s.resets[last].rejoined = len(s.facts)
	}
	relay.Skip(900)
	s.repeatFrom = relay.Seq()
	s.awaitCaughtUp()
}

// awaitCaughtUp posts until the newest post has arrived.
func (s *script) awaitCaughtUp() {
	var sent []string
	s.await(func() string {
		events := s.subscribers[0].receiver.Events()
		if slices.ContainsFunc(events, func(e simnet.Event) bool { return slices.Contains(sent, e.Commit.URI) }) {
			return ""
		}
		sent = append(sent, s.commit(s.control, false, simnet.Post("control"))[0].URI)
		return "hookd delivers nothing new"
	})
}

// endFaults ends the faults. The silent receiver may still hold a request, which hookd must now give up on.
func (s *script) endFaults() {
	s.network.Relay.Stall(false)
	s.network.PLC.Fail(simnet.All, 0)
	for _, a := range s.named { // hookd notices a missing commit only at the next one.
		s.write(a, false)
	}
	s.awaitCaughtUp()
	s.faultsEnded.Store(true)
}
