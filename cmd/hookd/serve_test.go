package main

import (
	"context"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/hookd/hookd/internal/api"
	"github.com/hookd/hookd/internal/server"
	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
)

// configOf reads serve's flags without starting anything.
func configOf(t *testing.T, args ...string) (c server.Config) {
	t.Helper()
	root := rootCommand()
	root.Command("serve").Action = func(_ context.Context, cmd *cli.Command) (err error) {
		c, err = serveConfig(cmd)
		return err
	}
	check(t, root.Run(t.Context(), append([]string{"hookd", "serve"}, args...)))
	c.Log, c.Version = nil, ""
	return c
}

func sameConfig(t *testing.T, got, want server.Config) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func variableName(flag string) string { return variableFor(flag).Chain[0].String() }

func TestServeDefaults(t *testing.T) {
	t.Setenv("FLY_APP_NAME", "")
	for _, flag := range serveCommand().Flags {
		t.Setenv(variableName(flag.Names()[0]), "") // as a compose file leaves them
	}
	sameConfig(t, configOf(t), server.Config{
		Listen: "127.0.0.1:8080", Data: "./hookd-data", Relay: "wss://bsky.network", PLC: "https://plc.directory", PLCRate: 100,
		Allow: []string{}, Retention: 72 * time.Hour, MaxDisk: 1 << 30, Labeler: "did:plc:ar7c4by46qjdydhdevvrndac",
		Jetstream: "https://jetstream.us-west.bsky.network", GuestEventsPerSecond: 10,
		Guests: api.Quotas{Subscriptions: 10, Accounts: 1000, Labelers: 3, CallsPerMinute: 60},
	})
}

func TestEveryServeFlagIsAlsoAVariable(t *testing.T) {
	given := map[string]string{
		"listen": ":9000", "data": "/d", "relay": "relay.test", "plc": "plc.test", "plc-rate": "0", "handle-resolver": "names.test",
		"public-url": "https://hooks.test", "service-did": "did:web:other.test", "allow": "a.test, @B.test,*", "admin-token": " sesame ",
		"allow-private": "true", "allow-net": "10.1.2.3/8,::1", "verify": "ALL", "retention": "1d12h", "max-disk": "64 mib",
		"labeler": "mod.test", "jetstream": "js.test", "jetstream-key": "k", "source": "Jetstream", "metrics-listen": "9091",
		"guest-subscriptions": "1", "guest-accounts": "2", "guest-labelers": "4", "guest-event-rate": "0.5", "guest-call-rate": "5",
		"log-level": "debug", "log-format": "json",
	}
	want := server.Config{
		Listen: ":9000", Data: "/d", Relay: "relay.test", PLC: "plc.test", HandleResolver: "names.test",
		PublicURL: "https://hooks.test", ServiceDID: "did:web:other.test", Allow: []string{"a.test", "@B.test", "*"}, AdminToken: "sesame",
		AllowPrivate: true, AllowNet: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("::1/128")},
		VerifyAll: true, Retention: 36 * time.Hour, MaxDisk: 64 << 20, Labeler: "mod.test", Jetstream: "js.test", JetstreamKey: "k",
		FromJetstream: true, MetricsListen: "127.0.0.1:9091", FlyApp: "my-app", GuestEventsPerSecond: 0.5,
		Guests: api.Quotas{Subscriptions: 1, Accounts: 2, Labelers: 4, CallsPerMinute: 5},
	}
	equal(t, "flags", len(given), len(serveCommand().Flags))
	equal(t, "variable", variableName("plc-rate"), "HOOKD_PLC_RATE")
	t.Setenv("FLY_APP_NAME", "my-app")
	var args []string
	for name, value := range given {
		args = append(args, "--"+name+"="+value)
	}
	sameConfig(t, configOf(t, args...), want)

	for name, value := range given {
		t.Setenv(variableName(name), value)
	}
	sameConfig(t, configOf(t), want)

	want.Allow, want.AllowPrivate = []string{"c.test"}, false
	sameConfig(t, configOf(t, "--allow", "c.test", "--allow-private=false"), want)
}

func TestServeLogsJSONAndStopsCleanly(t *testing.T) {
	m := newMachine(t)
	p, _ := m.serve("--log-format", "json", "--log-level", "debug")
	equal(t, "health", m.with("HOME", "", "XDG_CONFIG_HOME", "").ok("health"), "ok\n")
	until(m.ctx, t, "connected", func() bool { return answer[wire.Status](m, "status").Upstreams[0].Connected })
	m.ok("health", "--ready")
	contains(t, m.ok("status"), "v9.8.7", "firehose", "is connected", "of 1.0 GiB")

	m.net.Relay.Refuse(503)
	until(m.ctx, t, "disconnected", func() bool { return !answer[wire.Status](m, "status").Upstreams[0].Connected })
	m.fails(1, "hookd status", "health", "--ready")
	m.ok("health")

	check(t, p.cmd.Process.Signal(syscall.SIGTERM))
	log := p.exits(0).stderr.String()
	for line := range strings.Lines(log) {
		decode[struct{ Msg string }](t, line)
	}
	token, err := os.ReadFile(server.AdminTokenPath(filepath.Join(m.home, defaultData)))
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
	r, asked, answer := m.subscribe("--collection", simnet.Posts), make(chan struct{}), make(chan struct{})
	r.Answer(func(*simnet.Webhook) simnet.Answer {
		close(asked)
		<-answer
		return simnet.Answer{}
	})
	m.net.NewAccount("").Write(simnet.Post("in flight"))
	<-asked
	check(t, p.cmd.Process.Signal(syscall.SIGTERM))
	check(t, p.cmd.Process.Signal(syscall.SIGINT))
	p.await(&p.stderr, "stopping")
	close(answer)
	p.exits(0)
}
