// Package cluster runs hookd on several machines that share a NATS JetStream deployment.
//
// The cluster has one database. NATS keeps it as a snapshot and a log of the commits since (snapshot.go, log.go), and
// each node keeps a copy on its own disk as a cache (copy.go).
//
// One node at a time is the reader (reader.go). It runs all that a single hookd runs except delivery, and the others
// pass their API calls on to it (api.go). Each of its commits is stored in NATS before it counts, and only if the log
// still ends with the commit before. So a reader that has been replaced cannot write, whatever it believes.
//
// Every node delivers a share of the subscriptions from its copy (sender.go). It writes nothing there, but publishes
// reports, which the reader applies (report.go). Shares change hands through the same reports (shares.go), so a node
// that takes a subscription over already has all that the last one did.
//
// NATS decides who is alive and who reads, through messages that expire (lease.go). A node that cannot renew its lease
// stops everything, and then joins again under a new id (session.go).
package cluster

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/cluster/stream"
	"github.com/hookd/hookd/internal/guard"
	"github.com/hookd/hookd/internal/include"
	"github.com/hookd/hookd/internal/subscription"
)

// Options configure a Node. All are required unless they say otherwise.
type Options struct {
	NATS
	Data      string        // The copy of the database is kept in a folder inside it.
	MaxBytes  int64         // 0 is 1 GiB
	Retention time.Duration // 0 is 72 hours

	Guard                guard.Policy
	NewDispatcher        func(client *http.Client, giveUpAfter time.Duration) *deliver.Dispatcher
	GuestEventsPerSecond float64            // 0 is unlimited
	Resolver             *identity.Resolver // for Context
	Context              *include.Cache     // of the events that this node delivers

	// Read runs a single hookd's parts, and [Reader.Run], until ctx ends. It is called whenever this node becomes the reader.
	Read func(ctx context.Context, r *Reader) error
}

// A Node is one hookd of a cluster.
type Node struct {
	Options
	budgets *subscription.Budgets
	changes *changeReceiver
	conn    atomic.Pointer[stream.Conn] // nil until it has first reached NATS
	session atomic.Pointer[session]     // nil unless it has joined

	mu         sync.Mutex
	dispatcher *deliver.Dispatcher // the running session's, or nil
	sentBefore deliver.Totals      // in earlier sessions
}

// New returns a Node that has not connected yet.
func New(o Options) *Node {
	return &Node{Options: o, budgets: subscription.NewBudgets(), changes: &changeReceiver{cache: o.Context, resolver: o.Resolver}}
}

// A fatalError stops the process. Any other error only makes the node join again.
type fatalError struct{ error }

func (e fatalError) Unwrap() error { return e.error }

func fatal(err error) error {
	if err == nil {
		return nil
	}
	return fatalError{err}
}

func isFatal(err error) bool { return errors.As(err, new(fatalError)) || stream.IsSetupError(err) }

// Run takes part in the cluster until ctx ends, and then hands its work over. It waits for NATS for as long as it
// takes, and returns an error only if something is set up wrongly or its own disk fails.
func (n *Node) Run(ctx context.Context) error {
	if _, err := os.Stat(filepath.Join(n.Data, databaseFile)); err == nil {
		n.Log.Warn("--data holds a single hookd's database, which a node does not use: move it in with `hookd migrate`, or delete hookd.db if you have")
	}
	var conn *stream.Conn
	err := n.retry(ctx, func() (err error) {
		conn, err = stream.Connect(n.NATS.Options)
		return err
	})
	if conn == nil {
		return err
	}
	defer conn.Close()
	n.conn.Store(conn)
	if err := n.changes.listen(conn, n.subject(changesSubject)); err != nil {
		return err
	}
	return n.retry(ctx, func() error { return n.runSession(ctx, conn) })
}

func (n *Node) retry(ctx context.Context, try func() error) error {
	for failures := 1; ; failures++ {
		start := time.Now()
		err := try()
		if err == nil || isFatal(err) {
			return err
		}
		if ctx.Err() != nil {
			return nil
		}
		if time.Since(start) > leaseValid {
			failures = 1
		}
		n.Log.Warn("this node is out of the cluster, and keeps trying", "error", err)
		_ = backoff.Sleep(ctx, backoff.Wait(failures, 100*time.Millisecond, 3*time.Second))
	}
}

func (n *Node) copyFolder() string { return filepath.Join(n.Data, "cluster-copy") }

// Sent counts the requests that this node has made.
func (n *Node) Sent() deliver.Totals {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.sentLocked()
}

func (n *Node) sentLocked() (sent deliver.Totals) {
	if n.dispatcher != nil {
		sent = n.dispatcher.Totals()
	}
	sent.Successes, sent.Failures = sent.Successes+n.sentBefore.Successes, sent.Failures+n.sentBefore.Failures
	sent.Delivered, sent.Dead = sent.Delivered+n.sentBefore.Delivered, sent.Dead+n.sentBefore.Dead
	return sent
}

func (n *Node) setDispatcher(d *deliver.Dispatcher) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.sentBefore, n.dispatcher = n.sentLocked(), d
}
