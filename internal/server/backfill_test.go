package server

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
)

func longPost(int) simnet.Op { return simnet.Post(strings.Repeat("history ", 120)) }

func TestHistoryComesBeforeLiveEventsAndDelaysNobodyElse(t *testing.T) {
	w := newWorld(t)
	alice := w.net.NewAccount("")
	alice.Commit(note("a", "x"), note("b", "x"), simnet.Follow(alice.DID))
	resume := w.net.PDS.Stall()
	w.start()
	posts := match.Filter{DIDs: []string{alice.DID}, Collections: []string{simnet.Posts}}
	app, bot := w.subscribe(fromRepos, posts), w.subscribe(nil, posts)
	w.eventually("the download has begun", func() bool { return w.net.PDS.Requests(alice.DID) > 0 })
	alice.Write(note("c", "x"))
	bot.next("create c")
	resume()
	app.next("past create a", "past create b", "past create c")
	alice.Write(note("d", "x"))
	app.next("create d")
	if p := app.backfilled(); p.Done != 1 || p.Total != 1 || p.Records != 3 || w.net.PDS.Requests(alice.DID) != 1 {
		t.Errorf("progress %+v, after %d requests", p, w.net.PDS.Requests(alice.DID))
	}
	w.hasNoWorkLeft()
}

func TestAnAbsentAccountIsReportedAndBackfilledWhenItReturns(t *testing.T) {
	w := newWorld(t)
	away, bob := w.net.NewAccount(""), w.net.NewAccount("")
	away.Write(note("a", "x"))
	bob.Write(note("b", "x"))
	away.Deactivate()
	w.start()
	s := w.subscribe(fromRepos, from(away))
	s.next("past account deactivated")
	s.refilter(from(away, bob))
	s.next("past create b")
	if failed := s.backfilled().Failed; len(failed) != 1 || failed[0].DID != away.DID || !strings.Contains(failed[0].Error, "RepoDeactivated") {
		t.Errorf("failed %+v", failed)
	}
	away.Activate()
	s.holds(away, bob)
	w.hasNoWorkLeft()
}

func TestAnAccountThatWasReportedGoneIsReportedBack(t *testing.T) {
	w := newWorld(t)
	alice := w.net.NewAccount("")
	alice.Write(note("a", "x"))
	w.net.PDS.Intercept(func(rw http.ResponseWriter, _ *http.Request) bool {
		http.Error(rw, `{"error": "NotFound", "message": "Repo not found"}`, http.StatusBadRequest)
		return true
	})
	w.start()
	s := w.subscribe(fromRepos, from(alice))
	s.next("past account deleted")
	w.net.PDS.Intercept(nil)
	s.next("past account", "sync", "past create a")
}

func TestCancellingABackfillEndsItsDownloadAndReleasesLiveEvents(t *testing.T) {
	w := newWorld(t)
	alice := w.net.NewAccount("")
	open := w.hostOnSilentServers([]*simnet.Account{alice})
	w.start()
	s := w.subscribe(fromRepos, from(alice))
	alice.Write(note("a", "x"))
	w.eventually("the event is held", func() bool { return w.heldEvents() > 0 && open.Load() > 0 })
	w.fetch(http.MethodPatch, w.server.URL()+s.path, []byte(`{"backfill": null}`))
	s.next("create a")
	w.eventually("the download has ended", func() bool {
		files, _ := filepath.Glob(filepath.Join(w.config.Data, "*download*"))
		return open.Load() == 0 && len(files) == 0
	})
}

func TestAnAccountAddedLaterIsBackfilled(t *testing.T) {
	w := newWorld(t)
	alice, bob := w.net.NewAccount(""), w.net.NewAccount("")
	alice.Write(note("a", "x"))
	bob.Write(note("b", "x"))
	w.start()
	s := w.subscribe(fromRepos, from(alice))
	s.next("past create a")
	s.refilter(from(alice, bob))
	s.next("past create b")
	if downloads := w.net.PDS.Downloads(alice.DID); downloads != 1 {
		t.Errorf("%d downloads of the first account", downloads)
	}
}

func TestASnapshotStopsAtTheEndOfHistory(t *testing.T) {
	w := newWorld(t)
	alice, bob := w.net.NewAccount(""), w.net.NewAccount("")
	alice.Write(note("a", "x"))
	bob.Write(note("b", "x"))
	w.start()
	s := w.subscribe(&wire.BackfillRequest{Snapshot: new(true)}, from(alice))
	done := func() bool { return s.show().State == wire.Done }
	s.next("past create a")
	w.eventually("it is done", done)
	alice.Write(note("live", "x"))
	s.refilter(from(alice, bob))
	s.next("past create b")
	w.eventually("it is done again", done)
}

