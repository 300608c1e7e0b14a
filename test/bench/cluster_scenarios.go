package main

import (
	"context"
	"fmt"
	"io"
	"slices"
)

// A clusterScenario has figures of its own, so it is printed in a table of another shape than a scenario's.
type clusterScenario struct {
	name, about string
	run         func(context.Context, options) (figures, error)
}

var clusterScenarios = []clusterScenario{
	{"cost", "10,000 subscriptions to 2 accounts each, at half the network's rate: alone, and as three nodes",
		clusterCost{accounts: 2000, commits: 4000, rate: networkRate / 2, subscribe: fanout}.run},
	{"cost-wide", "as many subscriptions and requests, from a tenth as many commits",
		clusterCost{accounts: 100, commits: 400, rate: networkRate / 20, subscribe: hundredEach}.run},
	{"stop", "stop a node and then the reader, while 10,000 subscriptions get 2,000 requests a second",
		handover{live: 10_000}.stop},
	{"takeover", "kill a node, start it again with no data, and kill the reader, under the same load",
		handover{live: 10_000}.kill},
	{"takeover-queued", "the same with 1,000,000 events queued for 1,000 more, whose receiver takes 10 s; this takes minutes",
		handover{live: 10_000, behind: 1000, queued: 1030}.kill},
}

type figure struct {
	name  string
	value float64
}

type figures []figure

func (f *figures) add(name string, value float64) { *f = append(*f, figure{name, value}) }

// runCluster prints a row for each figure of the named scenarios, or of all if there is no name.
func runCluster(ctx context.Context, o options, names []string, out io.Writer) error {
	for _, name := range names {
		if !slices.ContainsFunc(clusterScenarios, func(s clusterScenario) bool { return s.name == name }) {
			return fmt.Errorf("no scenario of -cluster is called %q; -h lists them, and flags go first", name)
		}
	}
	const row = "| %-15s | %-62s | %8s | %8s | %8s |\n"
	fmt.Fprintf(out, row+"|---|---|--:|--:|--:|\n", "Scenario", "Figure", "Median", "Least", "Most")
	for _, s := range clusterScenarios {
		if len(names) > 0 && !slices.Contains(names, s.name) {
			continue
		}
		var last figures
		values := map[string][]float64{}
		for range o.runs {
			var err error
			if last, err = s.run(ctx, o); err != nil {
				return fmt.Errorf("%s, after measuring %v: %w", s.name, last, err)
			}
			for _, f := range last {
				values[f.name] = append(values[f.name], f.value)
			}
		}
		for _, f := range last {
			v := slices.Sorted(slices.Values(values[f.name]))
			fmt.Fprintf(out, row, s.name, f.name, format(v[len(v)/2]), format(v[0]), format(v[len(v)-1]))
		}
	}
	return nil
}
