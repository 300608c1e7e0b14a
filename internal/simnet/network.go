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
	"net/http"
	"sync"
	"sync/atomic"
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

// ServeHTTP answers a request as the network's port would, for a test that runs in fake time and so cannot use sockets.
func (n *Network) ServeHTTP(w http.ResponseWriter, r *http.Request) { n.mux.ServeHTTP(w, r) }

// Account finds an account by DID, or returns nil.
func (n *Network) Account(did string) *Account {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return n.accounts[did]
}
