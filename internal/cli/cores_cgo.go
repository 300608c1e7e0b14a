//go:build libsecp256k1

package cli

import "runtime"

// setUpCores returns the number of cores, and raises GOMAXPROCS above it. When none of the scheduler's processors
// is idle, Go takes the processor away from each goroutine that checks a signature in C, which costs about 5% of the CPU.
func setUpCores() int {
	const spare = 2 // One stays idle even while the reader or a sender runs.
	return runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + spare)
}