func TestBackfillKeepsToTheReceiversPaceAndResumesAfterARestart(t *testing.T) {
	w := newWorld(t)
	alice := w.net.NewAccount("")
	const records = 4000
	alice.Fill(records, longPost)
	resume := w.net.PDS.Stall()
	w.start()
	s := w.subscribe(fromRepos, from(alice))
	s.Answer(func(*simnet.Webhook) simnet.Answer { return simnet.Answer{Status: http.StatusServiceUnavailable} })
	resume()
	w.eventually("history has begun", func() bool { return s.show().Stats.Queued > 500 })
	alice.Write(note("live", "x"))
	w.stop()
	w.start()
	if queued := s.show().Stats.Queued; queued > records/2 {
		t.Errorf("%d records were queued for a receiver that takes none", queued)
	}
	s.Answer(nil)
	s.act("resume")
	s.holds(alice)
	if count := s.Count(); count > records+2 {
		t.Errorf("%d events for %d records", count, records+1)
	}
}

func TestDownloadsObeyRetryAfter(t *testing.T) {
	w := newWorld(t)
	alice := w.net.NewAccount("")
	alice.Write(note("a", "x"))
	w.net.PDS.Throttle(1, 3*time.Second)
	w.start()
	start := time.Now()
	s := w.subscribe(fromRepos, from(alice))
	s.next("past create a")
	if waited, requests := time.Since(start), w.net.PDS.Requests(alice.DID); waited < 3*time.Second || requests != 2 {
		t.Errorf("%d requests in %v", requests, waited)
	}
}

func TestARepositoryThatCannotBeTrustedOrKeptIsReported(t *testing.T) {
	for want, spoil := range map[string]func(*world, *simnet.Account){
		"signature": func(w *world, a *simnet.Account) {
			w.net.PLC.Freeze(a)
			a.RotateKey(simnet.K256)
			a.Withhold(note("a", "x"))
		},
		"--max-disk": func(w *world, a *simnet.Account) {
			w.config.MaxDisk = 16 << 20
			a.Fill(5000, longPost)
		},
	} {
		t.Run(want, func(t *testing.T) {
			w := newWorld(t)
			alice := w.net.NewAccount("")
			spoil(w, alice)
			w.start()
			s := w.subscribe(fromRepos, from(alice))
			w.eventually("it is reported", func() bool { return len(s.show().Stats.Backfill.Failed) > 0 })
			if stats := s.show().Stats; !strings.Contains(stats.Backfill.Failed[0].Error, want) || stats.Backfill.Records != 0 {
				t.Errorf("progress %+v", stats.Backfill)
			}
		})
	}
}

func TestLiveEventsThatOverflowBehindHistoryAreMadeGood(t *testing.T) {
	w := newWorld(t)
	alice := w.net.NewAccount("")
	w.config.MaxDisk = 16 << 20
	w.net.PDS.Fail(alice.DID, http.StatusServiceUnavailable)
	w.start()
	s := w.subscribe(fromRepos, from(alice))
	s.act("pause")
	for i := range 60 {
		alice.Write(note("big", strings.Repeat("x", 100_000+i)))
	}
	w.eventually("a gap is queued", func() bool { return s.show().Stats.Queued > 0 })
	if _, size := w.parts().db.HeldSize(); size > w.config.MaxDisk/4 {
		t.Errorf("%d bytes are held", size)
	}
	w.net.PDS.Fail(alice.DID, 0)
	s.act("resume")
	s.next("gap expired")
	s.holds(alice)
	w.hasNoWorkLeft()
}

func TestDeletingASubscriptionEndsItsBackfill(t *testing.T) {
	w := newWorld(t)
	alice := w.net.NewAccount("")
	w.net.PDS.Fail(alice.DID, http.StatusServiceUnavailable)
	w.start()
	s := w.subscribe(fromRepos, from(alice))
	alice.Write(note("a", "x"))
	w.eventually("the event is held", func() bool { return w.heldEvents() > 0 })
	s.delete()
	w.hasNoWorkLeft()
}

func TestSinceLeavesOutOlderRecordsOfARepository(t *testing.T) {
	w := newWorld(t)
	alice := w.net.NewAccount("")
	alice.Write(simnet.Post("old"))
	w.start()
	since := time.Now()
	recent := alice.Withhold(simnet.Post("recent"), note("undated", "x")).Writes[0]
	s := w.subscribe(&wire.BackfillRequest{Since: &since}, from(alice))
	s.next("past create "+recent.RKey, "past create undated")
}
