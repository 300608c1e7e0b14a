// Bench measures the hookd binary from outside, on a simulated network, and prints a Markdown table.
//
//	go run ./test/bench [-old PATH] [-tap PATH] [-runs N] [-scale F] [scenario ...]
//	go run ./test/bench -cluster [-profiles FOLDER] [-runs N] [-scale F] [scenario ...]
//
// Every run has a new process and an empty database, and fails if too few or too many deliveries
// arrive. The network and the receiver share the machine with the program, so they can limit
// its rates; its CPU, memory and disk figures are its own, read from Linux's /proc.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
)

type options struct {
	hookd, old, tap, bare string // paths
	runs                  int
	scale                 float64
	cluster               bool
	profiles              string // a folder; may be empty
}

func main() {
	var o options
	flag.StringVar(&o.hookd, "hookd", "", "`PATH` of the binary to measure (default: build this checkout)")
	flag.StringVar(&o.old, "old", "", "`PATH` of another build of hookd, to measure beside it")
	flag.StringVar(&o.tap, "tap", "", "`PATH` of Bluesky's Tap, to measure beside hookd where it can do the job")
	flag.IntVar(&o.runs, "runs", 1, "report the median of `N` runs")
	flag.Float64Var(&o.scale, "scale", 1, "multiply each scenario's size by `F`, such as 0.1 for a quick look")
	flag.BoolVar(&o.cluster, "cluster", false, "run the scenarios of a cluster instead; they need nats-server on the PATH")
	flag.StringVar(&o.profiles, "profiles", "", "existing `FOLDER` for a CPU profile of each node in -cluster's cost")
	flag.Usage = printUsage
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o, flag.Args(), os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func printUsage() {
	fmt.Fprintln(os.Stderr, "Usage: go run ./test/bench [flags] [scenario ...]\n\nWith no scenario, all of these run:")
	for _, s := range scenarios {
		fmt.Fprintf(os.Stderr, "  %-17s %s\n", s.name, s.about)
	}
	fmt.Fprintln(os.Stderr, "\nOr with -cluster, all of these:")
	for _, s := range clusterScenarios {
		fmt.Fprintf(os.Stderr, "  %-17s %s\n", s.name, s.about)
	}
	fmt.Fprintln(os.Stderr, "\nFlags:")
	flag.PrintDefaults()
}

func run(ctx context.Context, o options, names []string, out io.Writer) error {
	if o.runs < 1 || !(o.scale > 0) {
		return errors.New("-runs and -scale must be above zero")
	}
	chosen, err := choose(names)
	if err != nil && !o.cluster {
		return err
	}
	dir, err := os.MkdirTemp("", "hookd-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if o.hookd == "" {
		if o.hookd, err = build(ctx, dir, "cmd/hookd"); err != nil {
			return err
		}
	}
	if o.cluster {
		return runCluster(ctx, o, names, out)
	}
	if slices.ContainsFunc(chosen, scenario.besideBare) {
		if o.bare, err = build(ctx, dir, "test/bench/bare"); err != nil {
			return err
		}
	}

	printHeader(out)
	var failures []error
	for _, s := range chosen {
		results, err := repeat(ctx, s, o)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("%s, %w", s.name, err))
			continue
		}
		for _, p := range s.programs(o) {
			printRow(out, s.name, p.name(), results[p])
		}
	}
	return errors.Join(failures...)
}

// build compiles one of the project's programs into dir.
func build(ctx context.Context, dir, folder string) (binary string, err error) {
	binary = filepath.Join(dir, filepath.Base(folder))
	output, err := exec.CommandContext(ctx, "go", "build", "-o", binary, "github.com/hookd/hookd/"+folder).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", folder, err, output)
	}
	return binary, nil
}

func choose(names []string) (chosen []scenario, err error) {
	if len(names) == 0 {
		return scenarios, nil
	}
	for _, name := range names {
		i := slices.IndexFunc(scenarios, func(s scenario) bool { return s.name == name })
		if i < 0 {
			return nil, fmt.Errorf("no scenario is called %q; -h lists them, and flags go first", name)
		}
		chosen = append(chosen, scenarios[i])
	}
	return chosen, nil
}

func (s scenario) besideBare() bool {
	f, ok := s.load.(firehose)
	return ok && f.besideBare
}

// programs lists hookd, and then what it is compared with.
func (s scenario) programs(o options) []program {
	programs := []program{hookd{o.hookd}}
	if o.old != "" {
		programs = append(programs, oldHookd{hookd{o.old}})
	}
	if o.tap != "" && s.suitsTap {
		programs = append(programs, tap{o.tap})
	}
	if s.besideBare() {
		programs = append(programs, bare{o.bare})
	}
	return programs
}

// repeat lets the programs take turns, so that a change in the machine's speed affects them alike.
func repeat(ctx context.Context, s scenario, o options) (map[program][]result, error) {
	results := map[program][]result{}
	for i := range o.runs {
		for _, p := range s.programs(o) {
			l := s.load
			if _, isBare := p.(bare); isBare {
				l = sameRequests{results[hookd{o.hookd}][i]}
			}
			var r result
			if err := runOnce(ctx, l, p, o.scale, &r); err != nil {
				return nil, fmt.Errorf("%s: %w", p.name(), err)
			}
			results[p] = append(results[p], r)
		}
	}
	return results, nil
}
