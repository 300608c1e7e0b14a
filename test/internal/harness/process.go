// Package harness builds hookd, and runs it and its peers as real processes. Only the tests under test/ can import it.
package harness

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Timeout bounds every wait. It can be long, because only a failing test waits until it ends.
const Timeout = 90 * time.Second

// Context ends with the test, or after Timeout.
func Context(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Timeout)
	t.Cleanup(cancel)
	return ctx
}

// Until polls until done returns true.
func Until(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Timeout); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

// Command is exec.Command with env added, and without the developer's own hookd settings.
func Command(env []string, name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "HOOKD_") {
			cmd.Env = append(cmd.Env, variable)
		}
	}
	cmd.Env = append(cmd.Env, env...)
	return cmd
}

// A Process is a running program whose output, of both streams, is kept.
type Process struct {
	name    string
	process *os.Process
	exited  chan struct{}

	mu    sync.Mutex
	lines []string
}

// Start runs cmd until the test ends, and logs its output if the test fails.
func Start(t *testing.T, cmd *exec.Cmd) *Process {
	t.Helper()
	output, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	p := &Process{name: fmt.Sprint(cmd.Args[:min(2, len(cmd.Args))]), process: cmd.Process, exited: make(chan struct{})}
	go func() {
		defer close(p.exited)
		for lines := bufio.NewScanner(output); lines.Scan(); {
			p.mu.Lock()
			p.lines = append(p.lines, lines.Text())
			p.mu.Unlock()
		}
		_ = cmd.Wait() // The exit status means nothing, because most are ended by a signal.
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		select {
		case <-p.exited:
		case <-time.After(Timeout):
			t.Errorf("%s ignored SIGTERM", p.name)
			_ = cmd.Process.Kill()
		}
		if t.Failed() {
			t.Logf("output of %s:\n%s", p.name, strings.Join(p.Find(".*"), "\n"))
		}
	})
	return p
}

// Kill sends SIGKILL, and waits for the process to end.
func (p *Process) Kill() {
	_ = p.process.Kill() // It may have ended by itself.
	<-p.exited
}

// Find returns what pattern matches in each line so far: its last group, if it has one.
func (p *Process) Find(pattern string) []string {
	re := regexp.MustCompile(pattern)
	p.mu.Lock()
	defer p.mu.Unlock()
	var found []string
	for _, line := range p.lines {
		if groups := re.FindStringSubmatch(line); groups != nil {
			found = append(found, groups[len(groups)-1])
		}
	}
	return found
}

// Await waits for the first result of Find.
func (p *Process) Await(t *testing.T, pattern string) string {
	t.Helper()
	Until(t, fmt.Sprintf("%s prints %q", p.name, pattern), func() bool {
		select {
		case <-p.exited:
			return true
		default:
			return p.Find(pattern) != nil
		}
	})
	found := p.Find(pattern)
	if found == nil {
		t.Fatalf("%s exited without printing %q", p.name, pattern)
	}
	return found[0]
}
