package jetstream

import (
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
)

const (
	maxMessage = 32 << 20
	maxQuery   = 7500 // proxies commonly refuse a request line over 8 KiB
)

// Tail visits, in order, the events that pass f and come after a seq, or after now if it is
// negative. It uses one connection, calls onOpen (unless nil) once that is made, and returns why it ended.
//
// The error wraps ErrCursorTooOld if the seq has left the socket's window, or if the server's
// numbering has fallen behind it. An error from visit is returned as it is.
func (c *Client) Tail(ctx context.Context, f Filter, after int64, onOpen func(), visit func(*Event) error) error {
	conn, err := c.dial(ctx, socketQuery(f, after))
	if err != nil {
		return err
	}
	defer conn.CloseNow()
	conn.SetReadLimit(maxMessage)
	if onOpen != nil {
		onOpen()
	}

	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var reads atomic.Uint64 // odd while waiting for the server
	running.Go(func() { cancel(c.keepAlive(ctx, conn, &reads)) })

	sieve := newSieve(f)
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
		if !sieve.passes(m.kind(), []byte(m.Payload.DID), []byte(m.Payload.Collection)) {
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

// socketQuery leaves out what does not fit in a URL.
func socketQuery(f Filter, after int64) url.Values {
	query := url.Values{"kinds": f.Kinds}
	if after >= 0 {
		query.Set("cursor", strconv.FormatInt(after, 10))
	}
	addIfFits := func(name string, values []string) {
		if query[name] = values; len(query.Encode()) > maxQuery {
			delete(query, name)
		}
	}
	addIfFits("dids", f.DIDs) // first, since it saves far more traffic
	addIfFits("collections", f.Collections)
	return query
}

func (c *Client) dial(ctx context.Context, query url.Values) (*websocket.Conn, error) {
	target, err := c.endpoint("subscribeEvents", query)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.patience())
	defer cancel()
	//nolint:bodyclose // Dial has closed it, and left a copy of its start.
	conn, resp, err := websocket.Dial(ctx, target, &websocket.DialOptions{HTTPClient: c.HTTP, Subprotocols: []string{"xrpc.v1.json"}})
	if err == nil {
		return conn, nil
	}
	if resp != nil && resp.StatusCode != http.StatusSwitchingProtocols {
		refused := c.readRefusal(resp)
		if err = refused; refused.name == "CursorTooOld" {
			return nil, fmt.Errorf("%w: %w", ErrCursorTooOld, refused)
		}
	} else if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // without the URL, which lists every DID
	}
	return nil, fmt.Errorf("subscribeEvents: %w", err)
}

// keepAlive returns when the connection is dead. A filtered stream can be quiet for days, so only
// a ping can tell. Pongs are seen only during a read, so a slow visit is not held against the server.
func (c *Client) keepAlive(ctx context.Context, conn *websocket.Conn, reads *atomic.Uint64) error {
	ticker := time.NewTicker(c.patience())
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return ctx.Err()
		}
		read := reads.Load()
		if read%2 == 0 {
			continue
		}
		pingCtx, cancel := context.WithTimeout(ctx, c.patience())
		err := conn.Ping(pingCtx)
		cancel()
		if err != nil && reads.Load() == read {
			return errSilent
		}
	}
}
