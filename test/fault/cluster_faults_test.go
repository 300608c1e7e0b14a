//go:build unix

package fault

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"os"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/cli/client"
	"github.com/hookd/hookd/internal/natstest"
	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/match"
	"github.com/hookd/hookd/test/internal/harness"
)

// lease is how long NATS keeps the place of a node that has fallen silent.
const lease = 8 * time.Second

func TestClusterLosesNothing(t *testing.T) {
	t.Parallel()
	w := newEmptyWorld(t, simnet.Options{Seed: *seed})
	// The hanging endpoints keep most events queued until the end, and none may expire.
	c := newCluster(w, "--max-disk", fmt.Sprint(16+*faults/2, "MiB"))
	s := &clusterScript{script: newScript(w), cluster: c, witnessed: w.network.NewAccount("")}
	s.addWitnesses()
	s.subscribe("large filter", s.randomFilter(), nil, nil)
	s.startSnapshot()
	s.await(func() string {
		_, log := c.logLeader()
		return unless(log.State.FirstSeq > 1, "no snapshot has replaced the first commits")
	})
	var kinds []func()
	for run := range *faults {
		if len(kinds) == 0 {
			kinds = s.shuffledFaults()
		}
		s.runWithFault(run, kinds[0])
		kinds = kinds[1:]
	}
	s.awaitCalm()
	s.postToWitnesses() // A late repeat shows only when another event follows it.
	s.endFaults()
	s.checkDeliveries()
	for _, sub := range s.subscribers {
		if late := lateRepeats(sub); late != nil {
			t.Errorf("sent by a node that had been replaced, %s", summary(late))
		}
	}
	s.awaitCalm()
	restored := c.logged("fetching the database from NATS")
	if restored == 0 {
		t.Error("no node was restored from a snapshot")
	}
	t.Logf("%d readers, %d joins, %d restores from a snapshot", c.logged("this node is the reader"), c.logged("joined the cluster"), restored)
}

// lateRepeats finds the disorder that dropping repeated ids would hide. A node that takes over may go back, but then
// sends everything from there. So if an event is passed over, a second node has sent an old one in between.
func lateRepeats(s *subscriber) (problems []string) {
	if s.parallel || s.refusal != 0 { // Their events rightly overtake each other.
		return nil
	}
	places, last := map[string]int{}, simnet.Event{}
	for _, e := range s.receiver.Events() {
		if !e.Live || e.Kind != "commit" {
			continue
		}
		if places[e.ID] == 0 {
			places[e.ID] = len(places) + 1
		}
		if passed := places[e.ID] - places[last.ID] - 1; passed > 0 {
			problems = append(problems, fmt.Sprintf("%s got %s again after %d later events", s.name, keyOf(last), passed))
		}
		last = e
	}
	return problems
}

// A clusterScript has the cluster's faults in place of the script's kills.
type clusterScript struct {
	*script
	cluster *cluster

	witnesses []*simnet.Receiver
	witnessed *simnet.Account // the one that they follow
	// They ask for a retry of posts after this rev, unless it is nil. They must accept older events, because a batch
	// is retried as it is, and would keep the new post waiting for ever.
	throttleAfter atomic.Pointer[string]
}

// addWitnesses adds subscribers that show what a woken node sends. Their numbers are consecutive, so each node has one.
func (s *clusterScript) addWitnesses() {
	for i := range s.cluster.nodes {
		sub := s.addSubscriber(fmt.Sprint("witness ", i), match.Filter{DIDs: []string{s.witnessed.DID}}, nil)
		sub.receiver.Answer(func(hook *simnet.Webhook) simnet.Answer {
			rev := s.throttleAfter.Load()
			if rev != nil && slices.ContainsFunc(hook.Events, func(e simnet.Event) bool { return e.Commit.Rev > *rev }) {
				return simnet.Answer{Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"2"}}}
			}
			return simnet.Answer{}
		})
		s.witnesses = append(s.witnesses, sub.receiver)
	}
	s.awaitWitnesses() // hookd then has the account's key and head.
}

func (s *clusterScript) awaitWitnesses() {
	sent := s.postToWitnesses()
	s.await(func() string { return unless(sent(), "a witness has not been sent its post") })
}

