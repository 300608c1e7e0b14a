package source

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/match"
)

const moment = 100 * time.Millisecond

func TestCommitsWaitForADirectoryThatLags(t *testing.T) {
	for name, prepare := range map[string]func(*world) *simnet.Account{
		"a new account": func(w *world) *simnet.Account { return w.net.NewAccount("") },
		"a new key": func(w *world) *simnet.Account {
			a := w.account()
			w.send(post(a, "old"))
			w.want(moment, "old")
			a.RotateKey(simnet.P256)
			return a
		},
	} {
		for _, lag := range []time.Duration{300 * time.Millisecond, 4 * time.Minute} {
			t.Run(fmt.Sprint(name, " after ", lag), func(t *testing.T) {
				inWorld(t, func(w *world) {
					w.start(allPosts)
					a := prepare(w)
					w.send(post(a, "a"), post(a, "b"))
					w.want(lag / 2)
					w.restart()
					w.send(post(a, "c"), post(w.account(), "other"))
					w.want(lag/2, "other")
					w.directory.publish(a.DID, a.PublicKey)
					w.want(min(10*lag, 32*time.Second), "a", "b", "c")
					w.want(10 * time.Minute)
				})
			})
		}
	}
}

func TestADeletedDIDThatComesBackIsRead(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start(allPosts)
		a := w.account()
		w.directory.answer(http.StatusGone)
		w.send(post(a, "a"))
		w.want(time.Minute)
		w.directory.answer(0)
		w.want(time.Minute, "a")
	})
}

func TestWhatIsGivenUpBecomesAGap(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start(allPosts)
		a := w.net.NewAccount("")
		w.send(post(a, "a"), post(a, "b"), a.Withhold(simnet.Follow(a.DID)).Frame)
		w.want(4 * time.Minute)
		if gap := w.want(2*time.Minute, "unverified")[0]; gap.Gap.Dropped != 2 || gap.DID != a.DID {
			t.Errorf("gap %+v", gap)
		}
		before := w.directory.requestCount()
		w.want(time.Hour)
		if waiting, _ := w.DB.WaitingSize(); waiting > 0 || before > 20 || w.directory.requestCount() > before {
			t.Errorf("%d events wait, after %d and then %d look-ups", waiting, before, w.directory.requestCount())
		}
	})
}

func TestNothingIsGivenUpWhileTheDirectoryIsDown(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start(allPosts)
		a := w.account()
		w.send(post(a, "old"))
		w.want(moment, "old")
		a.RotateKey(simnet.K256)
		w.directory.answer(http.StatusServiceUnavailable)
		w.send(post(a, "a"))
		w.want(20 * time.Minute)
		w.directory.publish(a.DID, a.PublicKey)
		w.directory.answer(0)
		w.want(2*time.Minute, "a")
	})
}

func TestAForgedCommitHoldsBackNoHonestOne(t *testing.T) {
	for _, status := range []int{0, http.StatusServiceUnavailable} {
		t.Run(fmt.Sprint("the directory answers ", status), func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.start(allPosts)
				a := w.account()
				w.send(post(a, "first"))
				w.want(moment, "first")
				w.directory.answer(status)
				w.send(forged(a))
				w.want(time.Minute)
				w.send(forged(a), post(a, "second"))
				w.want(moment, "second")
				w.want(10 * time.Minute) // The second commit follows the first, so the others were not real.
				w.send(forged(a))
				w.want(moment)
				w.send(marker("#account", a))
				w.want(7*time.Second, "unverified", "account")
			})
		})
	}
}

func TestAnHonestCommitIsFoundBehindMoreForgeriesThanFitInABatch(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start(allPosts)
		a := w.account()
		w.directory.answer(http.StatusServiceUnavailable)
		for range 12 {
			w.send(a.Forge(simnet.WrongKey, simnet.Post(strings.Repeat("x", 500_000))).Frame)
		}
		w.send(post(a, "honest"))
		w.want(moment)
		w.directory.answer(0)
		w.want(5*time.Second, "honest")
	})
}

func TestACommitUnderAKeyThatIsGoneBecomesAGap(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start(allPosts)
		a := w.net.NewAccount("")
		old := post(a, "old")
		a.RotateKey(simnet.K256)
		w.directory.publish(a.DID, a.PublicKey)
		w.send(old, post(a, "new"))
		w.want(moment, "unverified", "new")
	})
}

func TestAnAnnouncedKeyIsWaitedForWithTheMarkersBehindIt(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.account()
		w.start(match.Filter{DIDs: []string{a.DID}})
		a.RotateKey(simnet.K256)
		w.send(marker("#identity", a), post(a, "a"), marker("#account", a))
		w.want(time.Minute, "identity")
		w.restart()
		w.send(marker("#identity", a))
		w.want(time.Minute)
		w.directory.publish(a.DID, a.PublicKey)
		w.want(time.Minute, "a", "account", "identity")
	})
}

func TestAnIdentityEventWaitsBrieflyForItsDID(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start(match.Filter{Kinds: []string{"identity"}})
		w.send(marker("#identity", w.net.NewAccount("")))
		w.want(2 * time.Second)
		w.want(10*time.Second, "identity")
	})
}

func TestAStreamOfForgeriesCausesFewLookupsAndGaps(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start(allPosts)
		a := w.account()
		const forgeries = 120
		for range forgeries {
			w.send(forged(a))
			time.Sleep(5 * time.Second)
		}
		var dropped int
		gaps := w.queuedAfter(15 * time.Minute)
		for _, e := range gaps {
			dropped += e.Gap.Dropped
		}
		if dropped != forgeries || len(gaps) > 12 || w.directory.requestCount() > 45 {
			t.Errorf("%d gaps account for %d commits, after %d look-ups", len(gaps), dropped, w.directory.requestCount())
		}
	})
}

func TestWithheldOperationsBecomeAGapForAFilterWithoutDIDs(t *testing.T) {
	for name, spoil := range map[string]func(simnet.Frame){
		"the host calls it too big": func(f simnet.Frame) { f.Body["tooBig"], f.Body["ops"] = true, []simnet.FrameOp{} },
		"one of two is left out":    func(f simnet.Frame) { f.Body["ops"] = f.Body["ops"].([]simnet.FrameOp)[:1] },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.start(allPosts)
				a := w.account()
				frame := a.Withhold(note("a"), note("b")).Frame
				spoil(frame)
				w.send(frame)
				if got := w.queuedAfter(moment); len(got) == 0 || got[0].Gap.Reason != "unverified" || got[0].DID != a.DID {
					t.Errorf("queued %+v", got)
				}
			})
		})
	}
}
