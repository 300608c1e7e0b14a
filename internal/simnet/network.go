// Package simnet is a simulated atproto network on one loopback port: a relay, a PLC directory, a
// PDS, labelers and a Jetstream server, all fed by accounts whose commits are really signed.
//
// It shares no code with the packages that read such a network. Its tree, encoding and signatures
// are its own, so a mistake on one side does not hide a mistake on the other.
//
//	network, err := simnet.New(simnet.Options{})
//	defer network.Close()
//	alice := network.NewAccount("alice.test")
//	network.Relay.WaitReaders(ctx, 1)
//	post := alice.Write(simnet.Post("hello"))
//
// Everything is safe for concurrent use. A value that CBOR cannot hold is the caller's bug, and panics.
package simnet

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// Options configure a Network. The zero value suits a test.
type Options struct {
	Seed        uint64 // It decides DIDs, keys and generated traffic.
	KeepEvents  int    // how many frames the relay holds for replay; 0 keeps all
	SharedRepos bool   // Accounts start with the same few thousand records, so that frames are about 5 KB.
}

// Network is a running simulation.
type Network struct {
	URL     string // http://127.0.0.1:PORT; every service answers here
	Relay   *Stream
	PLC     *Directory
	PDS     *PDS
	Handles *Faults // resolveHandle, keyed by handle
	Authors *Faults // listReposByCollection, keyed by collection

	options Options
	server  *server
	mux     *http.ServeMux
	clock   tidClock
	base    *node

	jetstream atomic.Pointer[Jetstream] // nil until enabled

	mu       sync.RWMutex
	accounts map[string]*Account // by DID
	handles  map[string]*Account
}

// New starts a network with no accounts.
func New(o Options) (*Network, error) {
	n := &Network{
		Relay: newStream(o.KeepEvents), PLC: &Directory{}, PDS: &PDS{}, Handles: &Faults{}, Authors: &Faults{},
		options: o, mux: http.NewServeMux(),
		accounts: map[string]*Account{}, handles: map[string]*Account{},
	}
	n.base = emptyTree()
	if o.SharedRepos {
		n.base = sharedTree()
	}
	n.base.hash("", nil)

	n.mux.HandleFunc("GET /xrpc/com.atproto.sync.subscribeRepos", n.Relay.serve)
	n.mux.HandleFunc("GET /xrpc/com.atproto.sync.listReposByCollection", n.listReposByCollection)
	n.mux.HandleFunc("GET /xrpc/com.atproto.sync.getRepo", n.getRepo)
	n.mux.HandleFunc("GET /xrpc/com.atproto.sync.getLatestCommit", n.getLatestCommit)
	n.mux.HandleFunc("GET /xrpc/com.atproto.sync.getRepoStatus", n.getRepoStatus)
	n.mux.HandleFunc("GET /xrpc/com.atproto.sync.getRecord", n.getRecord)
	n.mux.HandleFunc("GET /xrpc/com.atproto.identity.resolveHandle", n.resolveHandle)
	n.mux.HandleFunc("GET /{did}", n.getDocument)

	var err error
	if n.server, err = listen(n.mux); err != nil {
		return nil, err
	}
	n.URL = n.server.url
	return n, nil
}

// Close ends every connection and waits for the handlers.
func (n *Network) Close() { n.server.close() }

// Account finds an account by DID, or returns nil.
func (n *Network) Account(did string) *Account {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return n.accounts[did]
}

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

// monitor is a mutex whose holders can wait, with a context, for a change.
type monitor struct {
	sync.Mutex
	changed chan struct{} // nil while nobody waits
}

// change runs f under the lock and wakes the waiters.
func (m *monitor) change(f func()) {
	m.Lock()
	defer m.Unlock()
	f()
	if m.changed != nil {
		close(m.changed)
		m.changed = nil
	}
}

// await returns once ready, which runs under the lock, is true.
func (m *monitor) await(ctx context.Context, ready func() bool) error {
	for {
		m.Lock()
		if ready() {
			m.Unlock()
			return nil
		}
		if m.changed == nil {
			m.changed = make(chan struct{})
		}
		changed := m.changed
		m.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
