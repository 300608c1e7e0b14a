package server

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
)

func TestAJoinerIsBackfilledAfterItsMemberEvent(t *testing.T) {
	onBothSources(t, func(w *world) {
		bot, alice, bob := w.net.NewAccount(""), w.net.NewAccount(""), w.net.NewAccount("")
		alice.Write(note("a", "x"))
		bob.Write(note("b", "x"))
		bot.Write(simnet.Follow(alice.DID))
		w.start()
		s := w.subscribe(fromRepos, postsIn("follows:"+bot.DID))
		s.next("past create a")
		follow := bot.Write(simnet.Follow(bob.DID))
		s.next("member joined", "past create b")
		if p := s.backfilled(); p.Done != 2 || p.Total != 2 || p.Source != wire.FromRepos {
			w.Errorf("progress %+v", p)
		}
		bot.Write(follow.Delete())
		bob.Commit(remove("b"), note("c", "x"))
		bot.Write(simnet.Follow(bob.DID))
		s.next("member left", "member joined", "sync", "past create c")
	})
}

func TestAWholeLexiconIsCopiedExactlyWhileItsAuthorsWrite(t *testing.T) {
	const notes = "com.example.note"
	onBothSources(t, func(w *world) {
		accounts := w.net.NewAccounts(12)
		write := func(a *simnet.Account) { a.Write(simnet.Create(notes, simnet.Record{"text": "x"})) }
		for _, a := range accounts[:9] {
			write(a)
		}
		w.net.PDS.Delay(20 * time.Millisecond)
		w.start()
		s := w.subscribe(&wire.BackfillRequest{Source: new(wire.FromRepos)}, match.Filter{Collections: []string{notes}})
		for round := range 3 {
			for _, a := range accounts {
				write(a)
			}
			if round == 1 {
				w.stop()
				w.start()
			}
		}
		s.holds(accounts...)
		s.backfilled()
		if records := len(simnet.Holdings(accounts...)); s.Count() != records+3 {
			w.Errorf("%d events for %d records and 3 new members", s.Count(), records)
		}
		w.hasNoWorkLeft()
	})
}

func TestARelayThatCannotListAuthorsIsNamed(t *testing.T) {
	w := newWorld(t)
	w.net.Authors.Fail(simnet.All, http.StatusNotImplemented)
	w.start()
	s := w.subscribe(fromRepos, match.Filter{DIDsIn: []string{"collection:com.example.note"}})
	if stats := s.setIs("failed", 0); !strings.Contains(stats.Error, "does not serve com.atproto.sync.listReposByCollection") {
		t.Errorf("stats %+v", stats)
	}
	if state := s.show().Stats.Backfill.State; state != wire.BackfillRunning {
		t.Errorf("the backfill is %s", state)
	}
}

func TestASnapshotOfALargeSetReachesEveryMember(t *testing.T) {
	w := newWorld(t)
	accounts := w.net.NewAccounts(520) // That is more than get their jobs at once.
	for _, a := range accounts {
		a.Withhold(note("a", "x"))
	}
	w.start()
	w.changeSet(http.MethodPut, "all", wire.PutSetRequest{Members: from(accounts...).DIDs})
	s := w.subscribe(&wire.BackfillRequest{Snapshot: new(true)}, postsIn("set:all"))
	s.holds(accounts...)
	if w.eventually("it is done", func() bool { return s.show().State == wire.Done }); s.Count() != len(accounts) {
		t.Errorf("%d events", s.Count())
	}
}
