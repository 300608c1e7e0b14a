package guard

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"testing"
)

// proxied is a TLS server behind a proxy. Every name resolves to the server's loopback address.
type proxied struct {
	server *httptest.Server
	port   string
	env    environment
	asked  chan *http.Request // of the proxy
}

func newProxied(t *testing.T, password string) *proxied {
	p := &proxied{asked: make(chan *http.Request, 10)}
	p.server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.TLS.ServerName)
	}))
	t.Cleanup(p.server.Close)
	_, p.port, _ = net.SplitHostPort(p.server.Listener.Addr().String())
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.asked <- r
		if r.Header.Get("Proxy-Authorization") != "Basic bWU6cmlnaHQ=" { // me:right
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		server, _ := net.Dial("tcp", p.server.Listener.Addr().String())
		client, _, _ := http.NewResponseController(w).Hijack()
		defer client.Close()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(server, client); server.Close() }()
		_, _ = io.Copy(client, server)
	}))
	t.Cleanup(proxy.Close)
	p.env = environment{
		proxyFor: http.ProxyURL(&url.URL{Scheme: "http", Host: proxy.Listener.Addr().String(), User: url.UserPassword("me", password)}),
		lookUp: func(context.Context, string, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.IPv6Loopback(), netip.MustParseAddr("::ffff:127.0.0.1")}, nil
		},
	}
	return p
}

// get returns the name that the server was greeted by.
func (p *proxied) get(policy Policy) (string, error) {
	c := policy.client(p.env)
	defer c.CloseIdleConnections()
	secure := c.Transport.(*transport).secure
	secure.TLSClientConfig = p.server.Client().Transport.(*http.Transport).TLSClientConfig.Clone()
	secure.TLSClientConfig.InsecureSkipVerify = true // the test certificate names only a real domain
	resp, err := c.Get("https://bot.test:" + p.port)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}

var loopback = Policy{AllowNets: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}}

func TestProxyIsGivenTheAddressThatWasChecked(t *testing.T) {
	for want, policy := range map[string]Policy{"127.0.0.1": loopback, "bot.test": {AllowPrivate: true}} {
		p := newProxied(t, "right")
		if name, err := p.get(policy); name != "bot.test" || err != nil || len(p.asked) != 1 {
			t.Fatalf("%+v: got %q, %v, after %d tunnels", policy, name, err, len(p.asked))
		}
		if r := <-p.asked; r.Method != http.MethodConnect || r.Host != want+":"+p.port || r.UserAgent() != "hookd" {
			t.Errorf("%+v: the proxy got %s %s from %s", policy, r.Method, r.Host, r.UserAgent())
		}
	}
}

func TestProxyIsNotAskedForARefusedAddress(t *testing.T) {
	p := newProxied(t, "right")
	if _, err := p.get(Policy{}); !errors.Is(err, ErrRefused) || len(p.asked) > 0 {
		t.Errorf("got %v, after %d tunnels", err, len(p.asked))
	}
}

func TestRefusalByTheProxyIsNamed(t *testing.T) {
	_, err := newProxied(t, "wrong").get(loopback)
	if err == nil || !strings.Contains(err.Error(), "through the proxy: it answered 407") || strings.Contains(err.Error(), "wrong") {
		t.Errorf("got %v", err)
	}
}

func TestSOCKSProxyIsGivenTheAddress(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	request := make([]byte, 10) // version, command, zero, address type, address and port
	asked := make(chan struct{})
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		defer close(asked)
		_, _ = io.ReadFull(conn, request[:3])
		_, _ = conn.Write([]byte{5, 0}) // no password is needed
		_, _ = io.ReadFull(conn, request)
	}()
	p := newProxied(t, "")
	p.env.proxyFor = http.ProxyURL(&url.URL{Scheme: "socks5h", Host: listener.Addr().String()})
	if _, err := p.get(loopback); err == nil || !strings.Contains(err.Error(), "through the proxy") {
		t.Fatalf("got %v", err)
	}
	if <-asked; string(request[:8]) != "\x05\x01\x00\x01\x7f\x00\x00\x01" {
		t.Errorf("the proxy was asked %v", request)
	}
}
