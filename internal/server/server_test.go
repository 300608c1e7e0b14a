package server

import (
	"bytes"
	"log/slog"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/hookd/hookd/internal/simnet"
)

func TestTheServiceDIDComesFromThePublicURL(t *testing.T) {
	for want, c := range map[string]Config{
		"did:web:localhost%3A8080":     {},
		"did:web:my-app.fly.dev":       {FlyApp: "my-app"},
		"did:web:hooks.example":        {PublicURL: " Hooks.Example:443/ ", FlyApp: "my-app"},
		"did:web:hooks.example%3A8443": {PublicURL: "https://hooks.example:8443"},
		"did:web:other.example":        {PublicURL: "hooks.example", ServiceDID: "did:web:other.example#hookd"},
	} {
		err := c.normalize()
		if c.setPublicNames(&net.TCPAddr{Port: 8080}); err != nil || c.ServiceDID != want {
			t.Errorf("got %s (%v), want %s", c.ServiceDID, err, want)
		}
	}
}

func TestTheAdminTokenIsKeptPrivateAndOutOfTheLog(t *testing.T) {
	t.Parallel()
	w := singleWorld(t) // A cluster generates none.
	var log bytes.Buffer
	w.config.Log = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	w.start()
	token := w.server.AdminToken()
	w.stop()
	w.start()
	w.stop()
	file, err := os.Stat(AdminTokenPath(w.config.Data))
	if w.must(err); file.Mode().Perm() != 0o600 || w.server.AdminToken() != token {
		t.Errorf("the file has mode %v, or the token changed", file.Mode())
	}
	if strings.Contains(log.String(), token) || !strings.Contains(log.String(), AdminTokenPath(w.config.Data)) {
		t.Errorf("the log must give the path and not the token:\n%s", &log)
	}
}

func TestAFailedStartNamesTheCauseAndFreesTheFolder(t *testing.T) {
	w := newWorld(t)
	for want, spoil := range map[string]func(*Config){
		"--relay":          func(c *Config) { c.Relay = "ftp://relay.test" },
		"--service-did":    func(c *Config) { c.ServiceDID = "hooks.example" },
		"--allow":          func(c *Config) { c.Allow = []string{"*", "alice"} },
		"--max-disk":       func(c *Config) { c.MaxDisk = 100 },
		"--retention":      func(c *Config) { c.Retention = 100 },
		"--listen":         func(c *Config) { c.Listen = strings.TrimPrefix(w.net.URL, "http://") },
		"--metrics-listen": func(c *Config) { c.MetricsListen = strings.TrimPrefix(w.net.URL, "http://") },
	} {
		c := w.config
		spoil(&c)
		if _, err := Start(w.ctx, c); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want an error about %s", err, want)
		}
	}
	w.start()
}

func TestMetricsCountWhatHappenedAndAreAllDocumented(t *testing.T) {
	w := newWorld(t)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	w.must(err)
	w.must(free.Close())
	w.config.MetricsListen = free.Addr().String()
	w.startNode()
	s := w.subscribe(nil, allPosts)
	w.net.Relay.Publish(simnet.Frame{Type: "#commit", Body: map[string]any{"repo": "nobody"}})
	w.net.NewAccount("").Write(note("a", "x"))
	s.next("create a")
	var page string
	w.eventually("the delivery is counted", func() bool {
		page = string(w.fetch(http.MethodGet, "http://"+w.config.MetricsListen+"/metrics", nil))
		return strings.Contains(page, "\nhookd_events_delivered_total 1\n")
	})
	for _, want := range []string{
		`hookd_upstream_connected{did="",kind="firehose"} 1`, `hookd_attempts_total{result="success"} 1`,
		`hookd_did_lookups_total 1`, `hookd_subscriptions 1`, `hookd_rejections_total{reason=`,
	} {
		if !strings.Contains(page, want) {
			t.Errorf("no %s", want)
		}
	}
	doc, err := os.ReadFile("../../docs/operations.md")
	w.must(err)
	for _, name := range regexp.MustCompile(`# TYPE (hookd_\w+)`).FindAllStringSubmatch(page, -1) {
		if !bytes.Contains(doc, []byte("`"+name[1]+"`")) {
			t.Errorf("docs/operations.md lacks %s", name[1])
		}
	}
}

func TestLagGrowsThroughAnOutage(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.net.NewAccount("").Write(note("a", "x"))
	lag := func() int64 { return w.parts().status().Upstreams[0].LagMs }
	w.eventually("the frame is read", func() bool { return w.parts().status().Upstreams[0].Cursor > 0 })
	before := lag()
	w.net.Relay.Refuse(http.StatusBadGateway)
	w.eventually("the lag grows", func() bool { return lag() > before+300 })
}
