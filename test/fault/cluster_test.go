//go:build unix

package fault

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/hookd/hookd/internal/cli/client"
	"github.com/hookd/hookd/internal/natstest"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/test/internal/harness"
)

// A cluster is three nodes on three NATS servers.
type cluster struct {
	w       *world
	nats    natstest.Deployment
	nodes   []*node
	calls   int // The nodes take turns at the API.
	outages []outage
}

type node struct {
	*process
	proxies []*harness.Proxy // one for each NATS server
	faulty  bool
}

// An outage is a fault that has yet to end.
type outage struct {
	over func() bool
	end  func()
}

// newCluster makes the world's hookd a cluster, and returns once that is whole.
func newCluster(w *world, flags ...string) *cluster {
	nats, err := natstest.Start(w.ArtifactDir(), 3, "sync_interval: always")
	if errors.Is(err, natstest.ErrNotInstalled) {
		w.Skip(err)
	}
	w.must(err)
	w.Cleanup(nats.Kill)
	c := &cluster{w: w, nats: nats}
	w.service = c
	for i := range 3 {
		n := &node{}
		var addresses []string
		for _, server := range nats {
			proxy := harness.NewProxy(w.T, server.Address)
			n.proxies, addresses = append(n.proxies, proxy), append(addresses, proxy.Address)
		}
		n.process = w.newProcess(fmt.Sprint("node", i+1), append(flags, "--nats", strings.Join(addresses, ","), "--nats-replicas", "3")...)
		n.start()
		c.nodes = append(c.nodes, n)
	}
	c.awaitWhole()
	return c
}

func (c *cluster) supervise() {
	c.outages = slices.DeleteFunc(c.outages, func(o outage) bool {
		over := o.over()
		if over {
			o.end()
		}
		return over
	})
	for _, n := range c.healthyNodes() {
		n.checkAlive()
	}
}

// healthyNodes lists those that have no fault and are listening, or have ended before they could.
func (c *cluster) healthyNodes() []*node {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool { return n.faulty || n.url() == "" && !n.hasExited() })
}

func (c *cluster) api() *client.Client {
	return &client.Client{URL: "http://cluster.invalid", Token: adminToken, HTTP: &http.Client{Transport: c}}
}

// RoundTrip stands for a load balancer and a patient client: it tries one node after another until one answers.
func (c *cluster) RoundTrip(call *http.Request) (answer *http.Response, err error) {
	c.w.await(func() string {
		nodes := c.healthyNodes()
		if len(nodes) == 0 {
			return "no node is listening"
		}
		c.calls++
		answer, err = nodes[c.calls%len(nodes)].send(call) //nolint:bodyclose // send has closed it, and left a copy.
		return unless(err == nil && answer.StatusCode != http.StatusServiceUnavailable, "no node answers %s", call.URL.Path)
	})
	return answer, err
}

func (n *node) send(call *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithTimeout(call.Context(), 30*time.Second)
	defer cancel()
	call = call.Clone(ctx)
	call.URL.Host, call.Host = strings.TrimPrefix(n.url(), "http://"), ""
	if call.GetBody != nil {
		call.Body, _ = call.GetBody() // It is in memory.
	}
	answer, err := http.DefaultTransport.RoundTrip(call)
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	answer.Body = io.NopCloser(bytes.NewReader(body))
	return answer, err
}

func (c *cluster) answers() bool { return c.members() != nil }

// members asks one node, and returns nil unless that answers at once.
func (c *cluster) members() []wire.Node {
	nodes := c.healthyNodes()
	if len(nodes) == 0 {
		return nil
	}
	c.calls++
	ctx, cancel := context.WithTimeout(c.w.Context(), 500*time.Millisecond)
	defer cancel()
	status, err := (&client.Client{URL: nodes[c.calls%len(nodes)].url(), Token: adminToken}).Status(ctx)
	if err != nil {
		return nil
	}
	return status.Cluster.Nodes
}

// nodeWithID returns nil if the id is from before a node was last started.
func (c *cluster) nodeWithID(id string) *node {
	for _, n := range c.nodes {
		if bytes.Contains(n.readLog()[n.logStart:], []byte(`"joined the cluster" node=`+id)) {
			return n
		}
	}
	return nil
}

// reader returns nil if there is none just now.
func (c *cluster) reader() *node {
	for _, member := range c.members() {
		if member.Reading {
			return c.nodeWithID(member.ID)
		}
	}
	return nil
}

// awaitWhole waits until every outage has ended, and the cluster is just the three nodes that are running.
func (c *cluster) awaitWhole() {
	c.w.await(func() string { return unless(len(c.outages) == 0, "%d outages have not ended", len(c.outages)) })
	c.w.await(func() string {
		members, found := c.w.status().Cluster.Nodes, map[*node]bool{}
		for _, member := range members {
			found[c.nodeWithID(member.ID)] = true
		}
		return unless(len(members) == 3 && len(found) == 3 && !found[nil], "the cluster is not whole: %+v", members)
	})
	c.w.awaitReady()
}

// A streamState is what a NATS server's monitoring says of a stream.
type streamState struct {
	Name    string
	Cluster struct{ Leader string }
	State   struct {
		FirstSeq uint64 `json:"first_seq"`
		Bytes    int64
		Subjects int `json:"num_subjects"`
	}
}

// logLeader returns the server that leads the stream of commits, or nil if none does just now.
func (c *cluster) logLeader() (*natstest.Server, streamState) {
	monitor := http.Client{Timeout: 2 * time.Second}
	for _, server := range c.nats {
		answer, err := monitor.Get(server.MonitorURL + "/jsz?streams=true")
		if err != nil {
			continue
		}
		var report struct {
			Accounts []struct {
				Streams []streamState `json:"stream_detail"`
			} `json:"account_details"`
		}
		_ = json.NewDecoder(answer.Body).Decode(&report) // A server that is starting has no streams to show.
		_ = answer.Body.Close()
		for _, account := range report.Accounts {
			for _, stream := range account.Streams {
				if stream.Name == "hookd_log" && stream.Cluster.Leader == server.Name {
					return server, stream
				}
			}
		}
	}
	return nil, streamState{}
}

// logged counts a message in the logs of all the nodes.
func (c *cluster) logged(message string) (count int) {
	for _, n := range c.nodes {
		count += bytes.Count(n.readLog(), []byte(message))
	}
	return count
}
