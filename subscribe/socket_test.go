package subscribe

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/coder/websocket"
)

// counting serves frames without end, but hangs up after each one whose seq divides by every.
func counting(every int64) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		socket, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		defer func() { _ = socket.CloseNow() }()
		seq, _ := strconv.ParseInt(r.FormValue("cursor"), 10, 64)
		for frame := newNumbered(); ; {
			if seq++; socket.Write(context.Background(), websocket.MessageBinary, frame.as(seq)) != nil || seq%every == 0 {
				return
			}
		}
	})
}

func TestRealSockets(t *testing.T) {
	for name, start := range map[string]func(http.Handler) *httptest.Server{"plain": httptest.NewServer, "TLS": httptest.NewTLSServer} {
		t.Run(name, func(t *testing.T) {
			host := start(counting(300))
			defer host.Close()
			client := defaultClient()
			client.Transport.(*http.Transport).TLSClientConfig = host.Client().Transport.(*http.Transport).TLSClientConfig
			var last int64
			s := Stream{
				URL: host.URL + "/", Client: client,
				OnReject: func(reason string) { t.Error(reason) },
				OnGap:    func(g Gap) error { return errors.New(g.Cause) },
				OnFrame: func(f *Frame) error {
					if last++; f.Seq != last || last == 1000 {
						return io.EOF
					}
					return nil
				},
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			if err := s.Run(ctx); !errors.Is(err, io.EOF) || last != 1000 || s.Status().Seq != last {
				t.Errorf("stopped at frame %d: %v", last, err)
			}
		})
	}
}

func TestCancellingEndsABlockedRead(t *testing.T) {
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if socket, err := websocket.Accept(w, r, nil); err == nil {
			<-socket.CloseRead(context.Background()).Done()
		}
	}))
	defer host.Close()
	ctx, cancel := context.WithCancel(t.Context())
	s := Stream{URL: host.URL, OnListen: func(Position) error { cancel(); return nil }}
	if err := s.Run(ctx); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func TestReadingAllocatesNothing(t *testing.T) {
	const warm, frames = 100, 5000
	host := httptest.NewServer(counting(maxSeq))
	defer host.Close()
	var before, after runtime.MemStats
	s := Stream{URL: host.URL, OnFrame: func(f *Frame) error {
		switch f.Seq {
		case warm:
			runtime.ReadMemStats(&before)
		case warm + frames:
			runtime.ReadMemStats(&after)
			return io.EOF
		}
		return nil
	}}
	if err := s.Run(t.Context()); !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	// The count is the whole process's, so the runtime's own few are allowed for.
	if n := after.Mallocs - before.Mallocs; n > frames/20 {
		t.Errorf("%d allocations for %d frames", n, frames)
	}
}
