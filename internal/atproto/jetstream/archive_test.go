package jetstream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/simnet"
)

// The property: whatever the filter, bounds, block size and page size, exactly the matching events come.
func TestArchiveAppliesFiltersAndBoundsExactly(t *testing.T) {
	collections := []string{"app.bsky.feed.post", "app.bsky.feed.like", "app.bsky.feedback.note", "com.example.note"}
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 0))
		some := func(values ...string) []string {
			return slices.DeleteFunc(slices.Clone(values), func(string) bool { return random.IntN(3) > 0 })
		}
		w := newWorld(t, simnet.JetstreamOptions{BlockRows: 1 + random.IntN(4), PageSize: 1 + random.IntN(3)})
		accounts := w.NewAccounts(3)
		var all []Event
		for seq := range int64(60) {
			a := accounts[random.IntN(len(accounts))]
			e := Event{Seq: seq + 1, DID: a.DID, Kind: "identity"}
			if random.IntN(6) == 0 {
				a.EmitIdentity()
			} else {
				e.Kind, e.Collection = "commit", collections[random.IntN(len(collections))]
				a.Fill(1, func(int) simnet.Op { return simnet.Create(e.Collection, simnet.Record{}) })
			}
			if all = append(all, e); seq%15 == 14 {
				w.server.Seal()
			}
		}
		for range 15 {
			f := Filter{DIDs: some(accounts[0].DID, accounts[1].DID), Collections: some("app.bsky.feed.*", collections[0], collections[3]), Kinds: some("commit")}
			after, before := random.Int64N(30), 30+random.Int64N(40)
			var want []int64
			for _, e := range all[after:min(before, 60)] {
				inFeed := slices.Contains(collections[:2], e.Collection) && slices.Contains(f.Collections, "app.bsky.feed.*")
				if allows(f.DIDs, e.DID) && allows(f.Kinds, e.Kind) && (e.Kind != "commit" || inFeed || allows(f.Collections, e.Collection)) {
					want = append(want, e.Seq)
				}
			}
			events, tip, err := w.archive(f, after, before)
			if err != nil || tip != min(before, 60) {
				t.Fatalf("seed %d, %+v in (%d, %d]: tip %d, error %v", seed, f, after, before, tip, err)
			}
			wantSeqs(t, events, want...)
		}
	}
}

func allows(list []string, value string) bool { return len(list) == 0 || slices.Contains(list, value) }

func TestPagesStayPinnedToTheFirstTip(t *testing.T) {
	w := newWorld(t, simnet.JetstreamOptions{BlockRows: 2, PageSize: 1})
	w.segments(5, 4)
	w.server.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if w.server.Requests("planSnapshot") > 1 && r.Method == http.MethodPost {
			w.segments(1, 1)
		}
		return false
	})
	w.wantArchive(20)
	if pages := w.server.Requests("planSnapshot"); pages != 5 {
		t.Errorf("asked for %d pages", pages)
	}
}

func TestNothingSealedPastTheCursor(t *testing.T) {
	w := newWorld(t, simnet.JetstreamOptions{})
	w.wantArchive(0)
	w.segments(1, 3)
	w.post(5)
	if events, tip, err := w.archive(Filter{}, 6, 0); len(events) != 0 || tip != 6 || err != nil {
		t.Errorf("got %d events, tip %d, %v", len(events), tip, err)
	}
}

func TestProgressIsACheckpoint(t *testing.T) {
	w := newWorld(t, simnet.JetstreamOptions{BlockRows: 3})
	w.segments(3, 10)
	var events []*Event
	var saved int64
	for err := io.EOF; err != nil; {
		_, err = w.client.Archive(w.ctx, Filter{}, saved, 0,
			func(e *Event) error { events = append(events, e); return nil },
			func(through, _ int64) error {
				if through == saved {
					return nil
				}
				saved = through
				return io.EOF
			})
		if err != nil && err != io.EOF { //nolint:errorlint // it must come back unwrapped
			t.Fatal(err)
		}
	}
	wantSeqs(t, events, span(1, 30)...)
}

func TestBlocksDownloadInParallelAndArriveInOrder(t *testing.T) {
	w := newWorld(t, simnet.JetstreamOptions{BlockRows: 1})
	w.segments(1, 10)
	lastAsked := make(chan struct{})
	w.server.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		switch r.FormValue("blockIndex") {
		case "0":
			<-lastAsked
		case "2":
			close(lastAsked)
		}
		return false
	})
	events, _, err := w.archive(Filter{}, 0, 3)
	if err != nil {
		t.Fatal(err)
	}
	wantSeqs(t, events, 1, 2, 3)
}

