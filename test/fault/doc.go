// Package fault holds only tests. They build hookd, run it on the simulated network, kill it, and compare what
// the receivers got with what they should have got.
//
// The default run is small. Flags make it larger:
//
//	go test ./test/fault -run Faults -seed 7 -kills 200
//	go test ./test/fault -run Cluster -seed 7 -faults 200 -timeout 1h -v
//	go test ./test/fault -run Backfill -seed 7 -seeds 20
//	go test ./test/fault -run Sets -seed 7 -seeds 20
//	go test ./test/fault -run 'BackfillFolds|Sets' -wipe -parallel 7
//	go test ./test/fault -run Bound -full -v
//
// A seed decides the script, but not where in hookd's work each kill falls, so a failure may take a few runs to
// show again. -hookd names a binary to run in place of a fresh build, and -stall-timeout is how long a wait may see no
// change. With -artifacts, the logs of hookd and NATS are kept.
//
// The test of a cluster runs three nodes on three NATS servers, and skips unless nats-server is on the PATH. -faults
// counts the faults of nodes, of their links to NATS and of NATS's servers. Each round of nine has every kind once.
// -wipe runs the tests of backfills and sets on NATS too, with one node that loses its folder at every kill.
//
// With go test -race, hookd is built with the race detector too, and a race that it reports fails the test.
package fault
