// Package cli_test runs the commands of the hookd binary as a user would, on a simulated network.
package cli_test

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/test/internal/harness"
)

const (
	testTimeout  = 3 * time.Minute // Only a failing test waits this long.
	anyLocalPort = "127.0.0.1:0"
)

func TestMain(m *testing.M) { harness.Main(m) }

// A machine is one user's shell, in which every upstream is a simulated network.
type machine struct {
	t          *testing.T
	ctx        context.Context
	binary     string
	home       string
	env        map[string]string
	net        *simnet.Network
	alice, bob *simnet.Account
	labeler    *simnet.Labeler
}

func newMachine(t *testing.T) *machine {
	t.Parallel()
	binary := harness.Binary(t)
	network, err := simnet.New(simnet.Options{})
	check(t, err)
	t.Cleanup(network.Close)
	ctx, cancel := context.WithTimeout(context.Background(), testTimeout)
	t.Cleanup(cancel)
	m := &machine{
		t: t, ctx: ctx, binary: binary, home: t.TempDir(), net: network,
		alice: network.NewAccount("alice.test"), bob: network.NewAccount("bob.test"), labeler: network.NewLabeler("labels.test"),
	}
	m.env = map[string]string{
		"HOME": m.home, "XDG_CONFIG_HOME": m.home, "TMPDIR": t.TempDir(), "TZ": "UTC",
		"GORACE":      "atexit_sleep_ms=0", // By default, a binary built with -race waits for a second before it exits.
		"HOOKD_RELAY": network.URL, "HOOKD_PLC": network.URL, "HOOKD_HANDLE_RESOLVER": network.URL, "HOOKD_JETSTREAM": network.URL,
		"HOOKD_LABELER": m.labeler.DID, "HOOKD_ALLOW_NET": "127.0.0.1", "HOOKD_LISTEN": anyLocalPort,
	}
	return m
}

// with returns a copy of the machine with more variables, given as name, value, name, value.
func (m *machine) with(pairs ...string) *machine {
	other := *m
	other.env = maps.Clone(m.env)
	for i := 0; i < len(pairs); i += 2 {
		other.env[pairs[i]] = pairs[i+1]
	}
	return &other
}

func (m *machine) command(args ...string) *process {
	p := &process{t: m.t, ctx: m.ctx, cmd: exec.CommandContext(m.ctx, m.binary, args...)}
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = m.home, &p.stdout, &p.stderr
	for name, value := range m.env {
		p.cmd.Env = append(p.cmd.Env, name+"="+value)
	}
	return p
}

func (m *machine) start(args ...string) *process { return m.command(args...).start() }

// ok runs a command that must succeed, and returns its stdout.
func (m *machine) ok(args ...string) string {
	m.t.Helper()
	return m.start(args...).exits(0).stdout.String()
}

// fails runs a command that must exit with this code and say this.
func (m *machine) fails(code int, message string, args ...string) {
	m.t.Helper()
	contains(m.t, m.start(args...).exits(code).stderr.String(), message)
}

// serve starts hookd so that the machine's later commands find it with no flags.
func (m *machine) serve(flags ...string) (p *process, url string) {
	m.t.Helper()
	p = m.with("HOOKD_LISTEN", anyLocalPort).start(append([]string{"serve"}, flags...)...)
	url = p.await(&p.stderr, `url"?[=:]"?(http://127.0.0.1:\d+)`)
	m.env["HOOKD_LISTEN"] = strings.TrimPrefix(url, "http://")
	check(m.t, m.net.Relay.WaitReaders(m.ctx, 1))
	return p, url
}

func (m *machine) receiver() *simnet.Receiver {
	r, err := simnet.NewReceiver()
	check(m.t, err)
	m.t.Cleanup(r.Close)
	return r
}

// subscribe makes a subscription named "bot".
func (m *machine) subscribe(flags ...string) *simnet.Receiver {
	m.t.Helper()
	r := m.receiver()
	m.ok(append([]string{"subs", "create", r.URL, "--name", "bot", "--secret", r.Secret}, flags...)...)
	return r
}

func (m *machine) received(r *simnet.Receiver, count int) []simnet.Event {
	m.t.Helper()
	events, err := r.WaitEvents(m.ctx, count)
	check(m.t, err)
	return events
}

func (m *machine) untilStats(what string, holds func(wire.Stats) bool) {
	m.t.Helper()
	until(m.ctx, m.t, what, func() bool { return holds(answer[wire.Subscription](m, "subs", "show", "bot").Stats) })
}

// answer runs a command with --json.
func answer[T any](m *machine, args ...string) T {
	m.t.Helper()
	return decode[T](m.t, m.ok(append(args, "--json")...))
}

func decode[T any](t *testing.T, text string) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		t.Fatalf("%v in %q", err, text)
	}
	return v
}

func decodeLines(t *testing.T, text string) (events []simnet.Event) {
	t.Helper()
	for line := range strings.Lines(text) {
		events = append(events, decode[simnet.Event](t, line))
	}
	return events
}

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

func until(ctx context.Context, t *testing.T, what string, holds func() bool) {
	t.Helper()
	for ; !holds(); time.Sleep(20 * time.Millisecond) {
		if ctx.Err() != nil {
			t.Fatalf("never: %s", what)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func lacks(t *testing.T, text, part string) {
	t.Helper()
	if strings.Contains(text, part) {
		t.Errorf("%q is in:\n%s", part, text)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func isPrivate(t *testing.T, path string) {
	t.Helper()
	info, err := os.Stat(path)
	check(t, err)
	equal(t, "mode of "+path, info.Mode().Perm(), 0o600)
}

func isEmpty(t *testing.T, dir string) {
	t.Helper()
	if entries, err := os.ReadDir(dir); err != nil || len(entries) > 0 {
		t.Errorf("%s holds %v (%v), want nothing", dir, entries, err)
	}
}
