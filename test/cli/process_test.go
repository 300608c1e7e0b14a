package cli_test

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode"
)

type process struct {
	t              *testing.T
	ctx            context.Context
	cmd            *exec.Cmd
	stdout, stderr output
}

func (p *process) start() *process {
	check(p.t, p.cmd.Start())
	p.t.Cleanup(func() {
		_ = p.cmd.Process.Kill()
		_ = p.cmd.Wait()
	})
	return p
}

// exits waits for the command and checks its exit code. It also checks that the command printed no control character.
func (p *process) exits(code int) *process {
	p.t.Helper()
	_ = p.cmd.Wait()
	all := p.stdout.String() + p.stderr.String()
	if got := p.cmd.ProcessState.ExitCode(); got != code {
		p.t.Fatalf("%q exited %d, want %d:\n%s", p.cmd.Args[1:], got, code, all)
	}
	if strings.ContainsFunc(all, func(r rune) bool { return r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) }) {
		p.t.Errorf("%q printed a control character: %q", p.cmd.Args[1:], all)
	}
	return p
}

func (p *process) interrupt() *process {
	check(p.t, p.cmd.Process.Signal(os.Interrupt))
	return p
}

// await returns the pattern's last group, once it is in the output.
func (p *process) await(in *output, pattern string) string {
	p.t.Helper()
	for re := regexp.MustCompile(pattern); ; time.Sleep(5 * time.Millisecond) {
		if found := re.FindStringSubmatch(in.String()); found != nil {
			return found[len(found)-1]
		}
		if p.ctx.Err() != nil {
			p.t.Fatalf("%q never printed %s:\n%s%s", p.cmd.Args[1:], pattern, &p.stdout, &p.stderr)
		}
	}
}

func (p *process) output() string { return p.stdout.String() + p.stderr.String() }

type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(b []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(b)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}
