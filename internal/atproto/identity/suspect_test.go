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
		if _, err := w.Resolve(w.t.Context(), carol, false); err == nil || w.Suspect(carol) {
			t.Fatal("a missing DID was found, or waited for")
		}
		w.Invalidate(carol)
		if w.suspicions.Len()+w.paces.Len()+len(w.disk) != 0 {
			t.Error("something is still cached")
		}
		w.publish(carol, newKey, "")
		w.wantKey(carol, newKey)
	})
}

func TestFailedSignaturesRefreshOnceInFiveMinutes(t *testing.T) {
	inWorld(t, Options{}, func(w *world) {
		w.wantKey(alice, oldKey)
		w.publish(alice, newKey, "")
		if first, second := w.Suspect(alice), w.Suspect(alice); !first || !second {
			t.Fatal("the verdict must wait until the key is fetched again")
		}
		w.wantUnknown(alice)
		w.wantKey(alice, newKey)
		for range 5 * 60 {
			if w.Suspect(alice) {
				t.Fatal("a second look-up was granted")
			}
			time.Sleep(time.Second)
		}
		w.wantRequests(2)
		if !w.Suspect(alice) {
			t.Error("no look-up was granted after five minutes")
		}
	})
}

func TestLaggingMirrorIsWaitedForButNotForEver(t *testing.T) {
	for _, lag := range []time.Duration{20 * time.Second, time.Hour} {
		inWorld(t, Options{}, func(w *world) {
			id := w.wantKey(alice, oldKey)
			defer time.AfterFunc(lag, func() { w.publish(alice, newKey, "") }).Stop()
			w.Invalidate(alice)
			began := time.Now()
			for !hasKey(id, newKey) && w.Suspect(alice) {
				id, _ = w.Resolve(w.t.Context(), alice, false)
			}
			if hasKey(id, newKey) != (lag < mirrorLag) || time.Since(began) > 2*mirrorLag || len(w.asked()) > 8 {
				t.Errorf("lag of %v: new key %v after %v and %d requests", lag, hasKey(id, newKey), time.Since(began), len(w.asked()))
			}
		})
	}
}

func TestForgeryDuringAnOutageDoesNotStopTheAccount(t *testing.T) {
	inWorld(t, Options{}, func(w *world) {
		w.wantKey(alice, oldKey)
		w.serveDID(alice, reply{status: 503})
		w.Suspect(alice)
		if id, err := w.Resolve(w.t.Context(), alice, false); err == nil {
			t.Fatalf("the suspended identity was served at once: %+v", id)
		}
		time.Sleep(maxSuspension)
		w.wantKey(alice, oldKey)
		if w.Suspect(alice) {
			t.Error("the same event would wait again")
		}
	})
}
