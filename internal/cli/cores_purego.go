//go:build !libsecp256k1

package cli

import "runtime"

func takeCores() int { return runtime.GOMAXPROCS(0) }
