package server

import (
	"context"
	"fmt"
	"net/http"
	"testing"

	"github.com/hookd/hookd/internal/simnet"
)

func TestAWithheldCommitIsFilledInWithoutOldRecords(t *testing.T) {
	for _, ignoresSince := range []bool{false, true} {
		t.Run(fmt.Sprint("the PDS ignores since: ", ignoresSince), func(t *testing.T) {
			w := newWorld(t)
			w.net.PDS.IgnoreSince(ignoresSince)
			alice := w.net.NewAccount("")
			alice.Fill(300, func(int) simnet.Op { return simnet.Post("years old") })
			w.start()
			s := w.subscribe(nil, from(alice))
			before := alice.Write(simnet.Post("before"))
			missed := alice.Withhold(simnet.Post("missed")).Writes[0]
			after := alice.Write(simnet.Post("after"))
			got := s.next("create "+before.RKey, "gap chain", "create "+after.RKey, "past create "+missed.RKey)
			if got[1].DID != alice.DID || got[3].Proof != "signed" || got[3].Commit.CID != missed.CID {
				t.Errorf("gap %+v\nrecord %+v", got[1], got[3])
			}
			alice.Write(note("end", "x"))
			s.next("create end")
		})
	}
}

func TestAMissedCommitGivesABackfillTheRepositoryAgain(t *testing.T) {
	w := newWorld(t)
	alice := w.net.NewAccount("")
	alice.Commit(note("a", "x"), note("b", "x"))
	w.start()
	s := w.subscribe(fromRepos, from(alice))
	s.next("past create a", "past create b")
	alice.Write(note("c", "x"))
	alice.Withhold(remove("a"))
	alice.Write(note("d", "x"))
	s.next("create c", "create d", "sync", "past create b", "past create c", "past create d")
	s.holds(alice)
}

func TestAResetSendsOldRecordsOnlyToSubscriptionsWithABackfill(t *testing.T) {
	w := newWorld(t)
	alice := w.net.NewAccount("")
	w.start()
	app, bot := w.subscribe(fromRepos, from(alice)), w.subscribe(nil, from(alice))
	app.backfilled()
	old := alice.Write(simnet.Post("old"))
	app.next("create " + old.RKey)
	alice.Reset(note(old.RKey, "imported"))
	app.next("sync", "past create "+old.RKey)
	alice.Write(note("end", "x"))
	bot.next("create "+old.RKey, "gap chain", "sync", "create end")
}

func TestABrokenServerDoesNotCauseADownloadPerCommit(t *testing.T) {
	w := newWorld(t)
	alice := w.net.NewAccount("")
	w.start()
	s := w.subscribe(nil, from(alice))
	alice.Write(simnet.Post("start"))
	const gaps = 30
	for range gaps {
		alice.Withhold(simnet.Post("missed"))
		written := alice.Write(simnet.Post("seen"))
		_, err := s.Wait(w.ctx, func(events []simnet.Event) bool { return simnet.Fold(events)[written.URI] != "" })
		w.must(err)
	}
	s.holds(alice)
	records := map[string]int{}
	for _, e := range s.Events() {
		if records[e.Commit.URI]++; e.Kind == "commit" && records[e.Commit.URI] > 1 {
			t.Errorf("%s came twice", e.Commit.URI)
		}
	}
	if downloads := w.net.PDS.Downloads(alice.DID); downloads > gaps/3 {
		t.Errorf("%d downloads for %d gaps", downloads, gaps)
	}
}

func TestAfterAnUpstreamGapAccountsThatMovedAreRepaired(t *testing.T) {
	w := newWorld(t)
	alice, still := w.net.NewAccount(""), w.net.NewAccount("")
	w.net.Relay.AnnounceCursors(true)
	w.start()
	s := w.subscribe(nil, from(alice, still))
	alice.Write(note("a", "x"))
	s.next("create a")
	still.Write(note("s", "x"))
	s.next("create s")
	w.stop()
	missed := alice.Write(simnet.Post("missed"))
	w.net.NewAccount("").Write(simnet.Post("noise"))
	w.net.Relay.Forget(1)
	w.start()
	s.next("gap upstream", "gap chain", "past create "+missed.RKey)
	alice.Write(note("end", "x"))
	s.next("create end")
	if downloads := w.net.PDS.Downloads(still.DID); downloads != 0 {
		t.Errorf("%d downloads of an account that had not moved", downloads)
	}
}

func TestAnotherRelayMeansAGapAndItsOwnCursor(t *testing.T) {
	w := newWorld(t)
	other := newNetwork(t)
	w.start()
	s := w.subscribe(nil, allPosts)
	w.net.NewAccount("").Write(note("a", "x"))
	s.next("create a")
	w.stop()
	w.config.Relay = other.URL
	w.start()
	s.next("gap upstream")
	if cursor := other.Relay.Cursors()[0]; cursor != "" {
		t.Errorf("the new relay was given the cursor %s", cursor)
	}
}

func TestAnotherRelaysGapLastsUntilItIsReached(t *testing.T) {
	w := newWorld(t)
	other := newNetwork(t)
	alice := w.net.NewAccount("")
	w.start()
	s := w.subscribe(nil, from(alice))
	alice.Write(note("a", "x"))
	s.next("create a")
	w.stop()

	w.config.Relay = other.URL
	other.Relay.Refuse(http.StatusBadGateway)
	ctx, stop := context.WithCancel(w.ctx)
	server, err := Start(ctx, w.config)
	w.must(err)
	w.eventually("the new relay refuses twice", func() bool { return len(other.Relay.Cursors()) > 1 })
	stop()
	w.must(server.Wait())

	missed := alice.Write(simnet.Post("missed"))
	other.Relay.Refuse(0)
	w.start()
	s.next("gap upstream", "gap chain", "past create "+missed.RKey)
}

func TestARepairWaitsForAPausedSubscription(t *testing.T) {
	w := newWorld(t)
	alice := w.net.NewAccount("")
	w.start()
	s := w.subscribe(nil, from(alice))
	s.act("pause")
	alice.Write(note("a", "x"))
	missed := alice.Withhold(simnet.Post("missed")).Writes[0]
	alice.Write(note("b", "x"))
	w.eventually("the live events are queued", func() bool { return s.show().Stats.Queued == 3 })
	s.act("resume")
	s.next("create a", "gap chain", "create b", "past create "+missed.RKey)
}
