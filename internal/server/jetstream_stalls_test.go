package server

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
)

// A stallingSocket brings nothing more after some bytes, until the stall has ended.
type stallingSocket struct {
	io.ReadWriteCloser
	left  int
	ended <-chan struct{}
}

func (s *stallingSocket) Read(b []byte) (int, error) {
	if s.left <= 0 {
		<-s.ended
	}
	size, err := s.ReadWriteCloser.Read(b[:min(len(b), 1024)])
	s.left -= size
	return size, err
}

// stallJetstream has Jetstream's first sockets stall for a while, each after so many bytes.
func (w *world) stallJetstream(after ...int) {
	target, err := url.Parse(w.net.URL)
	w.must(err)
	var sockets atomic.Int64
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ModifyResponse = func(answer *http.Response) error {
		socket, ok := answer.Body.(io.ReadWriteCloser)
		if !ok {
			return nil
		}
		if i := int(sockets.Add(1)) - 1; i < len(after) {
			stall, cancel := context.WithTimeout(answer.Request.Context(), 3*time.Second)
			w.Cleanup(cancel)
			answer.Body = &stallingSocket{socket, after[i], stall.Done()}
		}
		return nil
	}
	server := httptest.NewServer(proxy)
	w.Cleanup(server.Close)
	w.config.Jetstream = server.URL
}

// answerOnlyPings reports whether the request was for a socket.
func answerOnlyPings(w http.ResponseWriter, r *http.Request) bool {
	if r.Header.Get("Upgrade") == "" {
		return false
	}
	if conn, err := websocket.Accept(w, r, nil); err == nil {
		<-conn.CloseRead(r.Context()).Done()
	}
	return true
}

func TestHistoryDoesNotTakeAStalledSocketForItsEnd(t *testing.T) {
	t.Parallel()
	// The first socket is the one that looks for a goal.
	for name, stall := range map[string]func(*world, *simnet.Jetstream){
		"in a commit, twice":     func(w *world, _ *simnet.Jetstream) { w.stallJetstream(0, 8<<10, 8<<10) },
		"in a commit, then mute": func(w *world, _ *simnet.Jetstream) { w.stallJetstream(0, 8<<10, 0) },
		"mute from the start":    func(w *world, _ *simnet.Jetstream) { w.stallJetstream(0, 0, 0) },
		"searching for a match": func(_ *world, j *simnet.Jetstream) {
			j.Intercept(func(rw http.ResponseWriter, r *http.Request) bool {
				return r.URL.Query().Has("dids") && answerOnlyPings(rw, r)
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			alice := w.net.NewAccount("")
			stall(w, w.net.EnableJetstream(simnet.JetstreamOptions{}))
			alice.Fill(60, func(int) simnet.Op { return simnet.Post("x") })
			w.net.NewAccount("").Write(simnet.Post("unwanted"))
			w.start()
			s := w.subscribe(fromJetstream, from(alice))
			if records := s.backfilled().Records; records != 60 {
				t.Errorf("history brought %d records of 60", records)
			}
		})
	}
}

func TestHistoryWaitsForAJetstreamThatHasStoppedReadingTheNetwork(t *testing.T) {
	w := newWorld(t)
	alice := w.net.NewAccount("")
	var resumed atomic.Bool
	w.net.EnableJetstream(simnet.JetstreamOptions{}).Intercept(func(rw http.ResponseWriter, r *http.Request) bool {
		return !resumed.Load() && answerOnlyPings(rw, r)
	})
	alice.Write(simnet.Post("written while Jetstream was not reading"))
	w.net.NewAccount("").Write(simnet.Post("unwanted"))
	w.start()
	s := w.subscribe(fromJetstream, from(alice))
	w.eventually("the backfill says why it waits", func() bool {
		w.net.Relay.Repeat(200)
		progress := s.show().Stats.Backfill
		if progress.State == wire.BackfillDone {
			t.Fatalf("the backfill ended with %d records", progress.Records)
		}
		return strings.Contains(progress.Error, "stopped reading")
	})
	resumed.Store(true)
	if records := s.backfilled().Records; records != 1 {
		t.Errorf("history brought %d records, want 1", records)
	}
}
