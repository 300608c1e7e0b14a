package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hookd/hookd/internal/simnet"
)

// A clusterCost load is steady, and every endpoint answers at once.
type clusterCost struct {
	accounts, commits, rate int
	subscribe               func([]*simnet.Account) []subscription
}

// A cost is what one measurement took.
type cost struct {
	before, after meters
	tally
}

// perRequest is how much a meter has risen for each request.
func (c cost) perRequest(meter func(meters) float64) float64 {
	return (meter(c.after) - meter(c.before)) / float64(c.requests)
}

func (l clusterCost) run(ctx context.Context, o options) (f figures, err error) {
	single, three, err := l.sideBySide(ctx, o)
	if err != nil {
		return nil, err
	}
	var shares []float64
	for i := range 3 {
		shares = append(shares, 300*three.perRequest(func(m meters) float64 { return m.attempts[i] }))
	}
	f.add("Requests of a single hookd", float64(single.requests))
	f.add("Requests of three nodes", float64(three.requests))
	f.add("Least that one made, % of a third", slices.Min(shares))
	f.add("Most that one made, % of a third", slices.Max(shares))
	cpu := func(m meters) float64 { return sum(m.nodes, processMeters.cpu) }
	f.add("CPU/request of three nodes, % of a single hookd's", 100*three.perRequest(cpu)/single.perRequest(cpu))
	f.addRole("A single hookd", single, func(m meters) []processMeters { return m.nodes })
	f.addRole("The reader", three, func(m meters) []processMeters { return m.nodes[:1] })
	f.addRole("Each other node", three, func(m meters) []processMeters { return m.nodes[1:] })
	f.addRole("Each NATS server", three, func(m meters) []processMeters { return m.nats })
	f.add("Bytes/request from all nodes to NATS", three.perRequest(func(m meters) float64 { return m.toNATS }))
	f.add("Bytes/request from NATS to all nodes", three.perRequest(func(m meters) float64 { return m.fromNATS }))
	for _, percentile := range []int{50, 99} {
		f.add(fmt.Sprintf("p%d ms of a single hookd", percentile), result{tally: single.tally}.delay(percentile))
		f.add(fmt.Sprintf("p%d ms of three nodes", percentile), result{tally: three.tally}.delay(percentile))
	}
	return f, nil
}

// addRole gives the mean of some processes. A request is one that any node has made.
func (f *figures) addRole(role string, c cost, processes func(meters) []processMeters) {
	mean := func(meter func(processMeters) float64) func(meters) float64 {
		return func(m meters) float64 { return sum(processes(m), meter) / float64(len(processes(m))) }
	}
	f.add(role+": CPU µs/request", 1e6*c.perRequest(mean(processMeters.cpu)))
	f.add(role+": written KiB/request", c.perRequest(mean(func(p processMeters) float64 { return float64(p.written) / (1 << 10) })))
	f.add(role+": memory MiB", mean(func(p processMeters) float64 { return float64(p.memory) / (1 << 20) })(c.after))
}

// sideBySide loads both at the same time, because a shared machine's speed changes by more than they differ.
func (l clusterCost) sideBySide(ctx context.Context, o options) (single, three cost, err error) {
	both, ctx := errgroup.WithContext(ctx)
	var ready atomic.Int32
	for nodes, spent := range map[int]*cost{0: &single, 3: &three} {
		both.Go(func() error {
			return withCluster(ctx, o, simnet.Options{SharedRepos: true}, nodes, func(ctx context.Context, c *cluster) (err error) {
				*spent, err = l.apply(ctx, c, o.profiles, func() {
					for ready.Add(1); ready.Load() < 2 && ctx.Err() == nil; {
						time.Sleep(10 * time.Millisecond)
					}
				})
				return err
			})
		})
	}
	err = both.Wait()
	return single, three, err
}

func (l clusterCost) apply(ctx context.Context, c *cluster, profiles string, awaitOther func()) (s cost, err error) {
	accounts := c.network.NewAccounts(c.scaled(l.accounts))
	subs := l.subscribe(accounts)
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(subs), func(i, j int) { subs[i], subs[j] = subs[j], subs[i] })
	p := &publisher{measurement: c.measurement, accounts: accounts, traffic: c.network.NewTraffic(accounts), followers: map[string]int{}}
	for i := range subs {
		subs[i].stuck = false
		p.count(subs[i])
	}
	if err := c.subscribeAndConnect(ctx, subs, accounts); err != nil {
		return s, err
	}
	if err := c.awaitShares(ctx, len(subs)); err != nil {
		return s, err
	}
	if err := p.publishAll(ctx, p.signAll(len(accounts)), 0); err != nil {
		return s, err
	}
	frames := p.signAll(c.scaled(l.commits))
	runtime.GC() // Collect now, rather than during the measurement.
	awaitOther()
	c.receiver.timed.Store(true)
	c.receiver.reset()
	if s.before, err = c.meters(ctx); err != nil {
		return s, err
	}
	var work errgroup.Group
	work.Go(func() error { return p.publishAll(ctx, frames, l.rate) })
	for i := 0; profiles != "" && i < len(c.nodes); i++ {
		work.Go(func() error { return c.saveProfile(ctx, i, profiles, max(len(frames)/l.rate, 1)) })
	}
	if err := work.Wait(); err != nil {
		return s, err
	}
	if s.after, err = c.meters(ctx); err != nil {
		return s, err
	}
	s.tally, err = c.receiver.received()
	return s, err
}

func (c *cluster) saveProfile(ctx context.Context, i int, folder string, seconds int) error {
	profile, err := get(ctx, fmt.Sprint(c.nodes[i].metricsURL, "/debug/pprof/profile?seconds=", seconds))
	if err != nil {
		return err
	}
	name := fmt.Sprintf("node-%d-of-%d.pprof", i+1, len(c.nodes))
	if c.nats == nil {
		name = "single.pprof"
	}
	return os.WriteFile(filepath.Join(folder, name), profile, 0o600)
}
