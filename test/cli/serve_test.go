package cli_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/hookd/hookd/internal/server"
	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/test/internal/harness"
)

func TestServeLogsJSONAndStopsCleanly(t *testing.T) {
	m := newMachine(t)
	p, _ := m.serve("--log-format", "json", "--log-level", "debug")
	equal(t, "health", m.with("HOME", "", "XDG_CONFIG_HOME", "").ok("health"), "ok\n")
	until(m.ctx, t, "connected", func() bool { return answer[wire.Status](m, "status").Upstreams[0].Connected })
	m.ok("health", "--ready")
	contains(t, m.ok("status"), harness.Version, "firehose", "is connected", "of 1.0 GiB")

	m.net.Relay.Refuse(503)
	until(m.ctx, t, "disconnected", func() bool { return !answer[wire.Status](m, "status").Upstreams[0].Connected })
	m.fails(1, "hookd status", "health", "--ready")
	m.ok("health")

	check(t, p.cmd.Process.Signal(syscall.SIGTERM))
	log := p.exits(0).stderr.String()
	for line := range strings.Lines(log) {
		decode[struct{ Msg string }](t, line)
	}
	token, err := os.ReadFile(server.AdminTokenPath(filepath.Join(m.home, "hookd-data")))
	check(t, err)
	lacks(t, log, strings.TrimSpace(string(token)))
}

func TestBackupRestoresAndCompacts(t *testing.T) {
	m := newMachine(t)
	p, _ := m.serve()
	r := m.subscribe("--did", "alice.test")
	m.ok("subs", "pause", "bot")
	post := m.alice.Write(simnet.Post("kept"))
	m.untilStats("queued", func(s wire.Stats) bool { return s.Queued == 1 })

	m.fails(1, "folder exists", "backup", "restored/hookd.db")
	check(t, os.Mkdir(filepath.Join(m.home, "restored"), 0o700))
	m.fails(1, "name a file", "backup", "restored")
	m.fails(1, "--token", "backup", "restored/hookd.db", "--token", "wrong")
	isEmpty(t, filepath.Join(m.home, "restored"))
	m.ok("backup", "restored/hookd.db")
	m.fails(1, "--force", "backup", "restored/hookd.db")
	m.ok("backup", "restored/hookd.db", "--force")
	isPrivate(t, filepath.Join(m.home, "restored/hookd.db"))
	piped := m.command("backup", "-")
	check(t, piped.cmd.Run())
	equal(t, "stdout has the event", strings.Contains(piped.stdout.String(), post.URI), true)

	m.fails(1, "another hookd", "compact")
	m.fails(1, "--data", "compact", "--data", "nowhere")
	p.interrupt().exits(0)

	m = m.with("HOOKD_DATA", "restored")
	contains(t, m.ok("compact"), "Compacted from")
	m.serve()
	m.ok("subs", "resume", "bot")
	equal(t, "event", m.received(r, 1)[0].Commit.URI, post.URI)
}

func TestASignalThatArrivesTwiceStillStopsCleanly(t *testing.T) {
	m := newMachine(t)
	p, _ := m.serve()
	r := m.subscribe("--collection", simnet.Posts)
	var asked atomic.Bool
	answering, answer := context.WithCancel(t.Context())
	defer answer()
	r.Answer(func(*simnet.Webhook) simnet.Answer {
		asked.Store(true)
		<-answering.Done()
		return simnet.Answer{}
	})
	m.net.NewAccount("").Write(simnet.Post("in flight"))
	until(m.ctx, t, "a request is in flight", asked.Load)
	check(t, p.cmd.Process.Signal(syscall.SIGTERM))
	check(t, p.cmd.Process.Signal(syscall.SIGINT))
	p.await(&p.stderr, "stopping")
	answer()
	p.exits(0)
}
