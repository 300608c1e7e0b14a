// Package sharedtest finds test files that come from outside the project and are not kept in it.
package sharedtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Path locates name in the folder "shared" beside the checkout, and skips the test if it is not there.
func Path(t testing.TB, name string) string {
	t.Helper()
	// runtime.Caller would give no real path in a test built with -trimpath.
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(filepath.Dir(string(goMod)), "..", "shared", name)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("needs outside test files, which are not part of the project: %v", err)
	}
	return path
}
