package identity

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/verify"
)

func TestResolvesEveryKindOfKeyOverSockets(t *testing.T) {
	network := newNetwork(t)
	o := Options{PLC: network.URL, HandleResolver: network.URL + "/", Cache: memoryCache{}}
	for i, options := range [][]simnet.AccountOption{
		{}, {simnet.WithLegacyKey()}, {simnet.WithCurve(simnet.P256)}, {simnet.WithCurve(simnet.P256), simnet.WithLegacyKey()},
	} {
		a := network.NewAccount(fmt.Sprintf("user%d.test", i), options...)
		key, err := verify.ParseKey(a.PublicKey())
		if err != nil {
			t.Fatal(err)
		}
		for _, source := range []string{"directory", "disk"} {
			r := New(o)
			did, err := r.Account(t.Context(), a.Handle())
			id, _ := r.Cached(did)
			r.Close()
			if err != nil || id == nil || id.DID != a.DID || *id.Key != *key || id.LabelKey != nil || id.PDS != network.URL {
				t.Errorf("account %d from the %s: %+v, %v", i, source, id, err)
			}
		}
		if n := network.PLC.Requests(a.DID); n != 1 {
			t.Errorf("account %d was looked up %d times", i, n)
		}
	}
}

func TestLookupsAreMergedAndShareNoFate(t *testing.T) {
	inWorld(t, Options{}, func(w *world) {
		w.serveDID(alice, reply{body: documentOf(alice, oldKey, ""), delay: 5 * time.Second})
		began := time.Now()
		impatient, cancel := context.WithTimeout(w.t.Context(), time.Second)
		defer cancel()
		var callers sync.WaitGroup
		callers.Go(func() {
			if _, err := w.Resolve(impatient, alice, false); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("the caller that gave up got %v", err)
			}
		})
		synctest.Wait()
		for range 50 {
			callers.Go(func() { w.wantKey(alice, oldKey) })
		}
		w.wantKey(bob, oldKey)
		if time.Since(began) != 0 {
			t.Errorf("another account waited %v", time.Since(began))
		}
		callers.Wait()
		w.wantRequests(2)
	})
}

func TestRateLimitServesUrgentLookupsFirst(t *testing.T) {
	inWorld(t, Options{PLCRate: 1}, func(w *world) {
		var callers sync.WaitGroup
		ask := func(ctx context.Context, name string, urgent bool) {
			callers.Go(func() { _, _ = w.Resolve(ctx, "did:plc:"+name, urgent) })
			synctest.Wait()
		}
		began := time.Now()
		leaving, leave := context.WithCancel(w.t.Context())
		ask(w.t.Context(), "a", false)
		ask(leaving, "unwanted", false)
		for _, name := range []string{"b", "c", "d"} {
			ask(w.t.Context(), name, false)
		}
		ask(w.t.Context(), "e", true)
		ask(w.t.Context(), "d", true)
		leave()
		callers.Wait()
		order := strings.ReplaceAll(strings.Join(w.asked(), ""), directory+"/did:plc:", "")
		if order != "aedbc" || time.Since(began) != 4*time.Second {
			t.Errorf("looked up %q in %v", order, time.Since(began))
		}
	})
}

func TestOnlyTheHostsWordMeansNotFound(t *testing.T) {
	for name, tt := range map[string]struct {
		reply   reply
		missing bool
	}{
		"404":               {reply{status: 404}, true},
		"tombstoned":        {reply{status: 410}, true},
		"500":               {reply{status: 500}, false},
		"403 from a proxy":  {reply{status: 403}, false},
		"no answer":         {reply{delay: time.Hour}, false},
		"a captive portal":  {reply{body: "<html>"}, false},
		"another's":         {reply{body: documentOf(bob, oldKey, "")}, false},
		"an oversized body": {reply{body: documentOf(alice, oldKey, "") + strings.Repeat(" ", maxBody)}, false},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, Options{}, func(w *world) {
				w.serveDID(alice, tt.reply)
				_, err := w.Resolve(w.t.Context(), alice, false)
				_, cached := w.Cached(alice)
				if err == nil || errors.Is(err, ErrNotFound) != tt.missing || errors.Is(cached, ErrNotFound) != tt.missing {
					t.Fatalf("Resolve: %v; Cached: %v", err, cached)
				}
				if failed := w.Stats().Failures == 1; failed == tt.missing {
					t.Errorf("counted %+v", w.Stats())
				}
				w.publish(alice, oldKey, "")
				if tt.missing {
					time.Sleep(firstWait) // deleted DIDs come back
				}
				w.wantKey(alice, oldKey)
			})
		})
	}
}

