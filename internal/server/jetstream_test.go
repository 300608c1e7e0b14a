package server

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
)

func TestHistoryRunsFromTheArchiveThroughTheSocketToTheFirehose(t *testing.T) {
	w := newWorld(t)
	alice := w.net.NewAccount("alice.test")
	j := w.net.EnableJetstream(simnet.JetstreamOptions{Key: "key", BlockRows: 2, PageSize: 1})
	alice.Commit(note("a", "x"), simnet.Follow(alice.DID))
	j.Seal()
	alice.EmitIdentity()
	j.Seal()
	alice.Write(note("unsealed", "x"))
	w.config.JetstreamKey = "key"
	w.start()
	s := w.subscribe(fromJetstream, allPosts)
	alice.Write(note("between", "x"))
	if proof := s.next("past create a", "past identity alice.test", "past create unsealed", "past create between")[0].Proof; proof != "none" {
		t.Errorf("history has the proof %s", proof)
	}
	s.backfilled()
	alice.Write(note("live", "x"))
	if proof := s.next("create live")[0].Proof; proof != "complete" {
		t.Errorf("a live event has the proof %s", proof)
	}
	w.hasNoWorkLeft()
}

func TestHistoryMeetsLiveEventsWithNoLossOrRepeatOnABusyNetwork(t *testing.T) {
	w := newWorld(t)
	accounts := w.net.NewAccounts(5)
	w.net.EnableJetstream(simnet.JetstreamOptions{})
	w.start()
	s := w.subscribe(fromJetstream, allPosts)
	for i := 0; s.show().Stats.Backfill.State != "done"; i++ {
		accounts[i%len(accounts)].Commit(simnet.Post("one"), simnet.Post("two"))
	}
	accounts[0].Write(simnet.Post("last"))
	s.holds(accounts...)
	if events, records := s.Count(), len(simnet.Holdings(accounts...)); events != records {
		t.Errorf("%d events for %d records", events, records)
	}
}

func TestHistoryIsPlannedAgainWhenTheSocketHasMovedOn(t *testing.T) {
	w := newWorld(t)
	alice := w.net.NewAccount("")
	j := w.net.EnableJetstream(simnet.JetstreamOptions{})
	alice.Write(note("a", "x"))
	j.Seal()
	var once sync.Once
	j.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Query().Has("cursor") && strings.HasSuffix(r.URL.Path, "subscribeEvents") {
			once.Do(func() {
				alice.Commit(note("b", "x"), note("c", "x"))
				j.Expire()
			})
		}
		return false
	})
	w.start()
	s := w.subscribe(fromJetstream, allPosts)
	s.next("past create a", "past create b", "past create c")
	s.backfilled()
}

func TestBoundsSelectPartOfTheArchive(t *testing.T) {
	w := newWorld(t)
	alice := w.net.NewAccount("")
	j := w.net.EnableJetstream(simnet.JetstreamOptions{})
	alice.Write(note("a", "x"))
	afterA, since := j.Seq(), time.Now().Add(time.Microsecond)
	w.start()
	alice.Write(note("b", "x"))
	throughB := j.Seq()
	alice.Write(note("c", "x"))
	j.Seal()
	for want, bounds := range map[string]wire.BackfillRequest{
		"past create b":               {AfterSeq: &afterA, BeforeSeq: &throughB},
		"past create b,past create c": {Since: &since},
	} {
		bounds.Source, bounds.Snapshot = fromJetstream.Source, new(true)
		s := w.subscribe(&bounds, allPosts)
		s.next(strings.Split(want, ",")...)
		if w.eventually("it is done", func() bool { return s.show().State == wire.Done }); s.Count() != s.read {
			t.Errorf("%d events, want only %s", s.Count(), want)
		}
	}
}

func TestAResetOfAnUnnamedAccountReachesSubscriptionsWithABackfill(t *testing.T) {
	w := newWorld(t)
	known, unknown := w.net.NewAccount(""), w.net.NewAccount("")
	w.net.EnableJetstream(simnet.JetstreamOptions{})
	known.Write(note("a", "x"))
	w.start()
	s := w.subscribe(fromJetstream, allPosts)
	s.next("past create a")
	s.backfilled()
	known.Reset(note("b", "x"))
	s.next("sync", "past create b")
	unknown.Reset(note("c", "x"))
	s.next("past create c")
}

