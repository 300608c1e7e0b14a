//go:build !unix

package deliver

import "math"

// fileLimit returns how many files the process may have open. This system has no such limit.
func fileLimit() int { return math.MaxInt32 }
