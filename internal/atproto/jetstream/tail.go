package jetstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/guard"
)

const (
	maxMessage = 32 << 20
	maxQuery   = 7500 // proxies commonly refuse a request line over 8 KiB

	// A Go server reads a query with more parameters as empty, and so would lose the cursor.
	maxParameters = 10_000
)

var errAtEnd = errors.New("the server has no more events")

// Tail visits, in order, the events that pass f and come after a seq, or after now if it is
// negative. It uses one connection, calls onOpen (unless nil) once that is made, and returns why it ended.
//
// The error wraps ErrCursorTooOld if the seq has left the socket's window, or if the server's
// numbering has fallen behind it. An error from visit is returned as it is.
func (c *Client) Tail(ctx context.Context, f Filter, after int64, onOpen func(), visit func(*Event) error) error {
	return c.read(ctx, f, after, onOpen, visit, c.keepAlive)
}

// TailToEnd visits all the events after a seq, and returns nil once the server has had no more for a time.
// Its errors are those of Tail.
//
// It takes no filter, because a server that is searching for a match is silent too. So is a connection that has
// stalled, and therefore the server must answer a ping. That answer cannot overtake an event.
func (c *Client) TailToEnd(ctx context.Context, after int64, silence time.Duration, visit func(*Event) error) error {
	awaitEnd := func(ctx context.Context, conn *websocket.Conn, reads *atomic.Uint64) error {
		return cmp.Or(c.pingAfterSilence(ctx, conn, reads, silence), errAtEnd)
	}
	for {
		var visitedAt time.Time
		err := c.read(ctx, Filter{}, after, nil, func(e *Event) error {
			defer func() { after, visitedAt = e.Seq, time.Now() }()
			return visit(e)
		}, awaitEnd)
		if !errors.Is(err, errAtEnd) {
			return err
		} else if time.Since(visitedAt) >= silence { // Otherwise an event came just as the connection was being ended.
			return nil
		}
	}
}

// A watcher ends a connection by returning. reads counts up, and is odd while the connection waits for the server.
type watcher func(ctx context.Context, conn *websocket.Conn, reads *atomic.Uint64) error

func (c *Client) read(ctx context.Context, f Filter, after int64, onOpen func(), visit func(*Event) error, watch watcher) error {
	conn, err := c.connect(ctx, f, after)
	if err != nil {
		return err
	}
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(maxMessage)
	if onOpen != nil {
		onOpen()
	}

	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var reads atomic.Uint64
	running.Go(func() { cancel(watch(ctx, conn, &reads)) })

	matcher := newMatcher(f)
	for first := true; ; {
		reads.Add(1)
		_, text, err := conn.Read(ctx)
		reads.Add(1)
		if err != nil {
			return c.socketError(ctx, err)
		}
		m, reason := parseMessage(text)
		switch {
		case reason != "":
			c.reject(reason)
			continue
		case m.Type == "error":
			return fmt.Errorf("subscribeEvents: the server ended the stream: %s", c.loggable(m.Error+" "+m.Message))
		case m.kind() == "":
			continue
		case first && m.Payload.Seq < after:
			// A cursor in the future silently starts at the tip. Dropping these as repeats would hide new events.
			return fmt.Errorf("%w: it is %d, but the server is only at %d", ErrCursorTooOld, after, m.Payload.Seq)
		}
		first = false
		if m.Payload.Seq <= after {
			continue
		}
		after = m.Payload.Seq
		if !matcher.passes(m.kind(), []byte(m.Payload.DID), []byte(m.Payload.Collection)) {
			continue
		}
		if e, reason := m.event(); reason != "" {
			c.reject(reason)
		} else if err := visit(e); err != nil {
			return err
		}
	}
}

func (c *Client) socketError(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); cause != nil {
		err = cause
	} else if closed, ok := errors.AsType[websocket.CloseError](err); ok {
		err = fmt.Errorf("closed with status %d %s", closed.Code, c.loggable(closed.Reason))
	}
	return fmt.Errorf("subscribeEvents: %w", err)
}

// connect asks for exactly f. The server takes very long URLs, but a proxy in front of it may not.
// connect then asks again with a wider filter, which costs only traffic.
func (c *Client) connect(ctx context.Context, f Filter, after int64) (*websocket.Conn, error) {
	query := url.Values{"kinds": f.Kinds, "dids": f.DIDs, "collections": f.Collections}
	if after >= 0 {
		query.Set("cursor", strconv.FormatInt(after, 10))
	}
	if len(f.Kinds)+len(f.DIDs)+len(f.Collections) >= maxParameters {
		query.Del("dids")
	}
	conn, err := c.dial(ctx, query)
	refused, _ := errors.AsType[statusError](err)
	if fromServer := refused.name != ""; err == nil || fromServer || len(query.Encode()) <= maxQuery {
		return conn, err
	}
	conn, shortErr := c.dial(ctx, shorten(query))
	if shortErr == nil {
		c.log().Warn("the filter is too long for this Jetstream host, so it will send more than is needed", "error", err)
	}
	return conn, shortErr
}

// shorten leaves out the lists that do not fit.
func shorten(query url.Values) url.Values {
	short := url.Values{"kinds": query["kinds"], "cursor": query["cursor"]}
	for _, name := range []string{"dids", "collections"} { // accounts first, since they save far more traffic
		short[name] = query[name]
		if len(short.Encode()) > maxQuery {
			delete(short, name)
		}
	}
	return short
}

func (c *Client) dial(ctx context.Context, query url.Values) (*websocket.Conn, error) {
	target, err := c.endpoint("subscribeEvents", query)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout())
	defer cancel()
	options := websocket.DialOptions{HTTPClient: cmp.Or(c.HTTP, defaultClient), HTTPHeader: guard.Header(), Subprotocols: []string{"xrpc.v1.json"}}
	conn, resp, err := websocket.Dial(ctx, target, &options) //nolint:bodyclose // Dial has closed it, and left a copy of its start.
	if err == nil {
		return conn, nil
	}
	if resp != nil && resp.StatusCode != http.StatusSwitchingProtocols {
		refused := c.readStatusError(resp)
		err = refused
		if refused.name == "CursorTooOld" {
			return nil, fmt.Errorf("%w: %w", ErrCursorTooOld, refused)
		}
	} else if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // without the URL, which lists every DID
	}
	return nil, fmt.Errorf("subscribeEvents: %w", err)
}

// keepAlive returns when the connection is dead. A filtered stream can be quiet for days, so it uses pings.
func (c *Client) keepAlive(ctx context.Context, conn *websocket.Conn, reads *atomic.Uint64) (err error) {
	for err == nil {
		err = c.pingAfterSilence(ctx, conn, reads, c.timeout())
	}
	return err
}

// pingAfterSilence returns once a single read has lasted through a silence and a ping, with nil if the server answered.
// Pongs are seen only during a read, so no other ping counts.
func (c *Client) pingAfterSilence(ctx context.Context, conn *websocket.Conn, reads *atomic.Uint64, silence time.Duration) error {
	for read, since := reads.Load(), time.Now(); backoff.Sleep(ctx, silence/10) == nil; {
		if now := reads.Load(); now != read || now%2 == 0 {
			read, since = now, time.Now()
			continue
		} else if time.Since(since) < silence {
			continue
		}
		pingCtx, cancel := context.WithTimeout(ctx, c.timeout())
		err := conn.Ping(pingCtx)
		cancel()
		if reads.Load() != read {
			continue
		} else if err != nil {
			return errSilent
		}
		return nil
	}
	return ctx.Err()
}
