// Package sharedtest finds test files that come from outside the project and are not kept in it.
package sharedtest

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// Path locates name in the folder "shared" beside the checkout, and skips the test if it is not there.
func Path(t testing.TB, name string) string {
	t.Helper()
	_, here, _, _ := runtime.Caller(0)
	path := filepath.Join(filepath.Dir(here), "..", "..", "..", "shared", name)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("needs outside test files, which are not part of the project: %v", err)
	}
	return path
}
