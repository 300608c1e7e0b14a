// Bench measures the hookd binary from outside, on a simulated network, and prints a Markdown table.
//
//	go run ./test/bench [-tap PATH] [-runs N] [-scale F] [scenario ...]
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
	hookd, tap string
	runs       int
	scale      float64
}

func main() {
	var o options
	flag.StringVar(&o.hookd, "hookd", "", "`PATH` of the binary to measure (default: build this checkout)")
	flag.StringVar(&o.tap, "tap", "", "`PATH` of Bluesky's Tap, to measure beside hookd where it can do the job")
	flag.IntVar(&o.runs, "runs", 1, "report the median of `N` runs")
	flag.Float64Var(&o.scale, "scale", 1, "multiply each scenario's size by `F`, such as 0.1 for a quick look")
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
	fmt.Fprintln(os.Stderr, "\nFlags:")
	flag.PrintDefaults()
}

func run(ctx context.Context, o options, names []string, out io.Writer) error {
	if o.runs < 1 || !(o.scale > 0) {
		return errors.New("-runs and -scale must be above zero")
	}
	chosen, err := choose(names)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "hookd-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if o.hookd == "" {
		o.hookd = filepath.Join(dir, "hookd")
		build := exec.CommandContext(ctx, "go", "build", "-o", o.hookd, "github.com/hookd/hookd/cmd/hookd")
		if output, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("build hookd: %w\n%s", err, output)
		}
	}

	printHeader(out)
	var failures []error
	for _, s := range chosen {
		programs := []program{hookd{o.hookd}}
		if o.tap != "" && s.suitsTap {
			programs = append(programs, tap{o.tap})
		}
		for _, p := range programs {
			results, err := repeat(ctx, s, p, o)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if err != nil {
				failures = append(failures, fmt.Errorf("%s, %s: %w", s.name, p.name(), err))
				continue
			}
			printRow(out, s.name, p.name(), results)
		}
	}
	return errors.Join(failures...)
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

func repeat(ctx context.Context, s scenario, p program, o options) ([]result, error) {
	results := make([]result, o.runs)
	for i := range results {
		if err := runOnce(ctx, s.load, p, o.scale, &results[i]); err != nil {
			return nil, err
		}
	}
	return results, nil
}
