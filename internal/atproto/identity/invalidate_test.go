package identity

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestInvalidateOutlastsARestart(t *testing.T) {
	inWorld(t, Options{}, func(w *world) {
		w.wantKey(alice, oldKey)
		w.publish(alice, newKey, "")
		w.Invalidate(alice)
		w.wantUnknown(alice)
		w.restart()
		w.wantKey(alice, newKey)
	})
}

func TestInvalidateDiscardsAnAnswerOnItsWay(t *testing.T) {
	inWorld(t, Options{}, func(w *world) {
		w.serveDID(alice, reply{body: documentOf(alice, oldKey, ""), delay: time.Second})
		go func() {
			synctest.Wait()
			w.publish(alice, newKey, "")
			w.Invalidate(alice)
		}()
		w.wantKey(alice, newKey)
	})
}

func TestInvalidateRevivesAMissingDIDAndKeepsNothingOfStrangers(t *testing.T) {
	inWorld(t, Options{}, func(w *world) {
		if _, err := w.Resolve(w.t.Context(), carol, false); err == nil {
			t.Fatal("a missing DID was found")
		}
		w.Invalidate(carol)
		if w.paces.Len()+len(w.disk) != 0 {
			t.Error("something is still cached")
		}
		w.publish(carol, newKey, "")
		w.wantKey(carol, newKey)
	})
}

func TestRefreshIfDueNeverWaitsAndIsPaced(t *testing.T) {
	inWorld(t, Options{}, func(w *world) {
		w.wantKey(alice, oldKey)
		for range 10 {
			_, _ = w.RefreshIfDue(w.t.Context(), alice)
		}
		w.wantRequests(2)
		w.publish(alice, newKey, "")
		time.Sleep(firstWait)
		if id, err := w.RefreshIfDue(w.t.Context(), alice); !hasKey(id, newKey) {
			t.Errorf("got %+v, %v", id, err)
		}
	})
}