// postToWitnesses returns a function that reports whether each of them has been sent the post, or a later one.
func (s *clusterScript) postToWitnesses() (sent func() bool) {
	rev := s.commit(s.witnessed, whole, simnet.Post("witnessed"))[0].Rev
	return func() bool {
		return !slices.ContainsFunc(s.witnesses, func(r *simnet.Receiver) bool {
			return !slices.ContainsFunc(r.Webhooks(), func(hook *simnet.Webhook) bool {
				return slices.ContainsFunc(hook.Events, func(e simnet.Event) bool { return e.Commit.Rev >= rev })
			})
		})
	}
}

// runWithFault mostly returns before the cluster has recovered, so that faults overlap.
func (s *clusterScript) runWithFault(run int, fault func()) {
	s.network.Relay.Stall(false)
	s.disturb(run, *faults)
	if run%25 == 9 {
		s.inject("snapshot", s.startSnapshot)
	}
	fault()
	s.renameAccounts()
	s.burst()
	s.network.Relay.InclusiveCursors(s.oneIn(2))
	if run%8 == 3 {
		s.resetRelay()
		s.rejoin()
	}
	for until := time.Now().Add(s.between(0, 5*time.Second)); time.Now().Before(until); s.cluster.supervise() {
		s.write(pick(s.world, s.all), whole)
		s.sleepRandom(500 * time.Millisecond)
	}
	switch s.random.IntN(10) {
	case 0:
		s.awaitCalm()
	case 1, 2:
		s.awaitReading()
	}
}

// startSnapshot makes the log grow, by commits too large for one message, until the reader begins a snapshot.
func (s *clusterScript) startSnapshot() {
	fewest := math.MaxInt
	s.await(func() string {
		leader, log := s.cluster.logLeader()
		if leader == nil {
			return "the log has no leader"
		}
		if fewest = min(fewest, log.State.Subjects); log.State.Subjects > fewest { // Each snapshot has a subject.
			return ""
		}
		filter, err := json.Marshal(s.randomFilter())
		s.must(err)
		var request client.Request
		request.Filters = append(request.Filters, filter)
		_, err = s.api().Subscription("large filter").Update(s.Context(), request)
		s.must(err)
		return fmt.Sprintf("no snapshot begins, and the log has %d bytes", log.State.Bytes)
	})
}

// randomFilter takes about a megabyte, and matches nothing.
func (s *clusterScript) randomFilter() (f match.Filter) {
	for range 2000 {
		var key []byte
		for range 40 {
			key = strconv.AppendUint(key, s.random.Uint64()>>4, 32)
		}
		f.Subjects = append(f.Subjects, fmt.Sprintf("at://%s/%s/%s", s.control.DID, simnet.Posts, key))
	}
	return f
}

func (s *clusterScript) awaitReading() {
	s.network.Relay.Stall(false)
	s.awaitCaughtUp()
	s.drops = 0
}

// awaitCalm lets the cluster recover, and checks that it then has one connection to the relay.
func (s *clusterScript) awaitCalm() {
	s.cluster.awaitWhole()
	s.awaitReading()
	s.faults["calm"]++
	s.await(func() string {
		ctx, cancel := context.WithTimeout(s.Context(), time.Second)
		defer cancel()
		return unless(s.network.Relay.WaitReaders(ctx, 1) == nil, "the cluster is calm, but the relay does not have one connection")
	})
}

// shuffledFaults has each kind once.
func (s *clusterScript) shuffledFaults() []func() {
	kinds := []func(){
		s.onNode("node killed", func(n *node) outage { return s.killNode(n, false) }),
		s.onNode("node wiped", func(n *node) outage { return s.killNode(n, true) }),
		s.onNode("node stopped", s.stopNode),
		s.onNode("node frozen briefly", func(n *node) outage { return s.freezeNode(n, after(s.between(0, lease))) }),
		s.freezeUntilReplaced,
		s.onNode("link closed", func(n *node) outage { return s.cutOff(n, harness.Closed) }),
		s.onNode("link silent", func(n *node) outage { return s.cutOff(n, harness.Silent) }),
		func() { s.killServer("NATS server killed", s.anyServer) },
		func() { s.killServer("NATS leader killed", s.leadingServer) },
	}
	s.random.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
	return kinds
}

