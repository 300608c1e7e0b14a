package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/hookd/hookd/internal/natstest"
	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
)

const natsServers = 3 // Each keeps a copy of every stream.

// A cluster is some nodes, with NATS servers, a network and a receiver of their own.
type cluster struct {
	*measurement                     // Its process is the node that API calls go to.
	nats         natstest.Deployment // nil for a single hookd
	nodes        []*node             // those that are running; the first is the reader until it ends
}

type node struct {
	*process
	metricsURL string        // It also serves profiles.
	ended      chan struct{} // closed if it ends before stop is called
}

// withCluster calls use once the nodes are ready. With no nodes it starts a single hookd, and no NATS.
func withCluster(ctx context.Context, o options, network simnet.Options, nodes int, use func(context.Context, *cluster) error) error {
	c := &cluster{measurement: &measurement{result: &result{}, program: hookd{o.hookd}, scale: o.scale, flags: []string{"--max-disk", "4GiB"}}}
	return c.open(ctx, network, func(ctx context.Context) error { return c.withNodes(ctx, nodes, use) })
}

func (c *cluster) withNodes(ctx context.Context, nodes int, use func(context.Context, *cluster) error) (err error) {
	if nodes > 0 {
		if c.nats, err = natstest.Start(c.dir, natsServers, "sync_interval: always"); err != nil {
			return err
		}
		defer c.nats.Kill()
		c.flags = append(c.flags, "--nats", c.nats.URL(), "--nats-replicas", strconv.Itoa(natsServers))
	}

	for i := 0; i < max(nodes, 1) && err == nil; i++ {
		err = c.addNode(ctx)
	}
	if err == nil {
		err = use(ctx, c)
	}
	for _, n := range c.nodes {
		if n.stop(); err != nil {
			err = fmt.Errorf("%w\n%s", err, n.logTail())
		}
	}
	return err
}

// addNode starts one on an empty folder, and returns when it is ready.
func (c *cluster) addNode(ctx context.Context) error {
	metrics, err := freeAddress()
	if err != nil {
		return err
	}
	n, own := &node{metricsURL: "http://" + metrics}, *c.measurement
	if own.dir, err = os.MkdirTemp(c.dir, "node"); err != nil {
		return err
	}
	own.flags = append(slices.Clone(c.flags), "--metrics-listen", metrics)
	n.ended = make(chan struct{})
	own.exited = func(error) { close(n.ended) }
	if n.process, err = start(ctx, &own); err != nil {
		return err
	}
	c.nodes = append(c.nodes, n)
	c.process = c.nodes[0].process
	return awaitTrue(ctx, "a node to be ready", func() bool {
		_, err := n.call(ctx, http.MethodGet, "/v1/status", nil)
		return err == nil
	})
}

// endNode sends a node a signal, waits for it to end, and deletes its data.
func (c *cluster) endNode(ctx context.Context, i int, signal syscall.Signal) error {
	n := c.nodes[i]
	process, err := os.FindProcess(n.proc.PID)
	if err == nil {
		err = process.Signal(signal)
	}
	if err != nil {
		return err
	}
	err = awaitTrue(ctx, "a node to end", func() bool {
		select {
		case <-n.ended:
			return true
		default:
			return false
		}
	})
	if err != nil {
		return err
	}
	n.stop()
	c.nodes = slices.Delete(c.nodes, i, i+1)
	c.process = c.nodes[0].process
	return os.RemoveAll(filepath.Dir(n.data))
}

func (c *cluster) status(ctx context.Context) (status wire.Status, err error) {
	answer, err := c.process.call(ctx, http.MethodGet, "/v1/status", nil)
	if err == nil {
		err = json.Unmarshal(answer, &status)
	}
	return status, err
}

// awaitShares returns when each running node has its part of the subscriptions, which is all but a tenth at least.
func (c *cluster) awaitShares(ctx context.Context, subscriptions int) error {
	return awaitSlowly(ctx, "the nodes to share the subscriptions", func() int {
		status, err := c.status(ctx)
		switch {
		case err != nil:
			return subscriptions + 1
		case c.nats == nil:
			return 0
		case len(status.Cluster.Nodes) != len(c.nodes):
			return subscriptions
		}
		due := subscriptions / len(c.nodes) * 9 / 10
		left := due * len(c.nodes)
		for _, n := range status.Cluster.Nodes {
			left -= min(n.Subscriptions, due)
		}
		return left
	})
}
