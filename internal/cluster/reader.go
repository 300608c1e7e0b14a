package cluster

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/cluster/stream"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/wire"
)

const expireEvery = time.Second

// A Reader is the one node that writes to the database. It stands for the dispatchers of all the nodes.
type Reader struct {
	DB       *state.DB
	Registry *subscription.Registry // It is empty, for the engine to fill.

	session *session
	lease   *lease
	api     http.Handler
	changes *changeSender
	stats   *reportedStats

	// applying is held while reports are applied or a queue is rewound. It is taken before the database's writer.
	applying sync.Mutex
	shares   atomic.Pointer[state.Shares]      // as committed; replaced and never edited
	read     atomic.Pointer[state.ReportsRead] // likewise
}

// read runs the reader's parts until ctx ends, and then makes its last commit.
func (s *session) read(ctx context.Context, lease *lease) (err error) {
	r := &Reader{
		DB: s.db, Registry: subscription.NewRegistry(), session: s, lease: lease,
		changes: &changeSender{shared: s.shared, reader: s.id, own: s.node.changes}, stats: newReportedStats(),
	}
	if err := s.commits.catchUp(ctx); err != nil {
		return err
	}
	publisher, err := newPublisher(ctx, s.commits)
	if err != nil {
		return err
	}
	snapshotting, stopSnapshots := context.WithCancel(s.ctx)
	var snapshots sync.WaitGroup
	snapshots.Go(func() { s.endIf(publisher.takeSnapshots(snapshotting)) })
	defer func() {
		stopSnapshots()
		snapshots.Wait()
		if failure := s.db.Err(); failure != nil && !errors.Is(failure, state.ErrUnavailable) {
			err = fatal(failure)
		}
		_ = s.db.Replicate(func([]byte) (string, error) { return "", state.ErrUnavailable })
	}()
	err = s.db.Replicate(func(changes []byte) (string, error) { return publisher.commit(s.ctx, changes, r.changes.flush()) })
	if err == nil {
		err = r.takeOver(ctx)
	}
	if err != nil {
		return err
	}
	s.Log.Info("this node is the reader", "node", s.id)
	if err := s.node.Read(ctx, r); err != nil {
		return err
	}
	return s.db.Update(func(*state.Change) {})
}

// takeOver makes the reader's first commit, after which the last reader can make none.
func (r *Reader) takeOver(ctx context.Context) error {
	shares, err := r.DB.Shares()
	if err != nil {
		return err
	}
	read, err := r.DB.ReportsRead()
	if err != nil {
		return err
	}
	_, lastSeq, err := r.session.reports.Size(ctx)
	if err != nil {
		return err
	}
	if lastSeq < read.Seq { // Somebody has deleted the stream, and its numbers have started again.
		read.Seq = 0
	}
	shares.Reader, shares.Rewinding = r.session.id, 0
	r.shares.Store(shares)
	r.read.Store(read)
	return r.DB.Update(func(c *state.Change) { c.PutShares(shares) })
}

// Run answers the API for all the nodes and applies their reports, until ctx ends.
// disable is called when a node gives up on a subscription's endpoint.
func (r *Reader) Run(ctx context.Context, api http.Handler, disable func(id, reason string)) error {
	r.api = api
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return r.serveAPI(ctx) })
	g.Go(func() error { r.expireNodes(ctx); return nil })
	g.Go(func() error { r.changes.run(ctx); return nil })
	arrived := make(chan stream.Message)
	g.Go(func() error { return r.followReports(ctx, arrived) })
	g.Go(func() error {
		return collectReports(ctx, arrived, func(c *collection) error { return r.applyReports(c, disable) })
	})
	return g.Wait()
}

