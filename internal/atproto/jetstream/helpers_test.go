package jetstream

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/hookd/hookd/internal/simnet"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A world is a simulated network, its Jetstream server and a client of that.
type world struct {
	*simnet.Network
	t      testing.TB
	ctx    context.Context
	server *simnet.Jetstream
	client *Client
	alice  *simnet.Account

	mu       sync.Mutex
	rejected []string
	retried  []error
}

func newWorld(t testing.TB, o simnet.JetstreamOptions) *world {
	t.Helper()
	network, err := simnet.New(simnet.Options{KeepEvents: 1})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(network.Close)
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	w := &world{Network: network, t: t, ctx: ctx, server: network.EnableJetstream(o), alice: network.NewAccount("alice.test")}
	w.client = &Client{
		URL: network.URL, Key: o.Key,
		OnReject: func(reason string) { w.rejected = append(w.rejected, reason) },
		OnRetry: func(err error) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.retried = append(w.retried, err)
		},
	}
	return w
}

// post has alice write count posts, which take one seq each.
func (w *world) post(count int) {
	w.alice.Fill(count, func(i int) simnet.Op { return simnet.Post(fmt.Sprint("post ", i)) })
}

func (w *world) archive(f Filter, after, before int64) (events []*Event, tip int64, err error) {
	tip, err = w.client.Archive(w.ctx, f, after, before, func(e *Event) error {
		events = append(events, e)
		return nil
	}, nil)
	return events, tip, err
}

// wantArchive checks that the whole archive is exactly the seqs from 1 to last.
func (w *world) wantArchive(last int64) {
	w.t.Helper()
	events, tip, err := w.archive(Filter{}, 0, 0)
	if err != nil || tip != last {
		w.t.Fatalf("tip %d, want %d; error %v", tip, last, err)
	}
	wantSeqs(w.t, events, span(1, last)...)
}

func span(first, last int64) (seqs []int64) {
	for seq := first; seq <= last; seq++ {
		seqs = append(seqs, seq)
	}
	return seqs
}

func wantSeqs(t testing.TB, events []*Event, want ...int64) {
	t.Helper()
	var got []int64
	for _, e := range events {
		got = append(got, e.Seq)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got seqs %v, want %v", got, want)
	}
}

// segments seals count segments of so many posts each.
func (w *world) segments(count, posts int) {
	for range count {
		w.post(posts)
		w.server.Seal()
	}
}

// answer has the server reply to one method with a fixed body.
func (w *world) answer(method string, header http.Header, body []byte) {
	w.server.Intercept(func(rw http.ResponseWriter, r *http.Request) bool {
		if !strings.HasSuffix(r.URL.Path, method) {
			return false
		}
		maps.Copy(rw.Header(), header)
		_, _ = rw.Write(body)
		return true
	})
}

// firstSegment downloads a file as it is.
func (w *world) firstSegment() []byte {
	w.t.Helper()
	file, err := w.client.fetch(w.ctx, request{method: "getSegment", query: url.Values{"name": {"seg_0000000000.jss"}}})
	if err != nil {
		w.t.Fatal(err)
	}
	return file
}
