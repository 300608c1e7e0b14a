package guard

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"
)

const (
	maxRedirects   = 5
	maxHeaderBytes = 64 << 10
	dialTimeout    = 15 * time.Second
)

// Header returns the header that every request starts from, which names hookd.
func Header() http.Header { return http.Header{"User-Agent": {"hookd"}} }

// TrustedTransport returns a transport without the guard, for the servers that the operator named.
// Like a guarded client, it honours HTTPS_PROXY, HTTP_PROXY and NO_PROXY.
func TrustedTransport() *http.Transport {
	t := http.DefaultTransport.(*http.Transport).Clone()
	t.ProxyConnectHeader = Header()
	return t
}

// Client returns a client that applies the policy to every request. It follows no redirect and has no
// overall timeout, so callers bound each request with a context.
func (p Policy) Client() *http.Client {
	return p.client(environment{proxyFor: http.ProxyFromEnvironment, lookUp: net.DefaultResolver.LookupNetIP})
}

// ClientWhile is like Client, but asks allowed just before each write to a connection, and fails the request with its
// error. A check any earlier would not stop a process that was frozen in the middle of a request.
func (p Policy) ClientWhile(allowed func() error) *http.Client {
	c := p.Client()
	t := c.Transport.(*transport)
	for _, pool := range []*http.Transport{t.secure, t.plain} {
		dial := pool.DialContext
		pool.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return &checkedConn{conn, allowed}, nil
		}
	}
	return c
}

type checkedConn struct {
	net.Conn
	allowed func() error
}

func (c *checkedConn) Write(b []byte) (int, error) {
	if err := c.allowed(); err != nil {
		return 0, err
	}
	return c.Conn.Write(b)
}

func (p Policy) client(env environment) *http.Client {
	return &http.Client{
		Transport:     &transport{policy: p, secure: p.pool(env, false), plain: p.pool(env, true)},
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
func (p Policy) pool(env environment, plain bool) *http.Transport {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	t := &http.Transport{
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			return p.dial(ctx, env, plain, address)
		},
		Protocols:              &protocols,
		TLSHandshakeTimeout:    15 * time.Second,
		MaxResponseHeaderBytes: maxHeaderBytes,
		DisableCompression:     true,
		ReadBufferSize:         1 << 10, // these two are most of what a waiting request holds
		WriteBufferSize:        2 << 10,
		MaxIdleConns:           1024,
		MaxIdleConnsPerHost:    512,
		IdleConnTimeout:        50 * time.Second, // under the minute after which many proxies hang up
	}
	if p.AllowPrivate { // There is nothing to check, so a proxy can be given the name.
		t.DialContext, t.Proxy, t.ProxyConnectHeader = (&net.Dialer{Timeout: dialTimeout}).DialContext, env.proxyFor, Header()
	}
	return t
}
