package subscribe

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/coder/websocket"

	"github.com/hookd/hookd/internal/guard"
)

const (
	dialTimeout = 30 * time.Second

	maxFrame   = 5 << 20
	maxDiscard = 256 << 20 // of one frame that is being stepped over

	smallestRead  = 4 << 10
	largestBuffer = 256 << 10 // a larger buffer is not kept for the next frame
)

// A statusError is a refusal to open the WebSocket.
type statusError struct {
	status     int
	retryAfter time.Duration
}

func (e *statusError) Error() string {
	text := fmt.Sprintf("the host answered %d %s", e.status, http.StatusText(e.status))
	switch {
	case e.status/100 == 3:
		return text + ", and redirects are not followed"
	case e.status == http.StatusOK, e.status == http.StatusNotFound, e.status == http.StatusNotImplemented:
		return text + ", so it may not serve this stream"
	}
	return text
}

func (e *statusError) isBadRequest() bool { return e.status == http.StatusBadRequest }

func (c *connection) dial(ctx context.Context) (*websocket.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	target := c.endpoint
	if c.cursor != noCursor {
		target += "?cursor=" + strconv.FormatInt(c.cursor, 10)
	}
	options := websocket.DialOptions{HTTPClient: c.client, HTTPHeader: guard.Header()}
	socket, resp, err := websocket.Dial(ctx, target, &options) //nolint:bodyclose // Dial owns the body
	if resp != nil && resp.StatusCode != http.StatusSwitchingProtocols {
		return nil, &statusError{resp.StatusCode, guard.RetryAfter(resp.Header, time.Now(), maxRetryAfter)}
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	if err != nil {
		return nil, fmt.Errorf("connect: %w", err)
	}
	// The library's limit closes the connection, which leaves no way to step over the frame.
	socket.SetReadLimit(-1)
	return socket, nil
}

// A messageReader alternates between two buffers. The previous event thus stays available without a
// copy, to tell a repeat from a different event with the same number.
type messageReader struct {
	socket            *websocket.Conn
	current, previous []byte
	unread            io.Reader // the rest of a refused message, or nil
}

// next returns a message that is valid until the next call.
func (m *messageReader) next() ([]byte, error) {
	if cap(m.current) > largestBuffer {
		m.current = nil
	}
	kind, message, err := m.socket.Reader(context.Background())
	if err != nil {
		return nil, connectionLost(err)
	}
	if kind != websocket.MessageBinary {
		m.unread = message
		return nil, errTextFrame
	}
	for m.current = m.current[:0]; ; {
		if len(m.current) == cap(m.current) {
			m.current = slices.Grow(m.current, min(max(len(m.current), smallestRead), maxFrame+1-len(m.current)))
		}
		n, err := message.Read(m.current[len(m.current):min(cap(m.current), maxFrame+1)])
		m.current = m.current[:len(m.current)+n]
		switch {
		case len(m.current) > maxFrame:
			m.unread = message
			return nil, errOversized
		case err == io.EOF:
			return m.current, nil
		case err != nil:
			return nil, connectionLost(err)
		}
	}
}

// keep makes the message just read the previous one.
func (m *messageReader) keep() { m.current, m.previous = m.previous, m.current }

// discard reads to the end of a refused message.
func (m *messageReader) discard() error {
	if m.unread == nil {
		return nil
	}
	n, err := io.Copy(io.Discard, io.LimitReader(m.unread, maxDiscard))
	m.unread = nil
	if err != nil {
		return connectionLost(err)
	}
	if n == maxDiscard {
		return errors.New("the host is sending a frame without end")
	}
	return nil
}

func connectionLost(err error) error {
	if errors.Is(err, errHungUp) {
		return errHungUp
	}
	return fmt.Errorf("connection lost: %w", err)
}
