package cli_test

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestRequestsNameHookd(t *testing.T) {
	m := newMachine(t).with("HOOKD_TOKEN", "given")
	server := m.otherServer(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.UserAgent(), "hookd") {
			t.Errorf("%s came from %q", r.URL.Path, r.UserAgent())
		}
		http.NotFound(w, r)
	})
	for _, args := range [][]string{{"status"}, {"health"}, {"backup", "copy.db"}, {"login", "alice.test"}} {
		m.fails(1, "HTTP 404", append(args, "--url", server.URL)...)
	}
}

func TestRequestsHonourHTTPSProxy(t *testing.T) {
	m := newMachine(t)
	tunnels := make(chan string, 10)
	proxy := m.otherServer(func(w http.ResponseWriter, r *http.Request) {
		tunnels <- r.Method + " " + r.Host
		w.WriteHeader(http.StatusBadGateway)
	})
	m = m.with("HTTPS_PROXY", proxy.URL, "HOOKD_TOKEN", "given")
	for _, args := range [][]string{{"status"}, {"health"}, {"backup", "copy.db"}, {"login", "alice.test"}} {
		m.fails(1, "Bad Gateway", append(args, "--url", "https://hooks.test")...)
		if len(tunnels) != 1 {
			t.Fatalf("%s made %d requests to the proxy, want 1", args[0], len(tunnels))
		}
		equal(t, "request", <-tunnels, "CONNECT hooks.test:443")
	}
}

func TestBackupPassesOnEachPartAsItArrives(t *testing.T) {
	m := newMachine(t).with("HOOKD_TOKEN", "given")
	finish := make(chan struct{})
	server := m.otherServer(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/octet-stream")
		_, _ = io.WriteString(w, "first part")
		_ = http.NewResponseController(w).Flush()
		select {
		case <-finish:
		case <-r.Context().Done():
		}
	})
	p := m.start("backup", "-", "--url", server.URL)
	p.await(&p.stdout, "first part")
	close(finish)
	p.exits(0)
}

func TestCommandsWorkOverIPv6(t *testing.T) {
	m := newMachine(t)
	listener, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skipf("this machine has no IPv6 loopback: %v", err)
	}
	endpoint := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})}}
	endpoint.Start()
	t.Cleanup(endpoint.Close)

	p := m.start("serve", "--listen", "[::1]:0", "--allow-net", "::1")
	url := p.await(&p.stderr, `url=(http://\[::1\]:\d+)`)
	equal(t, "health by HOOKD_LISTEN", m.with("HOOKD_LISTEN", strings.TrimPrefix(url, "http://")).ok("health"), "ok\n")
	m = m.with("HOOKD_URL", url)
	m.ok("subs", "create", endpoint.URL, "--name", "bot", "--did", m.alice.DID)
	m.ok("subs", "test", "bot")
	m.fails(2, "[::1]:8080", "serve", "--listen", "::")
}
