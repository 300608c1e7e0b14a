package server

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/subscription"
)

func TestALongWaitThatNeedsASecondLookupHoldsUpNobody(t *testing.T) {
	w := newWorld(t)
	alice, bob := w.net.NewAccount("alice.test"), w.net.NewAccount("")
	w.config.MaxDisk = 8 << 20 // a batch is then 256 KiB
	w.net.PLC.Fail(alice.DID, http.StatusServiceUnavailable)
	w.start()
	s, other := w.subscribe(nil, from(alice)), w.subscribe(nil, from(bob))
	alice.Write(note("first", "x"))
	alice.EmitIdentity()
	want := []string{"create first", "identity alice.test"}
	for i := range 6 {
		alice.Write(note(fmt.Sprint(i), strings.Repeat("x", 100_000)))
		want = append(want, fmt.Sprint("create ", i))
	}
	w.eventually("they all wait", func() bool { return w.parts().status().Waiting == int64(len(want)) })
	w.net.PLC.Fail(alice.DID, 0)
	s.next(want[0])
	bob.Write(note("b", "x"))
	other.next("create b")
	s.next(want[1:]...)
}

func TestANamedAccountIsLookedUpAgainAheadOfManyOthers(t *testing.T) {
	w := newWorld(t)
	many := w.net.NewAccounts(400)
	slices.SortFunc(many, func(a, b *simnet.Account) int { return cmp.Compare(b.DID, a.DID) })
	alice := many[0] // the last that a scan comes to
	w.config.PLCRate = 2
	w.net.PLC.Fail(alice.DID, http.StatusServiceUnavailable)
	w.start()
	s := w.subscribe(nil, from(alice))
	w.subscribe(nil, allPosts)
	for _, a := range slices.Backward(many) {
		a.Write(note("a", "x"))
	}
	w.eventually("a look-up has failed", func() bool { return w.parts().resolver.Stats().Failures > 0 })
	w.net.PLC.Fail(alice.DID, 0)
	s.next("create a")
}

func TestAPausedBackfillLeavesOthersRoomToHoldEvents(t *testing.T) {
	w := newWorld(t)
	busy, alice := w.net.NewAccount(""), w.net.NewAccount("")
	alice.Write(note("old", "x"))
	w.config.MaxDisk = 8 << 20
	w.net.PDS.Fail(busy.DID, http.StatusServiceUnavailable)
	w.start()
	paused := w.subscribe(fromRepos, from(busy))
	paused.act("pause")
	for i := range 40 {
		busy.Write(note("big", strings.Repeat("x", 50_000+i)))
	}
	w.eventually("its own events overflow", func() bool { return paused.show().Stats.Queued > 0 })
	w.stop()
	resume := w.net.PDS.Stall()
	w.start()
	s, bot := w.subscribe(fromRepos, from(alice)), w.subscribe(nil, from(alice))
	alice.Write(note("between", "x"))
	bot.next("create between")
	resume()
	s.next("past create between", "past create old")
	paused.delete()
	w.eventually("nothing is held", func() bool { return w.heldEvents() == 0 })
}

func TestSilentServersDelayNobodyElsesHistory(t *testing.T) {
	w := newWorld(t)
	strangers, alice := w.net.NewAccounts(32), w.net.NewAccount("")
	alice.Write(note("a", "x"))
	open := w.hostOnSilentServers(strangers)
	w.start()
	var stuck []*subscriber
	for accounts := range slices.Chunk(strangers, 8) {
		stuck = append(stuck, w.subscribe(fromRepos, from(accounts...)))
	}
	w.eventually("all are asked", func() bool { return open.Load() == int64(len(strangers)) })
	w.subscribe(fromRepos, from(alice)).next("past create a")
	for _, s := range stuck {
		s.delete()
	}
	w.eventually("their downloads end with the subscriptions", func() bool { return open.Load() == 0 })
}

func TestALabelerThatOnlyGuestsNameCannotFloodTheStore(t *testing.T) {
	w := newWorld(t)
	mod := w.net.NewLabeler("")
	w.start()
	s := w.subscribe(nil, labelsBy(mod))
	s.edit(func(s *subscription.Subscription) { s.Guest = true })
	var flood []simnet.Label
	for i := range 100 {
		flood = append(flood, simnet.Label{URI: mod.DID, Val: fmt.Sprint("v", i)})
	}
	start := time.Now()
	for range 6 {
		mod.Label(flood...)
	}
	w.eventually("all are read", func() bool { return s.show().Stats.Upstreams[0].Cursor == mod.Stream.Seq() })
	if took := time.Since(start); took < time.Second {
		t.Errorf("600 labels were read in %v", took)
	}
}
