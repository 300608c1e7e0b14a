package main

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"path/filepath"
	"syscall"
	"time"

	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/simnet"
)

const (
	liveAccounts = 100
	postEvery    = 50 * time.Millisecond // by each of those in turn
	slowAnswer   = 10 * time.Second
	maxPosts     = 100 // in a commit
)

// A handover load takes nodes away from three, while events arrive steadily.
type handover struct {
	live   int // subscriptions that keep up, each with one of the live accounts
	behind int // subscriptions that have events queued, each from an account of its own
	queued int // for each of those; a few are delivered while the others are being queued
}

// A handoverRun is one use of a handover load.
type handoverRun struct {
	*cluster
	figures
	live, behind  *postReceiver
	subscriptions int
}

// stop stops a node cleanly, replaces it, and then stops the reader.
func (h handover) stop(ctx context.Context, o options) (figures, error) {
	return h.run(ctx, o, func(ctx context.Context, r *handoverRun) error {
		if err := r.watch(ctx, "No change", func() error { return backoff.Sleep(ctx, 40*postEvery) }); err != nil {
			return err
		}
		if err := r.stopNode(ctx, "A node stops", 1); err != nil {
			return err
		}
		if err := r.join(ctx); err != nil {
			return err
		}
		return r.stopNode(ctx, "The reader stops", 0)
	})
}

// kill kills a node, replaces it, and then kills the reader.
func (h handover) kill(ctx context.Context, o options) (figures, error) {
	return h.run(ctx, o, func(ctx context.Context, r *handoverRun) error {
		if err := r.killNode(ctx, "A node is killed", 1); err != nil {
			return err
		}
		if err := r.join(ctx); err != nil {
			return err
		}
		return r.killNode(ctx, "The reader is killed", 0)
	})
}

func (r *handoverRun) killNode(ctx context.Context, step string, i int) error {
	return r.watch(ctx, step, func() error {
		began := time.Now()
		if err := r.endNode(ctx, i, syscall.SIGKILL); err != nil {
			return err
		}
		r.behind.reset()
		if err := r.awaitShares(ctx, r.subscriptions); err != nil {
			return err
		}
		r.add(step+": s until the others have its share", time.Since(began).Seconds())
		if r.behind.delivered() == 0 {
			return nil
		}
		err := await(ctx, "every backlog to move", r.behind.silent)
		r.add(step+": s until every backlog has had a request", time.Since(began).Seconds())
		return err
	})
}

func (r *handoverRun) stopNode(ctx context.Context, step string, i int) error {
	return r.watch(ctx, step, func() error {
		began := time.Now()
		err := r.endNode(ctx, i, syscall.SIGTERM)
		r.add(step+": s until it has ended", time.Since(began).Seconds())
		return err
	})
}

func (r *handoverRun) join(ctx context.Context) error {
	const step = "An empty node joins"
	return r.watch(ctx, step, func() error {
		began := time.Now()
		if err := r.addNode(ctx); err != nil {
			return err
		}
		err := r.awaitShares(ctx, r.subscriptions)
		r.add(step+": s until it has its share", time.Since(began).Seconds())
		r.add(step+": MiB in its copy", float64(r.nodes[len(r.nodes)-1].copySize())/(1<<20))
		return err
	})
}

// watch notes what a step does to the live subscriptions, until they have what was posted up to a while after it.
func (r *handoverRun) watch(ctx context.Context, step string, do func() error) error {
	r.live.reset()
	err := do()
	if err == nil {
		err = backoff.Sleep(ctx, 20*postEvery)
	}
	if err == nil {
		err = r.live.awaitPosted(ctx)
	}
	longest, repeats, lost := r.live.outcome()
	_, backlogRepeats, backlogLost := r.behind.outcome()
	r.behind.reset()
	r.add(step+": longest s that a new event took", longest.Seconds())
	r.add(step+": events repeated", float64(repeats+backlogRepeats))
	return errors.Join(err, lost, backlogLost)
}

func (h handover) run(ctx context.Context, o options, steps func(context.Context, *handoverRun) error) (figures, error) {
	r := &handoverRun{}
	err := withCluster(ctx, o, simnet.Options{KeepEvents: 4000}, 3, func(ctx context.Context, c *cluster) error {
		r.cluster, r.live, r.behind = c, newPostReceiver(0), newPostReceiver(slowAnswer)
		live, behind := httptest.NewServer(r.live), httptest.NewServer(r.behind)
		defer live.Close()
		defer behind.Close()
		defer r.behind.hurry()
		accounts := c.network.NewAccounts(c.scaled(liveAccounts))
		if err := r.subscribe(ctx, r.live, live.URL, accounts, c.scaled(h.live), 0); err != nil {
			return err
		}
		if h.behind > 0 {
			if err := r.fillQueues(ctx, behind.URL, c.scaled(h.behind), h.queued); err != nil {
				return err
			}
		}

		ctx, stop := context.WithCancel(ctx)
		stopped := make(chan struct{})
		defer func() { stop(); <-stopped }()
		go func() {
			defer close(stopped)
			for i, began := 0, time.Now(); backoff.Sleep(ctx, time.Duration(i)*postEvery-time.Since(began)) == nil; i++ {
				r.live.post(accounts[i%len(accounts)], 1)
			}
		}()
		// Every account's key is looked up, and connections are opened, before anything counts.
		if err := await(ctx, "the first events", r.live.silent); err != nil {
			return err
		}
		return steps(ctx, r)
	})
	return r.figures, err
}

// subscribe makes subscriptions to each account in turn, and waits until the nodes share them.
func (r *handoverRun) subscribe(ctx context.Context, to *postReceiver, url string, accounts []*simnet.Account, count, maxEvents int) error {
	subs := make([]subscription, count)
	for i := range subs {
		subs[i] = subscription{dids: didsOf(accounts[i%len(accounts)]), maxEvents: maxEvents}
		to.add(accounts[i%len(accounts)])
	}
	r.receiverURL, r.subscriptions = url, r.subscriptions+count
	if err := r.subscribeAndConnect(ctx, subs, nil); err != nil {
		return err
	}
	return r.awaitShares(ctx, r.subscriptions)
}

// fillQueues relies on a receiver that is slow, and gets one event to a request. One that failed instead would be tried
// again only after a backoff, which would hide the takeover.
func (r *handoverRun) fillQueues(ctx context.Context, url string, count, each int) error {
	const ahead = 20_000 // events
	accounts := r.network.NewAccounts(count)
	if err := r.subscribe(ctx, r.behind, url, accounts, count, 1); err != nil {
		return err
	}
	var queued int
	for i, a := range accounts {
		for left := each; left > 0; left -= maxPosts {
			r.behind.post(a, min(left, maxPosts))
		}
		if i%(ahead/each/2) != 0 && i < count-1 {
			continue
		}
		err := awaitSlowly(ctx, "events to be queued", func() int {
			if status, err := r.status(ctx); err == nil {
				queued = int(status.Queued)
			}
			left := (i+1)*each - queued - r.behind.delivered()
			if i < count-1 {
				left -= ahead
			}
			return left
		})
		if err != nil {
			return fmt.Errorf("after %d accounts: %w", i, err)
		}
	}
	r.add("Events queued", float64(queued))
	return nil
}

func (n *node) copySize() int64 {
	return (&process{data: filepath.Join(n.data, "cluster-copy")}).databaseSize()
}
