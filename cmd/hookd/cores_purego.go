//go:build !libsecp256k1

package main

import "runtime"

func takeCores() int { return runtime.GOMAXPROCS(0) }
