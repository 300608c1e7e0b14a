// Package cli_test runs the commands of the hookd binary as a user would, on a simulated network.
package cli_test

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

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

// piped runs a command with this text on its stdin.
func (m *machine) piped(text string, args ...string) *process {
	p := m.command(args...)
	p.cmd.Stdin = strings.NewReader(text)
	return p.start()
}

// ok runs a command that must succeed, and returns its stdout.
func (m *machine) ok(args ...string) string {
	m.t.Helper()
	return m.start(args...).exits(0).stdout.String()
}

// remarks runs a command that must succeed, and returns its stderr.
func (m *machine) remarks(args ...string) string {
	m.t.Helper()
	return m.start(args...).exits(0).stderr.String()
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

func (m *machine) listen(flags ...string) *process {
	m.t.Helper()
	p := m.start(append([]string{"listen"}, flags...)...)
	p.await(&p.stderr, "Ready")
	return p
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

func (m *machine) write(name, format string, args ...any) {
	check(m.t, os.WriteFile(filepath.Join(m.home, name), fmt.Appendf(nil, format, args...), 0o600))
}

// tags has the name and the entity tag of every subscription, and so shows any change to them.
func (m *machine) tags() (tags string) {
	for _, s := range answer[wire.SubscriptionList](m, "subs", "list").Subscriptions {
		tags += s.Name + s.ETag
	}
	return tags
}

// otherServer is a server that is not hookd, and fails the test if it is shown a credential.
func (m *machine) otherServer(answer http.HandlerFunc) *httptest.Server {
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if given := r.Header.Get("Authorization"); given != "" && given != "Bearer given" {
			m.t.Errorf("a stranger was sent %s", given)
		}
		answer(w, r)
	}))
	m.t.Cleanup(s.Close)
	return s
}
