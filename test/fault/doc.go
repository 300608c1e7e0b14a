// Package fault holds only tests. They build hookd, run it on the simulated network, kill it, and compare what
// the receivers got with what they should have got.
//
// The default run is small. Flags make it larger:
//
//	go test ./test/fault -run Faults -seed 7 -kills 200
//	go test ./test/fault -run Backfill -seed 7 -seeds 20
//	go test ./test/fault -run Sets -seed 7 -seeds 20
//	go test ./test/fault -run Bound -full -v
//
// A seed decides the script, but not where in hookd's work each kill falls, so a failure may take a few runs to
// show again. -hookd names a binary to run in place of a fresh build.
//
// With go test -race, hookd is built with the race detector too, and a race that it reports fails the test.
package fault
