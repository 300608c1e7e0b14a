package deliver_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/internal/guard"
	"github.com/hookd/hookd/store"
)

// A drained queue says when it has nothing left.
type drained struct {
	*sub
	done chan struct{}
}

func (q drained) Log(deliver.Attempt) {}

func (q drained) Ack(through uint64, delivered int) {
	if q.sub.Ack(through, delivered); q.Stats().Queued == 0 {
		close(q.done)
	}
}

// backlog stores events of 700 bytes, and returns a function that delivers them all over loopback.
func backlog(tb testing.TB, events int, url string) (drain func()) {
	st, err := store.Open(tb.TempDir(), store.Options{MaxBytes: 8 << 30})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { st.Close() })
	q := drained{&sub{}, make(chan struct{})}
	err = st.Update(func(tx *store.Tx) { q.Queue = tx.NewQueue() })
	event := store.Message{Body: fmt.Appendf(nil, `{"text":%q}`, strings.Repeat("x", 689))}
	for ; events > 0 && err == nil; events -= 1000 {
		err = st.Update(func(tx *store.Tx) {
			for range min(events, 1000) {
				tx.Append(event, q.ID())
			}
		})
	}
	if err != nil {
		tb.Fatal(err)
	}
	return func() {
		d := deliver.New(deliver.Options{Client: guard.Policy{AllowPrivate: true}.Client()})
		d.Set(deliver.Target{ID: "sub_1", URL: url, Secret: secret}, q, nil)
		<-q.done
		d.Close(context.Background())
	}
}

func TestBatchesShareAConnection(t *testing.T) {
	var connections, verified atomic.Int32
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); verify(secret, &request{Request: r, body: body}) == nil {
			verified.Add(1)
		}
		_, _ = io.WriteString(w, "thanks")
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	backlog(t, 1000, server.URL)()
	if verified.Load() != 10 || connections.Load() != 1 {
		t.Errorf("%d requests verified, on %d connections", verified.Load(), connections.Load())
	}
}

// BenchmarkDrain gives the time for each event of a backlog, the receiver's included.
func BenchmarkDrain(b *testing.B) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
	}))
	defer server.Close()
	drain := backlog(b, b.N, server.URL)
	b.ReportAllocs()
	b.ResetTimer()
	drain()
}
