package deliver

import (
	"cmp"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"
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

	// net/http counts a connection as idle a moment before it hands over an answer that has no body. Closing it
	// then would lose the answer, so closing is put off while any is arriving.
	answering int
	putOffAt  time.Time // zero unless closing is being put off
}

// maxPutOff keeps a receiver that trickles its answer from keeping connections open.
const maxPutOff = time.Second

// A connectionTrace follows one request's use of the client's connections.
type connectionTrace struct {
	httptrace.ClientTrace
	asked, connected    atomic.Bool
	answering, returned bool // The connectionLimit's mu guards these.
}

// begin makes room for the connection of a request. Calls to returned and end must follow.
func (c *connectionLimit) begin() *connectionTrace {
	c.mu.Lock()
	c.requests++
	if c.requests+c.unused > c.most {
		c.closeIdleLocked()
	}
	c.mu.Unlock()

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
	t.GotFirstResponseByte = func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if !t.answering && !t.returned {
			t.answering = true
			c.answering++
		}
	}
	return t
}

func (c *connectionLimit) closeIdleLocked() {
	c.putOffAt = cmp.Or(c.putOffAt, time.Now())
	if c.answering == 0 || time.Since(c.putOffAt) >= maxPutOff {
		c.client.CloseIdleConnections()
		c.unused, c.putOffAt = 0, time.Time{}
	}
}

// returned notes that the client has given a request its answer or its error.
func (c *connectionLimit) returned(t *connectionTrace) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if t.returned = true; t.answering {
		c.answering--
	}
	if !c.putOffAt.IsZero() {
		c.closeIdleLocked()
	}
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
