package deliver

import (
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
)

// socketsPerDial is the most that one dial has open, because IPv6 and IPv4 are tried side by side.
const socketsPerDial = 2

// A connectionLimit bounds the client's connections, including those that no request is using: idle
// ones, and dials that go on after their request was cancelled. The client's transport is the
// caller's and cannot be configured here, so the only way to bound those is to close them all.
type connectionLimit struct {
	client *http.Client
	most   int // more than the requests that can be in flight

	mu       sync.Mutex
	requests int // in flight
	unused   int // too high if the transport has closed some by itself
}

// A connectionTrace follows one request's use of the client's connections.
type connectionTrace struct {
	httptrace.ClientTrace
	asked, connected atomic.Bool
}

// begin makes room for the connection of a request. A call to end must follow.
func (c *connectionLimit) begin() *connectionTrace {
	c.mu.Lock()
	c.requests++
	tooMany := c.requests+c.unused > c.most
	if tooMany {
		c.unused = 0
	}
	c.mu.Unlock()
	if tooMany {
		c.client.CloseIdleConnections()
	}

	t := &connectionTrace{}
	t.GetConn = func(string) { t.asked.Store(true) }
	t.GotConn = func(info httptrace.GotConnInfo) {
		t.connected.Store(true)
		if info.WasIdle {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.unused = max(0, c.unused-1)
		}
	}
	return t
}

// end counts what a request leaves open. resp is nil if it got no answer.
func (c *connectionLimit) end(t *connectionTrace, resp *http.Response, cancelled bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.requests--
	switch {
	case resp != nil && !resp.Close:
		c.unused++
	case cancelled && !t.connected.Load():
		c.unused += socketsPerDial
	}
}
