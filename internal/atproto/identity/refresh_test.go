package identity

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

const carol = "did:plc:carol" // no test publishes her at its start

// refreshWaits calls Refresh count times, and returns how long each call took.
func (w *world) refreshWaits(did string, count int) (waits []time.Duration) {
	w.t.Helper()
	for range count {
		began, promised := time.Now(), max(time.Until(w.NextRefresh(did)), 0)
		_, _ = w.Refresh(w.t.Context(), did, false)
		if time.Since(began) != promised {
			w.t.Errorf("Refresh took %v, and NextRefresh promised %v", time.Since(began), promised)
		}
		waits = append(waits, time.Since(began))
	}
	return waits
}

func TestRefreshIsPacedWhateverTheAnswer(t *testing.T) {
	const ms, s = time.Millisecond, time.Second
	want := []time.Duration{0, 250 * ms, 500 * ms, s, 2 * s, 4 * s, 8 * s, 16 * s, 30 * s, 30 * s}
	for name, answer := range map[string]reply{
		"unchanged": {body: documentOf(alice, oldKey, aliceHandle)},
		"404":       {status: 404},
		"410":       {status: 410},
		"500":       {status: 500},
	} {
		inWorld(t, Options{}, func(w *world) {
			w.wantKey(alice, oldKey)
			w.serveDID(alice, answer)
			if got := w.refreshWaits(alice, len(want)); !slices.Equal(got, want) {
				t.Errorf("%s: waited %v", name, got)
			}
			if got := w.Stats().Lookups; got != uint64(1+len(want)) {
				t.Errorf("%s: %d look-ups", name, got)
			}
		})
	}
}

func TestWhatResetsThePace(t *testing.T) {
	for name, tt := range map[string]struct {
		happen func(*world)
		want   time.Duration // between the next two look-ups
	}{
		"nothing":            {func(*world) {}, maxWait},
		"nine quiet minutes": {func(*world) { time.Sleep(9 * time.Minute) }, maxWait},
		"ten quiet minutes":  {func(*world) { time.Sleep(10 * time.Minute) }, firstWait},
		"Invalidate":         {func(w *world) { w.Invalidate(alice) }, firstWait},
		"a changed document": {func(w *world) { w.publish(alice, newKey, "") }, firstWait},
	} {
		inWorld(t, Options{}, func(w *world) {
			w.refreshWaits(alice, 10)
			tt.happen(w)
			if got := w.refreshWaits(alice, 2)[1]; got != tt.want {
				t.Errorf("after %s: waited %v, want %v", name, got, tt.want)
			}
		})
	}
}

func TestRefreshKeepsServingTheOldIdentity(t *testing.T) {
	inWorld(t, Options{}, func(w *world) {
		old := w.wantKey(alice, oldKey)
		for _, answer := range []reply{{status: 503}, {body: documentOf(alice, oldKey, aliceHandle)}} {
			answer.delay = time.Second
			w.serveDID(alice, answer)
			var callers sync.WaitGroup
			for range 10 {
				callers.Go(func() {
					if id, err := w.Refresh(w.t.Context(), alice, false); (err != nil) != (answer.status == 503) || err == nil && id != old {
						t.Errorf("Refresh gave %p, %v; the old identity is %p", id, err, old)
					}
				})
			}
			time.Sleep(time.Second / 2)
			during, _ := w.Cached(alice)
			callers.Wait()
			if after, _ := w.Cached(alice); during != old || after != old {
				t.Errorf("Cached gave %p and then %p, want %p", during, after, old)
			}
		}
		w.wantRequests(3)

		w.publish(alice, oldKey, "new.example.com")
		if id, _ := w.Refresh(w.t.Context(), alice, false); id.Handle != "new.example.com" || id.Key != old.Key {
			t.Errorf("a new handle gave %+v, and the old key is %p", id, old.Key)
		}
		w.serveDID(alice, reply{status: 410})
		_, err := w.Refresh(w.t.Context(), alice, false)
		if _, cached := w.Cached(alice); !errors.Is(err, ErrNotFound) || !errors.Is(cached, ErrNotFound) || len(w.disk) > 0 {
			t.Errorf("a deleted DID gave %v, then %v", err, cached)
		}
	})
}

func TestUnchangedDocumentStillCountsAsFresh(t *testing.T) {
	inWorld(t, Options{}, func(w *world) {
		old := w.wantKey(alice, oldKey)
		time.Sleep(expireAfter)
		w.refreshWaits(alice, 1)
		if id, _ := w.Cached(alice); id != old {
			t.Errorf("Cached gave %+v", id)
		}
		w.restart()
		w.wantKey(alice, oldKey)
		w.wantRequests(2)
	})
}

func TestLateDIDIsFoundSoonWithFewLookups(t *testing.T) {
	for _, lag := range []time.Duration{300 * time.Millisecond, 5 * time.Second, 5 * time.Minute} {
		for name, find := range map[string]func(*Resolver, context.Context, string, bool) (*Identity, error){
			"Refresh": (*Resolver).Refresh, "Resolve": (*Resolver).Resolve,
		} {
			inWorld(t, Options{}, func(w *world) {
				time.AfterFunc(lag, func() { w.publish(carol, newKey, "") })
				began := time.Now()
				for {
					if _, err := find(w.Resolver, w.t.Context(), carol, false); err == nil {
						break
					}
					time.Sleep(10 * time.Millisecond)
				}
				id, err := w.Cached(carol)
				if late := time.Since(began) - lag; !hasKey(id, newKey) || late > min(lag+firstWait, maxWait) || len(w.asked()) > 20 {
					t.Errorf("%s with a lag of %v: %v late after %d requests; Cached gives %+v, %v", name, lag, late, len(w.asked()), id, err)
				}
			})
		}
	}
}

func TestRefreshObeysAHostsTooManyRequests(t *testing.T) {
	inWorld(t, Options{}, func(w *world) {
		const did = "did:web:busy.example.com"
		w.serve("https://busy.example.com/.well-known/did.json", reply{status: 429, header: http.Header{"Retry-After": {"90"}}})
		w.refreshWaits(did, 1)
		w.Invalidate(did)
		if got := w.refreshWaits(did, 1)[0]; got != 90*time.Second {
			t.Errorf("waited %v", got)
		}
	})
}

func TestWhatEndsTheWaitOfAnEarlyRefresh(t *testing.T) {
	for name, tt := range map[string]struct {
		happen func(*world, context.CancelFunc)
		want   error
	}{
		"Invalidate": {func(w *world, _ context.CancelFunc) { w.Invalidate(alice) }, nil},
		"cancel":     {func(_ *world, cancel context.CancelFunc) { cancel() }, context.Canceled},
		"Close":      {func(w *world, _ context.CancelFunc) { w.Close() }, errClosed},
	} {
		inWorld(t, Options{}, func(w *world) {
			w.refreshWaits(alice, 10)
			ctx, cancel := context.WithCancel(w.t.Context())
			defer cancel()
			go func() {
				synctest.Wait()
				tt.happen(w, cancel)
			}()
			began := time.Now()
			if _, err := w.Refresh(ctx, alice, true); !errors.Is(err, tt.want) || time.Since(began) != 0 {
				t.Errorf("%s: got %v after %v", name, err, time.Since(began))
			}
		})
	}
}
