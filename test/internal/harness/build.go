package harness

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
)

// Version is what the binary under test reports as its version.
const Version = "v9.8.7"

const module = "github.com/hookd/hookd/"

var binaryDir string

// Main runs a package's tests and then removes the binary. A package that calls Binary must call it from TestMain.
func Main(m *testing.M) {
	var err error
	binaryDir, err = os.MkdirTemp("", "hookd-test-")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(binaryDir)
	m.Run()
}

// Binary returns the path of a hookd built from this checkout. If the test was built with -race or with
// the libsecp256k1 tag, so is hookd.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := buildHookd()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

var buildHookd = sync.OnceValues(func() (string, error) {
	flags := []string{"-ldflags=-X main.version=" + Version}
	if Race() {
		flags = append(flags, "-race")
	}
	if strings.Contains(buildSetting("-tags"), "libsecp256k1") {
		flags = append(flags, "-tags=libsecp256k1")
	}
	return Build(binaryDir, "cmd/hookd", flags...)
})

// Build puts one of the module's commands in dir, and returns its path.
func Build(dir, pkg string, flags ...string) (string, error) {
	// Unlike go build, go run keeps the linked binary in the build cache, so that all the test packages share
	// one link. With -exec cp, it copies the binary to path and does not start it.
	path := filepath.Join(dir, filepath.Base(pkg))
	args := append(append([]string{"run", "-exec=cp"}, flags...), module+pkg, path)
	if out, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", pkg, err, out)
	}

	// go test reuses a result until a file or folder that the test itself has read changes.
	sources, err := exec.Command("go", "list", "-deps", "-f", "{{if and .Module .Module.Main}}{{.Dir}}{{end}}", module+pkg).Output()
	for source := range strings.Lines(string(sources)) {
		_, _ = os.ReadDir(strings.TrimSpace(source))
	}
	return path, err
}

// Race reports whether the test, and so hookd, is built with the race detector.
func Race() bool { return buildSetting("-race") == "true" }

func buildSetting(key string) string {
	info, _ := debug.ReadBuildInfo() // A test binary always has it.
	for _, setting := range info.Settings {
		if setting.Key == key {
			return setting.Value
		}
	}
	return ""
}
