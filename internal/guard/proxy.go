package guard

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"syscall"

	"golang.org/x/net/proxy"
)

var defaultProxyPorts = map[string]string{"http": "80", "https": "443"}

// An environment is what a guarded client takes from the machine.
type environment struct {
	proxyFor func(*http.Request) (*url.URL, error)
	lookUp   func(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// dial connects to a stranger's host, directly or through the proxy that is set for it.
//
// net/http would give a proxy the host's name, and the proxy might find a private address for it. So
// the name is resolved and checked here, and the proxy is asked for a tunnel to the address.
func (p Policy) dial(ctx context.Context, env environment, plain bool, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	target := &url.URL{Scheme: "https", Host: address}
	if plain {
		target.Scheme = "http"
	}
	via, err := env.proxyFor(&http.Request{URL: target})
	if err != nil {
		return nil, errors.New("the proxy's address is not a valid URL") // The parser's message could hold a password.
	}
	if via == nil {
		return (&net.Dialer{Control: p.control(plain)}).DialContext(ctx, "tcp", address)
	}
	addrs, err := env.lookUp(ctx, "ip", target.Hostname())
	if err != nil {
		return nil, err
	}
	var refusal, failure error
	for _, addr := range addrs {
		addr = addr.Unmap()
		if err := p.checkAddr(addr, plain); err != nil {
			refusal = err
			continue
		}
		conn, err := tunnel(ctx, via, net.JoinHostPort(addr.String(), target.Port()))
		if err == nil {
			return conn, nil
		}
		if failed, ok := errors.AsType[*net.OpError](err); ok {
			err = failed.Err // The wrapper gives the proxy's address, which is not for users to see.
		}
		failure = cmp.Or(failure, fmt.Errorf("through the proxy: %w", err))
	}
	return nil, cmp.Or(failure, refusal, errors.New("the host has no address"))
}

// control checks the address that a dialer is about to connect to.
func (p Policy) control(plain bool) func(network, address string, _ syscall.RawConn) error {
	return func(_, address string, _ syscall.RawConn) error {
		target, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return p.checkAddr(target.Addr(), plain)
	}
}

// tunnel connects to address through an HTTP, HTTPS or SOCKS5 proxy.
func tunnel(ctx context.Context, via *url.URL, address string) (net.Conn, error) {
	defaultPort, isHTTP := defaultProxyPorts[via.Scheme]
	if !isHTTP {
		socks, err := proxy.FromURL(via, proxy.Direct)
		if err != nil {
			return nil, err
		}
		return socks.(proxy.ContextDialer).DialContext(ctx, "tcp", address)
	}
	var dialer proxy.ContextDialer = &net.Dialer{}
	if via.Scheme == "https" {
		dialer = &tls.Dialer{}
	}
	conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), defaultPort)))
	if err != nil {
		return nil, err
	}
	keepOpen := context.AfterFunc(ctx, func() { conn.Close() })
	err = requestTunnel(conn, via.User, address)
	if !keepOpen() {
		return nil, ctx.Err()
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func requestTunnel(conn net.Conn, user *url.Userinfo, address string) error {
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: Header()}
	if user != nil {
		password, _ := user.Password()
		req.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := req.Write(conn); err != nil {
		return err
	}
	// The buffer can be dropped, because in TLS and HTTP the server sends nothing before the client does.
	resp, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, maxHeaderBytes)), req) //nolint:bodyclose // the body is the tunnel
	if err != nil {
		return err
	}
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("it answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	return nil
}
