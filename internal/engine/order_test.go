package engine

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/wire"
)

func TestACancelledBackfillKeepsHeldEventsAheadOfLaterOnes(t *testing.T) {
	w := newWorld(t, t.TempDir())
	s := w.subscribe(fromJetstream, allPosts)
	w.live(w.commit(alice, event.Create, "a", "x"))
	w.setBackfill(s, nil)
	w.live(w.commit(alice, event.Delete, "a", ""))
	w.releaseAll(s)
	w.want(s, "create a", "delete a")
}

func TestCancellingABackfillThatSkippedLiveEventsSendsAGap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, t.TempDir())
		s := w.subscribe(fromJetstream, allPosts)
		w.live(w.commit(alice, event.Create, "held", "x"))
		time.Sleep(maxJetstreamHold + time.Second)
		w.live(w.commit(alice, event.Create, "skipped", "x"))
		w.restart()
		w.setBackfill(s, nil)
		w.releaseAll(s)
		w.want(s, "gap expired", "create held")
	})
}

func TestGapsCoverAllTheTimeForWhichTheHoldSpaceWasFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, t.TempDir())
		s := w.subscribe(&wire.Backfill{Source: wire.FromJetstream, BeforeSeq: 1}, allPosts)
		for range 10 {
			time.Sleep(time.Millisecond)
			w.live(w.commit(alice, event.Create, "big", strings.Repeat("x", 900_000)))
		}
		w.setBackfill(s, nil)
		w.releaseAll(s)
		var last string
		for _, e := range w.take(s) {
			last = max(last, e.Gap.To)
		}
		if now := string(event.Timestamp(time.Now())); last != now {
			t.Errorf("the last gap ends at %q, and the last event was dropped at %s", last, now)
		}
	})
}

func TestADownloadThatResumesAtALaterRevRepeatsNoRecord(t *testing.T) {
	w := newWorld(t, t.TempDir())
	a := w.commit(alice, event.Create, "a", "1")
	s := w.subscribe(fromRepos, from(alice))
	w.download(w.job(s, alice), a.rev, false, a)
	b, a2 := w.commit(alice, event.Create, "b", "2"), w.commit(alice, event.Update, "a", "3")
	w.live(b, a2)
	w.restart()
	w.download(w.job(s, alice), a2.rev, true, b)
	w.releaseAll(s)
	w.want(s, "create a", "create b", "update a")
}

func TestABackfillAddedLaterDoesNotHideADelete(t *testing.T) {
	w := newWorld(t, t.TempDir())
	s := w.subscribe(nil, from(alice))
	w.live(w.commit(alice, event.Create, "a", "1"))
	w.setBackfill(s, fromRepos)
	deleted := w.commit(alice, event.Delete, "a", "")
	w.live(deleted)
	w.download(w.job(s, alice), deleted.rev, true)
	w.releaseAll(s)
	w.want(s, "create a", "sync")
}
