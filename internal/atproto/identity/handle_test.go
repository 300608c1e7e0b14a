package identity

import (
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/atproto/syntax"
)

const (
	aliceHandle = "alice.example.com"
	aliceTXT    = "_atproto.alice.example.com."
	aliceSite   = "https://alice.example.com/.well-known/atproto-did"
)

func (w *world) wantAccount(typed, want string) {
	w.t.Helper()
	if did, err := w.Account(w.t.Context(), typed); did != want || err != nil {
		w.t.Fatalf("Account(%q) = %q, %v; want %s", typed, did, err, want)
	}
}

func TestAccountTakesWhatPeopleTypeAndAsksOnce(t *testing.T) {
	inWorld(t, Options{}, func(w *world) {
		w.txt[aliceTXT] = []string{"v=spf1 -all", "did=" + alice, "did=" + alice}
		w.wantAccount(" "+alice+"\n", alice)
		w.wantRequests(0)
		for _, typed := range []string{aliceHandle, " @Alice.Example.COM ", "https://bsky.app/profile/alice.example.com/", "at://alice.example.com"} {
			w.wantAccount(typed, alice)
		}
		w.wantRequests(2)
	})
}

func TestHandleFallsBackToItsWebsite(t *testing.T) {
	inWorld(t, Options{}, func(w *world) {
		w.txt[aliceTXT] = nil
		w.serve(aliceSite, reply{status: 302, header: http.Header{"Location": {"https://www.example.com/did"}}})
		w.serve("https://www.example.com/did", reply{body: alice + "\r\n"})
		w.wantAccount(aliceHandle, alice)
	})
}

func TestAccountSaysWhichStepFailed(t *testing.T) {
	pointAt := func(dids ...string) func(*world) {
		return func(w *world) {
			for _, did := range dids {
				w.txt[aliceTXT] = append(w.txt[aliceTXT], "did="+did)
			}
		}
	}
	for want, arrange := range map[string]func(*world){
		"by DNS, _atproto.alice.example.com has no TXT record": pointAt("nonsense"),
		"atproto-did, alice.example.com answered 404":          pointAt(),
		"more than one DID":                          pointAt(alice, bob),
		"that DID document claims bob.example.com":   pointAt(bob),
		"its DID document could not be fetched":      pointAt("did:plc:nobody"),
		"claims no handle":                           func(w *world) { pointAt(alice)(w); w.publish(alice, oldKey, "") },
		"failed or timed out":                        func(w *world) { w.txt[aliceTXT] = nil },
		"the answer is not a DID":                    func(w *world) { w.serve(aliceSite, reply{body: "<html>"}) },
		"no address was found for alice.example.com": func(w *world) { w.serve(aliceSite, reply{err: &net.DNSError{Server: "10.0.0.2:53"}}) },
		"no address was found for host.example.com": func(w *world) {
			pointAt("did:web:host.example.com")(w)
			w.serve("https://host.example.com/.well-known/did.json", reply{err: &net.DNSError{Server: "10.0.0.2:53"}})
		},
	} {
		inWorld(t, Options{}, func(w *world) {
			arrange(w)
			_, err := w.Account(w.t.Context(), aliceHandle)
			if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "10.0.0.2") {
				t.Errorf("got %v, want %q", err, want)
			}
		})
	}
}

func TestReservedHandlesGoOnlyToAHandleResolver(t *testing.T) {
	inWorld(t, Options{}, func(w *world) {
		for _, handle := range []string{"alice.test", "a.invalid", "a.example", "a.LOCAL", "a.internal", "a.onion", syntax.InvalidHandle} {
			if _, err := w.Account(w.t.Context(), handle); err == nil {
				t.Errorf("%s resolved", handle)
			}
		}
		w.wantRequests(0)
	})
	inWorld(t, Options{HandleResolver: "https://pds.test"}, func(w *world) {
		w.publish(alice, oldKey, "Alice.test")
		w.serve("https://pds.test/xrpc/com.atproto.identity.resolveHandle?handle=alice.test", reply{body: `{"did": "did:plc:alice"}`})
		w.wantAccount("alice.test", alice)
		if _, err := w.Account(w.t.Context(), aliceHandle); err == nil || !strings.Contains(err.Error(), "at the handle resolver") {
			t.Errorf("got %v", err)
		}
		w.wantRequests(3)
	})
}

func TestHandleMovesBetweenAccounts(t *testing.T) {
	for name, notice := range map[string]func(*world){
		"announced":   func(w *world) { w.Invalidate(alice) },
		"unannounced": func(*world) { time.Sleep(maxHandleAge) },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, Options{}, func(w *world) {
				w.txt[aliceTXT] = []string{"did=" + alice}
				w.wantAccount(aliceHandle, alice)
				w.wantKey(bob, oldKey) // so the cached document predates the move
				time.Sleep(time.Second)

				w.txt[aliceTXT] = []string{"did=" + bob}
				w.publish(bob, oldKey, aliceHandle)
				notice(w)
				w.wantAccount(aliceHandle, bob)
				for did, want := range map[string]string{alice: syntax.InvalidHandle, bob: aliceHandle} {
					if got := w.VerifiedHandle(w.t.Context(), w.wantKey(did, oldKey)); got != want {
						t.Errorf("%s has the handle %s, want %s", did, got, want)
					}
				}
			})
		})
	}
}

func TestVerifiedHandleDoesNotWaitLong(t *testing.T) {
	inWorld(t, Options{}, func(w *world) {
		w.txt[aliceTXT] = nil
		w.serve(aliceSite, reply{body: alice, delay: time.Hour})
		began := time.Now()
		if got := w.VerifiedHandle(w.t.Context(), w.wantKey(alice, oldKey)); got != syntax.InvalidHandle || time.Since(began) != verifyTimeout {
			t.Errorf("got %s after %v", got, time.Since(began))
		}
	})
}
