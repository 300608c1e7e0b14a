package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/internal/cluster/stream"
	"github.com/hookd/hookd/internal/format"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/subscription/lifecycle"
	"github.com/hookd/hookd/internal/wakeup"
)

const (
	// askEvery is how often a node looks whether the reader's lease has ended.
	askEvery = 500 * time.Millisecond
	// readerLeftSubject makes the nodes look at once.
	readerLeftSubject = "reader-left"
)

// A session lasts from a node's joining the cluster until it stops or anything goes wrong.
type session struct {
	node *Node
	*shared
	id      string
	db      *state.DB
	commits *commitLog
	lease   *lease
	sender  *sender
	client  *http.Client           // for webhooks; it writes nothing once the lease has ended
	reader  atomic.Pointer[Reader] // nil unless this node answers the API

	ctx context.Context // It outlasts a clean stop, for the requests in flight and the last reports.
	end context.CancelCauseFunc
}

var notInID = regexp.MustCompile(`[^a-z0-9-]+`)

func newNodeID() string {
	host, _ := os.Hostname() // It only helps people to tell the nodes apart.
	return notInID.ReplaceAllString(strings.ToLower(host+"-"+rand.Text()[:8]), "-")
}

// runSession returns nil after a clean stop, which begins when stop ends.
func (n *Node) runSession(stop context.Context, conn *stream.Conn) (err error) {
	s := &session{node: n, id: newNodeID()}
	if s.shared, err = openShared(stop, conn, n.NATS); err != nil {
		return err
	}
	s.sender = newSender(s.id, newOutbox(s.shared, s.id))
	s.commits, err = s.openCopy(stop, n.copyFolder(), state.Options{
		MaxBytes: n.MaxBytes, Retention: n.Retention, OnQueued: s.sender.queued, Watcher: s.sender, Log: n.Log,
	})
	if err != nil {
		return err
	}
	s.db, s.commits.context = s.commits.db, n.changes
	defer func() {
		_ = s.db.Close() // What cannot be saved is in NATS, or was never promised.
		err = deleteIfStale(n.copyFolder(), err)
	}()
	if s.lease, err = s.takeLease(stop, nodeLease(s.id), s.id); s.lease == nil {
		return errors.Join(errors.New("NATS gave this node no lease"), err)
	}
	s.ctx, s.end = context.WithCancelCause(context.WithoutCancel(stop))
	defer s.end(nil)
	defer s.lease.keep(s.end)()
	return s.run(stop)
}

func (s *session) run(stop context.Context) error {
	s.client = s.node.Guard.ClientWhile(s.lease.check)
	defer s.client.CloseIdleConnections()
	s.sender.db, s.sender.target, s.sender.dispatcher = s.db, s.target, s.node.NewDispatcher(s.client, s.db.Retention())
	s.node.setDispatcher(s.sender.dispatcher)
	defer s.node.setDispatcher(nil)
	syncs, err := s.conn.Subscribe(s.syncSubject(s.id), func(m *nats.Msg) { go s.answerSync(m) })
	if err != nil {
		return err
	}
	defer syncs.Unsubscribe() //nolint:errcheck // It fails only if the connection is closed.

	working, stopWorking := context.WithCancel(s.ctx)
	defer stopWorking()
	defer context.AfterFunc(stop, stopWorking)()
	reporting, stopReporting := context.WithCancel(s.ctx)
	defer stopReporting()
	var parts sync.WaitGroup
	parts.Go(func() { s.endIf(s.followThenRead(working)) })
	parts.Go(func() { s.endIf(s.serveDownloads(working)) })
	parts.Go(func() { s.endIf(s.sender.outbox.run(reporting)) })
	parts.Go(func() {
		defer stopReporting()
		s.endIf(s.sender.run(s.ctx, stop.Done()))
		if s.ctx.Err() == nil {
			_, err := s.sender.outbox.flush(s.ctx)
			s.endIf(err)
		}
	})
	select {
	case <-s.sender.joined:
		s.Log.Info("joined the cluster", "node", s.id)
		s.node.session.Store(s)
		<-working.Done()
		s.node.session.Store(nil)
	case <-working.Done():
	}
	parts.Wait()
	return context.Cause(s.ctx)
}

func (s *session) endIf(err error) {
	if err != nil {
		s.end(err)
	}
}

func (s *session) target(sub *subscription.Subscription, q deliver.Queue) deliver.Target {
	return lifecycle.Target(sub, lifecycle.TargetOptions{
		Options:              format.Options{Cache: s.node.Context, Budget: s.node.budgets.Of(sub), Queue: q},
		GuestEventsPerSecond: s.node.GuestEventsPerSecond, Log: s.Log,
	})
}

// followThenRead keeps the copy up to date until this node gets the reader's lease, and from then on reads.
func (s *session) followThenRead(ctx context.Context) error {
	following, stopFollowing := context.WithCancel(ctx)
	defer stopFollowing()
	taken := make(chan *lease, 1)
	go func() {
		taken <- s.awaitReaderLease(following)
		stopFollowing()
	}()
	err := s.commits.follow(following)
	stopFollowing()
	lease := <-taken
	if lease != nil {
		defer s.conn.Publish(s.subject(readerLeftSubject), nil) //nolint:errcheck // The others also look by themselves.
		defer lease.keep(s.end)()
	}
	if lease != nil && errors.Is(err, context.Canceled) {
		err = s.read(ctx, lease)
	}
	if ctx.Err() != nil && !isFatal(err) {
		return nil
	}
	return err
}

// awaitReaderLease returns nil if ctx ends first.
func (s *session) awaitReaderLease(ctx context.Context) *lease {
	left := make(chan struct{}, 1)
	if listening, err := s.conn.Subscribe(s.subject(readerLeftSubject), func(*nats.Msg) { wakeup.Send(left) }); err == nil {
		defer listening.Unsubscribe() //nolint:errcheck // It fails only if the connection is closed.
	}
	for {
		// If NATS is away, the node's own lease says so.
		if lease, _ := s.takeLease(ctx, readerLease, s.id); lease != nil {
			return lease
		}
		select {
		case <-ctx.Done():
			return nil
		case <-left:
		case <-time.After(askEvery):
		}
	}
}