func TestBlockTooLargeToHoldIsStreamed(t *testing.T) {
	w := newWorld(t, simnet.JetstreamOptions{BlockRows: 6})
	noise := make([]byte, maxPayload)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for _, size := range []int{3 << 20, maxPayload, 2 << 20, 1, 1, 1} {
		w.alice.Fill(1, func(int) simnet.Op { return simnet.Create("com.example.file", simnet.Record{"data": noise[:size]}) })
	}
	w.segments(1, 1)
	for _, before := range []int64{0, 6} { // by segment, then by block
		w.rejected = nil
		events, _, err := w.archive(Filter{}, 0, before)
		if err != nil || !slices.Equal(w.rejected, []string{"too_big"}) {
			t.Fatalf("rejected %q, error %v", w.rejected, err)
		}
		if wantSeqs(t, events[:5], 1, 3, 4, 5, 6); !slices.Equal(events[1].Record, w.alice.Records()[3].Block) {
			t.Error("the record after the skipped one is wrong")
		}
	}
}

func TestSeqBefore(t *testing.T) {
	w := newWorld(t, simnet.JetstreamOptions{PageSize: 2})
	for range 5 {
		w.segments(1, 2)
	}
	events, _, _ := w.archive(Filter{}, 0, 0)
	for since, want := range map[time.Time]int64{{}: 0, events[1].Witnessed: 0, events[7].Witnessed: 6, time.Now().Add(time.Hour): 10} {
		if got, err := w.client.SeqBefore(w.ctx, since); got != want || err != nil {
			t.Errorf("before %v: got %d, %v; want %d", since, got, err, want)
		}
	}
}

func TestKey(t *testing.T) {
	w := newWorld(t, simnet.JetstreamOptions{Key: "sesame"})
	w.segments(1, 2)
	for key, want := range map[string]string{"": "set --jetstream-key", "wrong": "was refused", "two words": "has a space"} {
		w.client.Key = key
		_, _, err := w.archive(Filter{}, 0, 0)
		for _, err := range []error{err, w.client.CheckKey(w.ctx)} {
			if !errors.Is(err, ErrKey) || !strings.Contains(err.Error(), want) || len(w.retried) > 0 {
				t.Errorf("key %q: %v, after %d retries", key, err, len(w.retried))
			}
		}
	}
	w.client.Key = " Bearer sesame\n"
	w.wantArchive(2)

	w.server.Intercept(func(rw http.ResponseWriter, r *http.Request) bool {
		rw.WriteHeader(http.StatusForbidden)
		fmt.Fprintf(rw, `{"error": "revoked", "message": %q}`, r.Header.Get("Authorization"))
		return true
	})
	if err := w.client.CheckKey(w.ctx); !strings.Contains(err.Error(), "Bearer [key]") {
		t.Errorf("the archive's error is %v", err)
	}
	if err := w.client.Tail(w.ctx, Filter{}, 0, nil, nil); strings.Contains(err.Error(), "Bearer") {
		t.Errorf("the socket was sent the key: %v", err)
	}
}

func TestBadPlansAreNotRetried(t *testing.T) {
	const start = `{"sealedTipSeq": 9, "plannedThroughSeq": 9, "segments": [{"name": "seg_0000000000.jss", `
	w := newWorld(t, simnet.JetstreamOptions{})
	for plan, want := range map[string]string{
		`<html>`: "not a Jetstream v2 answer",
		`{}`:     "no sealedTipSeq",
		`{"sealedTipSeq": 9, "plannedThroughSeq": 4}`:                      "did not advance past 4",
		start + `"mode": "torrent"}]}`:                                     "unknown mode",
		start + `"mode": "blocks", "blocks": [{"first": 2, "last": 1}]}]}`: "impossible block range",
		start + `"mode": "segment"}]}`:                                     "SegmentNotFound",
	} {
		w.answer("planSnapshot", nil, []byte(plan))
		if _, _, err := w.archive(Filter{}, 0, 0); err == nil || !strings.Contains(err.Error(), want) || len(w.retried) > 0 {
			t.Errorf("%s: got %v, want %q", plan, err, want)
		}
	}
}

func TestCancellingEndsARetry(t *testing.T) {
	w := newWorld(t, simnet.JetstreamOptions{})
	w.segments(2, 2)
	w.server.Fail("getSegment", http.StatusServiceUnavailable)
	var cancel func()
	w.ctx, cancel = context.WithCancel(w.ctx)
	w.client.OnRetry = func(error) { cancel() }
	if _, _, err := w.archive(Filter{}, 0, 0); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