func (s *clusterScript) between(least, most time.Duration) time.Duration {
	return least + time.Duration(s.random.Int64N(int64(most-least)))
}

func after(wait time.Duration) func() bool {
	end := time.Now().Add(wait)
	return func() bool { return time.Now().After(end) }
}

// begin starts a fault in the midst of some work.
func (s *clusterScript) begin(kind, target string, fault func() outage) {
	s.burst()
	s.sleepRandom(30 * time.Millisecond)
	s.Logf("%s %s: %s", time.Now().UTC().Format("15:04:05.000"), kind, target)
	if len(s.cluster.outages) > 0 {
		s.faults["overlap"]++
	}
	s.inject(kind, func() { s.cluster.outages = append(s.cluster.outages, fault()) })
}

// onNode aims a fault at a node that has none, and more often than not at the reader.
func (s *clusterScript) onNode(kind string, fault func(*node) outage) func() {
	return func() {
		s.await(func() string { return unless(len(s.cluster.healthyNodes()) > 0, "every node has a fault") })
		n, reader := pick(s.world, s.cluster.healthyNodes()), s.cluster.reader()
		if s.oneIn(2) && reader != nil && !reader.faulty {
			n = reader
		}
		if n == reader {
			s.faults["aimed at the reader"]++
		}
		s.begin(kind, n.name, func() outage {
			o := fault(n)
			n.faulty = true
			return outage{o.over, func() {
				o.end()
				n.faulty = false
			}}
		})
	}
}

func (s *clusterScript) killNode(n *node, wipe bool) outage {
	n.kill()
	if wipe {
		s.must(os.RemoveAll(n.data))
	}
	return outage{after(s.between(0, lease)), n.start}
}

func (s *clusterScript) stopNode(n *node) outage {
	s.must(n.hookd.Process.Signal(syscall.SIGTERM))
	return outage{n.hasExited, func() {
		n.awaitExit("exit status 0")
		n.start()
	}}
}

func (s *clusterScript) freezeNode(n *node, over func() bool) outage {
	s.must(n.hookd.Process.Signal(syscall.SIGSTOP))
	return outage{over, func() { s.must(n.hookd.Process.Signal(syscall.SIGCONT)) }}
}

// freezeUntilReplaced freezes a node that has a retry to make, and wakes it when another has sent later events.
func (s *clusterScript) freezeUntilReplaced() {
	s.network.Relay.Stall(false)
	s.throttleAfter.Store(new(s.witnessed.Rev()))
	s.awaitWitnesses()
	s.onNode("node frozen past its lease", func(n *node) outage {
		s.throttleAfter.Store(nil)
		var overtaken func() bool
		leaseEnded, tooLong := after(lease), after(3*lease) // Another fault may stall the relay, or lose the post.
		o := s.freezeNode(n, func() bool { return leaseEnded() && (overtaken() || tooLong()) })
		overtaken = s.postToWitnesses()
		return o
	})()
}

// cutOff leaves the node its connections to the relay and the receivers.
func (s *clusterScript) cutOff(n *node, how harness.Link) outage {
	set := func(link harness.Link) {
		for _, proxy := range n.proxies {
			proxy.Set(link)
		}
	}
	set(how)
	return outage{after(s.between(time.Second, 2*lease)), func() { set(harness.Open) }}
}

func (s *clusterScript) anyServer() *natstest.Server {
	running := slices.DeleteFunc(slices.Clone(s.cluster.nats), func(server *natstest.Server) bool { return server.PID() == 0 })
	if len(running) == 0 {
		return nil
	}
	return pick(s.world, running)
}

func (s *clusterScript) leadingServer() *natstest.Server {
	leader, _ := s.cluster.logLeader()
	return leader
}

// killServer may leave NATS without a majority.
func (s *clusterScript) killServer(kind string, choose func() *natstest.Server) {
	var server *natstest.Server
	s.await(func() string {
		server = choose()
		return unless(server != nil, "there is no server for the fault %q", kind)
	})
	s.begin(kind, server.Name, func() outage {
		server.Kill()
		return outage{after(s.between(0, lease)), func() { s.must(server.Start()) }}
	})
}
