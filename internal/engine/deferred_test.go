package engine

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/match"
)

var saysYes = match.Filter{DIDs: []string{alice}, Where: `record.text.startsWith("yes")`}

func (w *world) exhaustBudget(number uint64) {
	w.registry.Budget(w.registry.ByNumber(number)).Spend(100 * time.Millisecond)
}

func TestAnOwnerWithoutBudgetIsLateAndLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, t.TempDir())
		guest, admin := w.subscribeAs(bob, nil, saysYes), w.subscribe(nil, saysYes)
		w.live(w.commit(alice, event.Create, "before", "yes"))
		w.want(guest, "create before")
		w.exhaustBudget(guest)
		w.live(
			w.commit(alice, event.Create, "a", "yes"), w.commit(alice, event.Create, "b", "no"),
			w.commit(alice, event.Update, "before", "no"), w.commit(alice, event.Update, "b", "no again"),
		)
		time.Sleep(time.Minute)
		w.restart()
		w.live(w.commit(alice, event.Create, "c", "yes"), w.commit(alice, event.Delete, "a", ""), w.commit(alice, event.Delete, "b", ""))
		later := []string{"create a", "update before", "create c", "delete a"}
		w.want(admin, append([]string{"create before"}, later...)...)
		w.want(guest)
		if lag, _ := w.DeferredLag(w.registry.ByNumber(guest)); lag != time.Minute {
			t.Errorf("the lag is %v", lag)
		}
		w.exhaustBudget(guest)
		w.releaseAll(guest)
		w.want(guest, later...)

		time.Sleep(time.Minute)
		w.live(w.commit(alice, event.Delete, "c", ""))
		w.want(guest, "delete c")
	})
}

func TestDeferredEventsLeaveRoomForOthersHistory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, t.TempDir())
		guest := w.subscribeAs(bob, nil, saysYes)
		w.exhaustBudget(guest)
		for range 20 {
			w.live(w.commit(alice, event.Create, "a", strings.Repeat("no", 100_000)))
		}
		w.want(guest, "gap expired")
		if _, held := w.db.HeldSize(); held > w.db.MaxBytes()/10 {
			t.Errorf("%d bytes are held", held)
		}
	})
}
