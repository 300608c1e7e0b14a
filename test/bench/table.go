package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A result holds the figures of one measurement. An event is a commit read from the relay, a backfilled record,
// a label, a list's item or a call that changes a set.
type result struct {
	tally
	events         int
	setup, elapsed time.Duration
	ready          time.Duration // after a kill; 0 if there was none
	cpuSeconds     float64
	written        uint64 // bytes, like the two below
	peakMemory     uint64 // since the process began
	database       int64  // at the end
}

// A column's value is NaN or infinite where it does not apply.
var columns = []struct {
	title string
	value func(result) float64
}{
	{"Events", func(r result) float64 { return float64(r.events) }},
	{"Events/s", func(r result) float64 { return float64(r.events) / r.elapsed.Seconds() }},
	{"Deliveries/s", func(r result) float64 { return float64(r.deliveries) / r.elapsed.Seconds() }},
	{"CPU µs/event", func(r result) float64 { return r.cpuSeconds * 1e6 / float64(r.events) }},
	{"CPU µs/request", func(r result) float64 { return r.cpuSeconds * 1e6 / float64(r.requests) }},
	{"p50 ms", func(r result) float64 { return r.delay(50) }},
	{"p99 ms", func(r result) float64 { return r.delay(99) }},
	{"Memory MiB", func(r result) float64 { return float64(r.peakMemory) / (1 << 20) }},
	{"Written KiB/event", func(r result) float64 { return float64(r.written) / (1 << 10) / float64(r.events) }},
	{"Database MiB", func(r result) float64 { return float64(r.database) / (1 << 20) }},
	{"Subscribing s", func(r result) float64 { return r.setup.Seconds() }},
	{"Ready s", result.readySeconds},
}

func (r result) readySeconds() float64 {
	if r.ready == 0 {
		return math.NaN()
	}
	return r.ready.Seconds()
}

func (r result) delay(percentile int) float64 {
	if len(r.delays) == 0 {
		return math.NaN()
	}
	slices.Sort(r.delays)
	return r.delays[len(r.delays)*percentile/100].Seconds() * 1000
}

func printHeader(out io.Writer) {
	titles, rule := fmt.Sprintf("| %-17s | Program |", "Scenario"), "|-------------------|---------|"
	for _, c := range columns {
		titles += fmt.Sprintf(" %7s |", c.title)
		rule += strings.Repeat("-", width(c.title)+1) + ":|"
	}
	fmt.Fprintf(out, "%s\n%s\n", titles, rule)
}

// printRow gives each column's median.
func printRow(out io.Writer, scenario, program string, results []result) {
	fmt.Fprintf(out, "| %-17s | %-7s |", scenario, program)
	for _, c := range columns {
		values := make([]float64, len(results))
		for i, r := range results {
			values[i] = c.value(r)
		}
		slices.Sort(values)
		fmt.Fprintf(out, " %*s |", width(c.title), format(values[len(values)/2]))
	}
	fmt.Fprintln(out)
}

func width(title string) int { return max(len([]rune(title)), 7) }

func format(value float64) string {
	switch {
	case math.IsNaN(value), math.IsInf(value, 0):
		return ""
	case value < 10:
		return strconv.FormatFloat(value, 'f', 1, 64)
	}
	return strconv.FormatFloat(value, 'f', 0, 64)
}
