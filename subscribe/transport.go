package subscribe

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"

	"github.com/hookd/hookd/internal/guard"
)

const socketBuffer = 128 << 10

var errHungUp = errors.New("the host closed the connection")

func defaultClient() *http.Client {
	dialer := net.Dialer{Timeout: dialTimeout}
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialer.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return withRawReads(conn.(*net.TCPConn))
	}
	return &http.Client{Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, ProxyConnectHeader: guard.Header(),
		DialContext: dial, TLSHandshakeTimeout: dialTimeout, DisableKeepAlives: true,
	}}
}

// socketClient returns a copy of c that follows no redirects, and for a busy stream reads in large pieces.
func socketClient(c *http.Client, busy bool) *http.Client {
	client := *c
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	client.Transport = socketTransport{cmp.Or(c.Transport, http.DefaultTransport), busy}
	return &client
}

// A socketTransport prepares an upgraded connection for the WebSocket library.
type socketTransport struct {
	http.RoundTripper
	busy bool
}

func (t socketTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.RoundTripper.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	upgraded, ok := resp.Body.(io.ReadWriteCloser)
	if !ok {
		return resp, nil
	}
	var r io.Reader = hangUpReader{upgraded}
	if t.busy { // the library's 4 KiB buffer would take two system calls for a typical frame
		r = bufio.NewReaderSize(r, socketBuffer)
	}
	resp.Body = struct {
		io.Reader
		io.WriteCloser
	}{r, upgraded}
	return resp, nil
}

// A hangUpReader hides io.EOF, which the WebSocket library takes for the end of a message even
// when the connection ended in the middle of one.
type hangUpReader struct{ io.Reader }

func (r hangUpReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if errors.Is(err, io.EOF) {
		err = errHungUp
	}
	return n, err
}
