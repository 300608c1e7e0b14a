package cli_test

import (
	"net/url"
	"os/signal"
	"strings"
	"syscall"
	"testing"

	"github.com/hookd/hookd/internal/wire"
)

func TestDemoPrintsTenVerifiedEvents(t *testing.T) {
	m := newMachine(t)
	p := m.start("demo", "--count", "10").exits(0)
	equal(t, "lines", strings.Count(p.stdout.String(), "\n"), 10)
	contains(t, p.stdout.String(), "alice.test", "create app.bsky.feed.post", "label automated", "had matched bot.test")
	lacks(t, p.stdout.String(), "proof=none")
	lacks(t, p.stdout.String(), "forgery")
	isEmpty(t, m.env["TMPDIR"])
}

func TestDemoRepeatsItsScript(t *testing.T) {
	m := newMachine(t)
	ids := map[string]bool{}
	for _, e := range decodeLines(t, m.ok("demo", "--count", "25", "--json")) {
		ids[e.ID] = true
		equal(t, "proof of "+e.ID, e.Proof, map[string]string{"commit": "complete", "label": "signed"}[e.Kind])
	}
	equal(t, "distinct events", len(ids), 25)
}

func TestDemoLinksToItsDashboard(t *testing.T) {
	m := newMachine(t)
	p := m.start("demo")
	link, err := url.Parse(p.await(&p.stderr, `Dashboard: (\S+)\n`))
	check(t, err)
	sub := answer[wire.Subscription](m, "subs", "show", "demo-bot", "--url", link.Host, "--token", strings.TrimPrefix(link.Fragment, "token="))
	contains(t, sub.Owner, "did:plc:") // This shows that it was made with a JWT.
	p.await(&p.stdout, "Good morning")
	p.interrupt().exits(0)
	isEmpty(t, m.env["TMPDIR"])
}

func TestAClosedPipeOrTerminalLeavesNoFiles(t *testing.T) {
	m := newMachine(t)
	p := m.command("demo", "--count", "1000000")
	p.cmd.Stdout = nil
	pipe, err := p.cmd.StdoutPipe()
	check(t, err)
	p.start()
	check(t, pipe.Close())
	p.exits(0)
	isEmpty(t, m.env["TMPDIR"])

	if signal.Ignored(syscall.SIGHUP) {
		t.Skip("under nohup, hookd ignores a hang-up too")
	}
	p = m.listen("--did", "alice.test")
	check(t, p.cmd.Process.Signal(syscall.SIGHUP))
	p.exits(0)
	isEmpty(t, m.env["TMPDIR"])
}
