package guard

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"syscall"
	"time"
)

const maxRedirects = 5

// Client returns a client that applies the policy to every request. It uses no proxy, follows no
// redirect and has no overall timeout, so callers bound each request with a context.
func (p Policy) Client() *http.Client {
	return &http.Client{
		Transport:     &transport{policy: p, secure: p.pool(false), plain: p.pool(true)},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// FollowRedirects returns a copy of c that follows a few redirects, each through c's transport.
func FollowRedirects(c *http.Client) *http.Client {
	following := *c
	following.CheckRedirect = func(_ *http.Request, via []*http.Request) error {
		if len(via) > maxRedirects {
			return fmt.Errorf("more than %d redirects", maxRedirects)
		}
		return nil
	}
	return &following
}

// A transport has a pool for each scheme, because a dialer is not told what its connection is for.
type transport struct {
	policy        Policy
	secure, plain *http.Transport
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := t.policy.checkURL(req.URL); err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, err
	}
	if req.URL.Scheme == "http" {
		return t.plain.RoundTrip(req)
	}
	return t.secure.RoundTrip(req)
}

func (t *transport) CloseIdleConnections() {
	t.secure.CloseIdleConnections()
	t.plain.CloseIdleConnections()
}

// pool uses only HTTP/1.1 and does not limit the connections to a host, so that a slow endpoint
// cannot delay other endpoints on the same host.
func (p Policy) pool(plain bool) *http.Transport {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	dialer := &net.Dialer{Timeout: 15 * time.Second, Control: p.control(plain)}
	return &http.Transport{
		DialContext:            dialer.DialContext,
		Protocols:              &protocols,
		TLSHandshakeTimeout:    15 * time.Second,
		MaxResponseHeaderBytes: 64 << 10,
		DisableCompression:     true,
		ReadBufferSize:         1 << 10, // these two are most of what a waiting request holds
		WriteBufferSize:        2 << 10,
		MaxIdleConns:           1024,
		MaxIdleConnsPerHost:    512,
		IdleConnTimeout:        50 * time.Second, // under the minute after which many proxies hang up
	}
}

func (p Policy) control(plain bool) func(network, address string, _ syscall.RawConn) error {
	return func(_, address string, _ syscall.RawConn) error {
		target, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return p.checkAddr(target.Addr(), plain)
	}
}
