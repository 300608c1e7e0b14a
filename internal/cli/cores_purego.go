//go:build !libsecp256k1

package cli

import "runtime"

// setUpCores returns the number of cores. Only the build with libsecp256k1 has anything to set.
func setUpCores() int { return runtime.GOMAXPROCS(0) }