// applyReports commits the reports together with the note that they have been read, so each counts exactly once.
func (r *Reader) applyReports(collected *collection, disable func(id, reason string)) error {
	r.applying.Lock()
	defer r.applying.Unlock()
	shares, read := r.shares.Load(), &state.ReportsRead{Seq: collected.lastSeq, ByNode: map[string]uint64{}}
	maps.Copy(read.ByNode, r.read.Load().ByNode)
	var valid []*report
	for _, report := range collected.reports {
		if report.Number != 0 && report.Number <= read.ByNode[report.Node] {
			continue
		}
		if hasNode(shares, report.Node) { // Others have been delivering an expired node's share.
			valid = append(valid, report)
		}
		if report.Move != nil {
			shares = applyMove(shares, report.Node, report.Move)
		}
		if read.ByNode[report.Node] = report.Number; !hasNode(shares, report.Node) {
			delete(read.ByNode, report.Node)
		}
	}
	r.disableFirst(valid, disable)
	err := r.DB.Update(func(c *state.Change) {
		for _, report := range valid {
			r.stats.add(report)
			r.applyProgress(c, report.Progress)
		}
		if c.PutReportsRead(read); shares != r.shares.Load() {
			c.PutShares(shares)
		}
	})
	if err == nil {
		r.shares.Store(shares)
		r.read.Store(read)
	}
	return err
}

// disableFirst comes before the reports' commit, so that a reader which dies in between leaves them to the next.
func (r *Reader) disableFirst(reports []*report, disable func(id, reason string)) {
	for _, report := range reports {
		for _, p := range report.Progress {
			if p.Method != methodDisable {
				continue
			}
			if sub := r.Registry.ByNumber(p.Subscription); sub != nil {
				disable(sub.ID, string(p.Text))
			}
		}
	}
}

func (r *Reader) applyProgress(c *state.Change, calls []progress) {
	var number, rewinds uint64
	var q *state.Queue
	for _, p := range calls {
		if p.Subscription != number {
			number, q, rewinds = p.Subscription, r.DB.Queue(p.Subscription), c.Rewinds(p.Subscription)
		}
		switch {
		case q == nil:
		case p.Method == methodLog:
			q.Log(p.Attempt.value())
		case p.Rewinds != rewinds:
		case p.Method == methodAck:
			q.Ack(p.Position, p.Delivered)
		case p.Method == methodBury:
			q.Bury(p.Position, p.Attempt.value())
		case p.Method == methodSave:
			q.Save(p.Text)
		}
	}
}

// expireNodes reports the nodes whose leases have ended, and deletes the reports that have been applied.
// Whatever fails is tried again in the next round.
func (r *Reader) expireNodes(ctx context.Context) {
	s := r.session
	for deleted := uint64(0); backoff.Sleep(ctx, expireEvery) == nil; {
		for _, node := range r.shares.Load().Nodes {
			if last, err := s.leases.Last(ctx, s.subject(nodeLease(node.ID))); err != nil || len(last.Data) > 0 {
				continue
			}
			// As a report, this comes after all that the node has said.
			_, err := s.reports.Append(ctx, s.subject(reportsSubject), encode(&report{Node: node.ID, Move: &move{Expired: true}}))
			if err == nil && !node.Leaving {
				s.Log.Warn("a node is gone, and the others take its subscriptions", "node", node.ID)
			}
		}
		if read := r.read.Load().Seq; read > deleted && s.reports.DeleteBefore(ctx, read+1) == nil {
			deleted = read
		}
	}
}

// Status lists the nodes that are not stopping.
func (r *Reader) Status() *wire.Cluster {
	ctx, cancel := context.WithTimeout(r.session.ctx, 100*time.Millisecond)
	defer cancel()
	r.session.sender.awaitCatchUp(ctx)
	shares, counts := r.shares.Load(), map[string]int{}
	for i, p := range shares.Partitions {
		counts[p.Node] += int(r.session.sender.sizes[i].Load())
	}
	status := &wire.Cluster{Nodes: []wire.Node{}}
	for _, id := range stayingNodes(shares) {
		status.Nodes = append(status.Nodes, wire.Node{ID: id, Reading: id == r.session.id, Subscriptions: counts[id]})
	}
	return status
}