func TestTooManyRequestsPausesOnlyTheHostThatSaidSo(t *testing.T) {
	busy := reply{status: 429, header: http.Header{"Retry-After": {"30"}}}
	inWorld(t, Options{}, func(w *world) {
		w.serveDID(alice, busy)
		w.serve("https://busy.example.com/.well-known/did.json", busy)
		w.serve("https://calm.example.com/.well-known/did.json", reply{body: documentOf("did:web:calm.example.com", oldKey, "")})
		began := time.Now()
		for _, did := range []string{alice, "did:web:busy.example.com", "did:web:busy.example.com"} {
			if _, err := w.Resolve(w.t.Context(), did, false); err == nil || errors.Is(err, ErrNotFound) {
				t.Fatalf("%s: %v", did, err)
			}
		}
		w.wantRequests(2)
		w.wantUnknown("did:web:busy.example.com")
		w.wantKey("did:web:calm.example.com", oldKey)
		calm := time.Since(began)
		w.wantKey(bob, oldKey)
		if calm != 0 || time.Since(began) != 30*time.Second {
			t.Errorf("another host waited %v, and the directory %v", calm, time.Since(began))
		}
	})
}

func TestWhereDocumentsAreFetched(t *testing.T) {
	for did, want := range map[string]string{
		"did:web:example.com":          "https://example.com/.well-known/did.json",
		"did:web:localhost%3A8080":     "http://localhost:8080/.well-known/did.json",
		"did:web:example.com%3A8080":   "",
		"did:web:localhost%3A99999":    "",
		"did:web:example.com:user:bob": "",
		"did:web:example.com%2Fadmin":  "",
		"did:web:192.0.2.1":            "",
		"did:web:db.internal":          "",
		"did:web:printer.LOCAL":        "",
		"did:key:" + oldKey:            "",
		"did:plc:a/../export":          "",
	} {
		inWorld(t, Options{}, func(w *world) {
			_, err := w.Resolve(w.t.Context(), did, false)
			if got := strings.Join(w.asked(), " "); got != want || !errors.Is(err, ErrNotFound) {
				t.Errorf("%s: asked %q, want %q; error %v", did, got, want, err)
			}
		})
	}
}

func TestOldIdentityIsRefreshedInTheBackgroundThenExpires(t *testing.T) {
	inWorld(t, Options{}, func(w *world) {
		w.wantKey(alice, oldKey)
		w.publish(alice, newKey, "")
		time.Sleep(refreshAfter)
		w.restart()
		if id, _ := w.Cached(alice); !hasKey(id, oldKey) {
			t.Fatalf("after a restart, Cached gave %+v", id)
		}
		w.wantRequests(2)
		w.wantKey(alice, newKey)

		w.serveDID(alice, reply{status: 503})
		time.Sleep(refreshAfter)
		for range 10 {
			w.wantKey(alice, newKey)
			w.wantRequests(3)
		}
		time.Sleep(expireAfter)
		w.wantUnknown(alice)
	})
}

func TestMemoryIsBoundedAndTheDiskHoldsTheRest(t *testing.T) {
	inWorld(t, Options{}, func(w *world) {
		w.wantKey(alice, oldKey)
		for i := range tableSize {
			did := fmt.Sprint("did:plc:", i)
			w.disk[did] = w.disk[alice]
			if id, _ := w.Cached(did); id.DID != did {
				t.Fatalf("%s is cached as %s", did, id.DID)
			}
		}
		if w.recent.Len() != tableSize || w.recent.Contains(alice) {
			t.Errorf("%d identities are in memory", w.recent.Len())
		}
		w.wantKey(alice, oldKey)
		w.wantRequests(1)

		w.disk[bob] = []byte("from another version")
		w.wantKey(bob, oldKey)
	})
}

func TestCloseEndsQueuedAndRunningLookups(t *testing.T) {
	inWorld(t, Options{PLCRate: 0.1}, func(w *world) {
		w.serveDID(alice, reply{delay: time.Hour})
		errs := make([]error, 2)
		var callers sync.WaitGroup
		for i, did := range []string{alice, bob} {
			callers.Go(func() { _, errs[i] = w.Resolve(w.t.Context(), did, false) })
			synctest.Wait()
		}
		w.Close()
		callers.Wait()
		if !slices.Equal(errs, []error{errClosed, errClosed}) {
			t.Errorf("got %v", errs)
		}
	})
}