func TestJetstreamAsTheSourceFollowsTheSubscriptions(t *testing.T) {
	w := newWorld(t)
	alice, bob := w.net.NewAccount(""), w.net.NewAccount("")
	j := w.startFromJetstream()
	alice.Write(note("too-early", "x"))
	s := w.subscribe(nil, from(alice))
	alice.Write(note("a", "x"))
	if proof := s.next("create a")[0].Proof; proof != "none" {
		t.Errorf("proof %s", proof)
	}
	query, _ := url.ParseQuery(j.Queries()[slices.IndexFunc(j.Queries(), func(q string) bool { return strings.Contains(q, "dids") })])
	if !slices.Equal(query["dids"], []string{alice.DID}) || len(w.net.Relay.Cursors()) > 0 {
		t.Errorf("Jetstream was asked for %v, and the relay dialled %d times", query, len(w.net.Relay.Cursors()))
	}

	bob.Write(note("too-early", "x"))
	s.refilter(from(alice, bob))
	bob.Write(note("b", "x"))
	s.next("create b")
	w.stop()
	bob.Write(note("while-down", "x"))
	w.start()
	s.next("create while-down")
	j.Drop()
	alice.Write(remove("a"))
	s.next("delete a")
}

func TestJetstreamAsTheSourceReportsACursorThatIsGone(t *testing.T) {
	w := newWorld(t)
	alice := w.net.NewAccount("")
	j := w.startFromJetstream()
	s := w.subscribe(nil, from(alice))
	alice.Write(note("a", "x"))
	s.next("create a")
	w.stop()
	missed := alice.Write(simnet.Post("missed"))
	j.Expire()
	w.start()
	s.next("gap upstream", "gap chain", "past create "+missed.RKey)
}

func TestJetstreamAsTheSourceKeepsARestatedRepositoryFromBots(t *testing.T) {
	w := newWorld(t)
	alice := w.net.NewAccount("")
	w.startFromJetstream()
	s := w.subscribe(nil, allPosts)
	alice.Write(note("a", "x"))
	alice.Reset(note("old", "x"))
	alice.Write(note("b", "x"))
	s.next("create a", "sync", "create b")
}

func TestJetstreamAsTheSourceRepairsWhatWasCompactedBeforeADelete(t *testing.T) {
	w := newWorld(t)
	alice := w.net.NewAccount("")
	j := w.startFromJetstream()
	bot, mirror := w.subscribe(nil, from(alice)), w.subscribe(fromRepos, from(alice))
	mirror.backfilled()
	first := alice.Write(note("a", "x"))
	bot.next("create a")
	w.stop()
	missed := alice.Write(simnet.Post("missed"))
	alice.Write(first.Delete())
	alice.EmitSync()
	j.Compact()
	w.start()
	bot.next("delete a", "gap chain", "sync", "past create "+missed.RKey)
	mirror.holds(alice)
}

func TestHistoryFromJetstreamKeepsItsBoundsAtAnAccountsFirstCommit(t *testing.T) {
	w := newWorld(t)
	alice := w.net.NewAccount("")
	w.net.EnableJetstream(simnet.JetstreamOptions{})
	alice.Write(note("too-old", "x"))
	since := time.Now().Add(time.Microsecond)
	w.start()
	s := w.subscribe(&wire.BackfillRequest{Source: fromJetstream.Source, Since: &since}, from(alice))
	s.backfilled()
	alice.Write(note("a", "x"))
	s.next("create a")
	w.hasNoWorkLeft()
	alice.Write(note("b", "x"))
	s.next("create b")
}

func TestJetstreamAsTheSourceRepairsNothingFromBeforeTheSubscription(t *testing.T) {
	w := newWorld(t)
	alice := w.net.NewAccount("")
	w.startFromJetstream()
	posts := w.subscribe(nil, match.Filter{DIDs: []string{alice.DID}, Collections: []string{simnet.Posts}})
	alice.Write(note("a", "x"))
	posts.next("create a")
	follow := simnet.Record{"subject": alice.DID}
	old := alice.Write(simnet.Create(simnet.Follows, follow))
	s := w.subscribe(nil, match.Filter{DIDs: []string{alice.DID}, Collections: []string{simnet.Follows}})
	alice.Reset(simnet.Put(simnet.Follows, old.RKey, follow))
	s.next("gap chain", "sync")
	w.hasNoWorkLeft()
	alice.Write(simnet.Put(simnet.Follows, "end", follow))
	s.next("create end")
}

func TestChangingTheSourceBackResumesNoStaleCursor(t *testing.T) {
	w := newWorld(t)
	alice := w.net.NewAccount("")
	w.net.EnableJetstream(simnet.JetstreamOptions{})
	w.start()
	s := w.subscribe(nil, allPosts)
	alice.Write(note("first", "x"))
	s.next("create first")
	for i := range 3 {
		w.stop()
		w.config.FromJetstream = !w.config.FromJetstream
		w.start()
		s.next("gap upstream")
		alice.Write(note(fmt.Sprint(i), "x"))
		s.next(fmt.Sprint("create ", i))
	}
}
