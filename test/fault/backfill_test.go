package fault

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
)

type backfillCase struct {
	name, history, live string // history and live are the sources of each
	named               bool   // the filter has dids
}

func TestBackfillFoldsToTheNetworksRecords(t *testing.T) {
	t.Parallel()
	for n := range *seeds {
		for _, c := range []backfillCase{
			{"repos", wire.FromRepos, "firehose", true},
			{"jetstream-accounts", wire.FromJetstream, "firehose", true},
			{"jetstream-collection", wire.FromJetstream, "firehose", false},
			{"repos-then-tail", wire.FromRepos, "jetstream", true},
			{"jetstream-then-tail", wire.FromJetstream, "jetstream", false},
		} {
			t.Run(fmt.Sprintf("%s/seed=%d", c.name, *seed+n), func(t *testing.T) {
				t.Parallel()
				c.run(newWipedWorld(t, simnet.Options{Seed: *seed + n}, "--source", c.live))
			})
		}
	}
}

func TestBackfillKeepsNoRecordOfAnAccountDeletedMeanwhile(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simnet.Options{})
	c := &changingAccounts{world: w, followed: w.network.NewAccounts(2)}
	resumeHistory := w.stallJetstreamHistory()
	receiver := w.subscribe("mirror", match.Filter{Collections: []string{simnet.Posts}}, &wire.BackfillRequest{Source: new(wire.FromJetstream)}, nil)
	c.followed[0].Write(simnet.Post("held behind history, and then compacted out of it"))
	c.followed[0].Delete()
	c.followed[1].Write(simnet.Post("kept"))
	w.await(func() string {
		held := w.network.PLC.Requests(c.followed[1].DID) > 0 && w.status().Waiting == 0
		return unless(held, "the live events are not held yet")
	})
	w.archive.Compact()
	resumeHistory()
	c.awaitMirror(receiver)
}

func TestBackfillResumedFromALaterRepositoryEndsWithTheLastVersion(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simnet.Options{})
	alice := w.network.NewAccount("")
	c := &changingAccounts{world: w, followed: []*simnet.Account{alice}}
	alice.Fill(4000, func(int) simnet.Op { return simnet.Create(simnet.Posts, c.record()) })
	receiver := w.subscribe("mirror", match.Filter{DIDs: []string{alice.DID}}, &wire.BackfillRequest{}, func(*simnet.Webhook) simnet.Answer {
		return simnet.Answer{Delay: time.Hour}
	})
	w.await(func() string { return unless(w.subscription("mirror").Stats.Queued > 0, "history has not begun") })
	w.kill()
	alice.Write(simnet.Put(simnet.Posts, "last", c.record()))
	alice.Write(simnet.Put(simnet.Posts, "last", c.record()))
	receiver.Answer(nil)
	w.start()
	c.awaitMirror(receiver)
}

func TestBackfillCancelledWithItsHoldSpaceFullLosesNothingInSilence(t *testing.T) {
	t.Parallel()
	s := &script{world: newWorld(t, simnet.Options{}, "--max-disk", "8MiB"), model: newModel()}
	s.stallJetstreamHistory()
	mirror := &subscriber{name: "mirror", filter: match.Filter{Collections: []string{simnet.Posts}}}
	mirror.receiver = s.subscribe(mirror.name, mirror.filter, &wire.BackfillRequest{Source: new(wire.FromJetstream)}, nil)
	accounts := s.network.NewAccounts(5)
	for i := range 300 { // These take more than the fifth of the disk that held events may have.
		s.commit(accounts[i%len(accounts)], whole, simnet.Post(strings.Repeat("x", 10_000)))
	}
	s.await(func() string {
		status := s.status()
		return unless(status.Upstreams[0].Cursor == s.network.Relay.Seq() && status.Waiting == 0, "hookd has not read every post")
	})
	for _, f := range s.facts {
		f.beyondHoldSpace = true
	}
	s.setBackfill(mirror.name, nil)
	for _, f := range s.facts[:len(accounts)] { // These deletes must not overtake their creates.
		s.commit(s.network.Account(f.DID), whole, f.Delete())
	}
	s.await(func() string {
		missing, _ := s.missing(mirror, make([]bool, len(s.facts)))
		return summary(missing)
	})
	mirror.mayExpire = true
	if wrong := summary(s.wrongDeliveries(mirror)); wrong != "" {
		t.Errorf("wrongly delivered, %s", wrong)
	}
}

func (b backfillCase) run(w *world) {
	c := &changingAccounts{world: w, accounts: w.network.NewAccounts(8), deleted: map[*simnet.Account]bool{}, expires: b.live == "firehose"}
	for i, a := range c.accounts { // Together these are more than hookd queues at once.
		a.Fill([]int{1500, 700, 200, 30, 0}[i%5], func(int) simnet.Op { return c.create() })
		if w.oneIn(2) {
			c.archive.Seal()
		}
	}
	w.network.PDS.Delay(50 * time.Millisecond)
	c.archive.Delay(10 * time.Millisecond)

	filter := match.Filter{Collections: []string{simnet.Posts}}
	c.followed = c.accounts
	if b.named {
		c.followed = c.accounts[:6]
		filter.DIDs = dids(c.followed)
	}
	for range 20 {
		c.step()
	}
	var slow atomic.Bool // It keeps history from finishing.
	slow.Store(true)
	receiver := w.subscribe("mirror", filter, &wire.BackfillRequest{Source: &b.history}, func(*simnet.Webhook) simnet.Answer {
		if slow.Load() {
			return simnet.Answer{Delay: 400 * time.Millisecond}
		}
		return simnet.Answer{}
	})

	// Some runs end with history still under way, and some go on across the hand-over to live events.
	var midway int
	runs := 3 + w.random.IntN(4)
	for range runs {
		for range 1 + w.random.IntN(pick(w, []int{15, 40, 120})) {
			c.step()
			w.sleepRandom(30 * time.Millisecond)
		}
		if w.subscription("mirror").Stats.Backfill.State == "running" {
			midway++
		}
		w.kill()
		c.note("kill", nil)
		for range w.random.IntN(10) {
			c.step()
		}
		slow.Store(w.oneIn(2))
		w.start()
	}
	slow.Store(false)
	for _, a := range c.accounts {
		if !a.Active() && !c.deleted[a] { // Nobody can fetch a deactivated account's records.
			c.note("activate", a)
			a.Activate()
		}
	}

	defer func() {
		if w.Failed() {
			c.explain(receiver)
		}
	}()
	c.awaitMirror(receiver)
	for _, a := range c.accounts { // Once these posts have arrived, no earlier event can still be on its way.
		if a.Active() {
			a.Write(simnet.Post("last"))
		}
	}
	c.awaitMirror(receiver)
	w.Logf("%d kills, %d of them during the backfill; %d events fold to %d records", runs, midway, receiver.Count(), len(c.posts()))
}
