package simnet

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"
)

// server is an HTTP server whose close also ends WebSocket handlers, which http.Server does not track.
type server struct {
	url    string
	http   *http.Server
	cancel context.CancelFunc

	mu      sync.Mutex
	closed  bool
	running sync.WaitGroup
}

func listen(handler http.Handler) (*server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("simnet: %w", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &server{url: "http://" + listener.Addr().String(), cancel: cancel}
	s.http = &http.Server{
		BaseContext: func(net.Listener) context.Context { return ctx },
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !s.enter() {
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			defer s.running.Done()
			handler.ServeHTTP(w, r)
		}),
	}
	s.running.Go(func() { _ = s.http.Serve(listener) })
	return s, nil
}

func (s *server) enter() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.running.Add(1)
	}
	return !s.closed
}

func (s *server) close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	_ = s.http.Close()
	s.cancel()
	s.running.Wait()
}

// object is a JSON or CBOR map to be encoded.
type object = map[string]any

func writeJSON(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func writeError(w http.ResponseWriter, status int, name, message string) {
	writeJSON(w, status, object{"error": name, "message": cmp.Or(message, name)})
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	if d <= 0 {
		return true
	}
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
