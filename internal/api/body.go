package api

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"
)

// readBody waits for room in the budget if the body is large.
func (c *call) readBody() ([]byte, error) {
	request, writer := c.web.Request(), c.web.Response().Writer
	if request.ContentLength > c.bodyLimit {
		return nil, c.bodyTooLarge()
	}
	// A writer without deadlines has no socket to hold open, so those errors do not matter.
	conn := http.NewResponseController(writer)
	_ = conn.SetReadDeadline(time.Now().Add(transferTimeout))
	var body bytes.Buffer
	limited := http.MaxBytesReader(writer, request.Body, c.bodyLimit)
	_, err := body.ReadFrom(io.LimitReader(limited, smallBytes+1))
	if err == nil && body.Len() > smallBytes {
		_ = conn.SetReadDeadline(time.Time{})
		if c.budget.bodies.Acquire(c.context(), 1) != nil {
			return nil, errStoppedWaiting
		}
		c.hasLargeBody = true
		_ = conn.SetReadDeadline(time.Now().Add(transferTimeout))
		_, err = body.ReadFrom(limited)
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, c.bodyTooLarge()
	} else if err != nil {
		return nil, invalid("the body was cut short, or took over %v to arrive", transferTimeout)
	}
	_ = conn.SetReadDeadline(time.Time{})
	return body.Bytes(), nil
}

// releaseBody gives back the room that readBody took, if any.
func (c *call) releaseBody() {
	if c.hasLargeBody {
		c.budget.bodies.Release(1)
		c.hasLargeBody = false
	}
}

func (c *call) bodyTooLarge() error {
	const bytesPerDID = len(`"did:plc:abcdefghijklmnopqrstuvwx",`)
	return refuse(http.StatusRequestEntityTooLarge,
		"the body is over the limit of %d KiB, which holds about %d DIDs; spread the filters over several subscriptions, which may share a url and a secret",
		c.bodyLimit>>10, c.bodyLimit/int64(bytesPerDID)/1000*1000)
}

// discardBody sends the answer, and then reads the rest of the request. Some clients read no answer until they have
// sent everything, and would otherwise see only a reset connection. An error here means that the client has stopped.
func discardBody(c echo.Context) {
	conn := http.NewResponseController(c.Response().Writer)
	_ = conn.Flush()
	_ = conn.SetReadDeadline(time.Now().Add(transferTimeout))
	_, _ = io.CopyN(io.Discard, c.Request().Body, maxDiscardedBytes)
}
