package identity

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

func TestOutageIsLoggedOnceAndDrawsFewRequests(t *testing.T) {
	for name, answer := range map[string]reply{
		"503":                {status: 503},
		"a firewall":         {status: 403},
		"a login page":       {body: "<html>"},
		"connection refused": {err: syscall.ECONNREFUSED},
		"silence":            {delay: time.Hour},
	} {
		var log bytes.Buffer
		inWorld(t, Options{PLCRate: 100, Log: slog.New(slog.NewTextHandler(&log, nil))}, func(w *world) {
			const callers, outage = 100, time.Minute
			known, back := w.wantKey(alice, oldKey), time.Now().Add(outage)
			var running sync.WaitGroup
			for i := range callers {
				did := fmt.Sprint("did:plc:n", i)
				w.serveDID(did, answer)
				time.AfterFunc(outage, func() { w.publish(did, newKey, "") })
				running.Go(func() {
					for ; ; time.Sleep(time.Second / 2) {
						_, err := w.Resolve(w.t.Context(), did, false)
						if err == nil {
							return
						}
						if _, cached := w.Cached(did); !errors.Is(err, ErrOutage) || errors.Is(err, ErrNotFound) || cached != nil {
							t.Errorf("%s: got %v, and Cached gives %v", name, err, cached)
							return
						}
					}
				})
			}
			time.Sleep(outage - time.Second)
			if id, _ := w.Cached(alice); id != known || len(w.asked()) > 2*callers || w.Stats().Lookups != uint64(len(w.asked())) {
				t.Errorf("%s: %d requests, counted as %d; Cached gives %+v", name, len(w.asked()), w.Stats().Lookups, id)
			}
			running.Wait()
			if late := time.Since(back); late > fetchTimeout+5*time.Second {
				t.Errorf("%s: recovered %v late", name, late)
			}
		})
		lines := strings.Split(strings.TrimSpace(log.String()), "\n")
		if len(lines) != 2 || !strings.Contains(lines[0], "WARN") || !strings.Contains(lines[0], "error=") || !strings.Contains(lines[1], "answering again") {
			t.Errorf("%s: logged %.500q", name, lines)
		}
	}
}

func TestStrangersCannotFakeAnOutage(t *testing.T) {
	inWorld(t, Options{}, func(w *world) {
		for i := range 20 {
			w.serve(fmt.Sprintf("https://host%d.example.com/.well-known/did.json", i), reply{status: 500})
			w.serveDID(fmt.Sprint("did:plc:a:b", i), reply{status: 403})
		}
		for _, format := range []string{"did:plc:missing%d", "did:web:host%d.example.com", "did:plc:a:b%d"} {
			for i := range 20 {
				if _, err := w.Resolve(w.t.Context(), fmt.Sprintf(format, i), false); err == nil || errors.Is(err, ErrOutage) {
					t.Fatalf("%s: got %v", format, err)
				}
			}
		}
		w.wantKey(alice, oldKey)
	})
}

func TestHandleResolverOutageIsNotAnUnknownHandle(t *testing.T) {
	for status, want := range map[int]bool{400: false, 404: false, 429: true, 502: true} {
		inWorld(t, Options{HandleResolver: "https://pds.test"}, func(w *world) {
			w.serve("https://pds.test/xrpc/com.atproto.identity.resolveHandle?handle=alice.test", reply{status: status})
			if _, err := w.Account(w.t.Context(), "alice.test"); err == nil || errors.Is(err, ErrOutage) != want {
				t.Errorf("%d: got %v", status, err)
			}
		})
	}
}

func TestMissingDIDIsNeverCachedForLong(t *testing.T) {
	for _, status := range []int{404, 410} {
		inWorld(t, Options{}, func(w *world) {
			w.wantKey(alice, oldKey)
			w.serveDID(alice, reply{status: status})
			w.refreshWaits(alice, 100)
			w.publish(alice, newKey, "")
			time.Sleep(30 * time.Second)
			w.wantUnknown(alice)
			w.wantKey(alice, newKey)
		})
	}
}
