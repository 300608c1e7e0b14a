package server

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/wire"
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
	answer := make(chan struct{})
	w.net.PDS.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		select {
		case <-answer:
		case <-r.Context().Done():
		}
		return false
	})
	w.start()
	s, bot := w.subscribe(fromRepos, from(alice)), w.subscribe(nil, from(alice))
	alice.Write(note("between", "x"))
	bot.next("create between")
	close(answer)
	s.next("past create between", "past create old")
	call[wire.Ref](w, http.MethodDelete, paused.path, nil)
	w.eventually("nothing is held", func() bool { held, _ := w.parts().db.HeldSize(); return held == 0 })
}

// hostOnSilentServers moves each account to a PDS of its own that never answers, and counts the requests open there.
func (w *world) hostOnSilentServers(accounts []*simnet.Account) (open *atomic.Int64) {
	open = new(atomic.Int64)
	var documents sync.Map
	for _, a := range accounts {
		pds := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			open.Add(1)
			defer open.Add(-1)
			<-r.Context().Done()
		}))
		w.Cleanup(pds.Close)
		methodType, key := a.PublicKey()
		documents.Store("/"+a.DID, fmt.Sprintf(`{"id": %q,
			"verificationMethod": [{"id": "#atproto", "type": %q, "controller": %[1]q, "publicKeyMultibase": %[3]q}],
			"service": [{"id": "#atproto_pds", "type": "AtprotoPersonalDataServer", "serviceEndpoint": %q}]}`, a.DID, methodType, key, pds.URL))
	}
	w.net.PLC.Intercept(func(rw http.ResponseWriter, r *http.Request) bool {
		document, moved := documents.Load(r.URL.Path)
		if moved {
			_, _ = fmt.Fprint(rw, document)
		}
		return moved
	})
	return open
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
		call[wire.Ref](w, http.MethodDelete, s.path, nil)
	}
	w.eventually("their downloads end with the subscriptions", func() bool { return open.Load() == 0 })
}

func TestALabelerThatOnlyGuestsNameCannotFloodTheStore(t *testing.T) {
	w := newWorld(t)
	mod := w.net.NewLabeler("")
	w.start()
	s := w.subscribe(nil, labelsBy(mod))
	_, err := w.parts().lifecycle.Update(s.show().ID, func(s *subscription.Subscription) error { s.Guest = true; return nil })
	w.must(err)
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
