//go:build libsecp256k1

package cli

import "runtime"

// takeCores returns how many cores there are, and gives the scheduler more places than that. With no place idle,
// Go takes one away from each signature check in C, and the polling and handing over cost about 5% of the CPU.
func takeCores() int {
	const spare = 2 // so that one is still idle while the reader or a sender runs
	return runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + spare)
}
