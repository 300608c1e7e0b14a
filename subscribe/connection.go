package subscribe

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"github.com/fxamacker/cbor/v2"

	"github.com/hookd/hookd/internal/atproto/syntax"
)

// The names of the notices that are acted on.
const (
	futureCursor    = "FutureCursor"
	outdatedCursor  = "OutdatedCursor"
	consumerTooSlow = "ConsumerTooSlow"
)

// shortestWindow is the least history that any host keeps, so a search that goes back no further has missed nothing.
const shortestWindow = time.Hour

// A connection is one attempt to read the stream.
type connection struct {
	*run
	cursor int64 // as asked for, or noCursor
	probe  bool  // cursor is past the true position

	opened     bool
	began      time.Time
	lasted     time.Duration
	started    bool // a sequenced frame has arrived
	progressed bool // the position has moved
	mayRepeat  bool // the host may still repeat one event, as it does when it catches up
	search     search

	// activity is incremented before and after each sequenced frame is handled, so it is odd while a callback runs.
	activity atomic.Uint64
}

// serve reads until the connection fails, and returns why.
func (c *connection) serve(ctx context.Context) error {
	socket, err := c.dial(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = socket.CloseNow() }()
	c.opened, c.began = true, time.Now()
	c.search.lastAt = c.began
	if err := c.join(); err != nil {
		return err
	}
	c.setConnection(true, c.seq, "")
	if c.atPosition.failures <= 1 && c.atPosition.badFrames == 0 {
		c.log.Info("stream connected", "cursor", c.seq)
	}

	// Reads that can be cancelled cost allocations, so the watchdog ends them by closing the socket.
	ctx, cancel := context.WithCancel(ctx)
	watcher := watchdog{socket: socket, activity: &c.activity, maxSilence: c.maxSilence, longest: c.longestSilence()}
	watcher.onlyPing = c.Labels && c.seq == 0
	var watchErr error
	var watching sync.WaitGroup
	watching.Go(func() {
		watchErr = watcher.watch(ctx)
		_ = socket.CloseNow()
	})
	err = c.read(socket)
	cancel()
	watching.Wait()

	c.lasted, c.maxSilence = time.Since(c.began), watcher.maxSilence
	if _, stop := errors.AsType[callbackError](err); watchErr != nil && !stop {
		return watchErr
	}
	return err
}

// join reports any pending gap and calls OnListen, if this connection starts at the live end.
func (c *connection) join() error {
	if !c.rejoin {
		return nil
	}
	if c.pendingGap != "" {
		if err := c.reportGap(c.began); err != nil {
			return err
		}
	}
	c.rejoin, c.listened = false, c.began
	if c.OnListen == nil {
		return nil
	}
	return fromCallback(c.OnListen(Position{Time: c.began}))
}

func (c *connection) read(socket *websocket.Conn) error {
	messages := messageReader{socket: socket}
	var frame Frame
	for {
		raw, err := messages.next()
		if err == nil {
			err = frame.Parse(raw)
		} else {
			frame.reset(nil)
		}
		switch {
		case frame.Seq != 0:
			c.activity.Add(1)
			err = c.sequenced(&frame, err, messages.previous)
			c.activity.Add(1)
			messages.keep()
		case err != nil:
			if err = c.stepOver(err); err == nil {
				err = messages.discard()
			}
		case frame.notice != noNotice:
			err = c.handleNotice(&frame)
		}
		if err != nil {
			return err
		}
	}
}

// stepOver returns nil if err is a bad frame that has now failed maxFailures times, and otherwise err.
func (c *connection) stepOver(err error) error {
	reason, ok := errors.AsType[rejection](err)
	if !ok {
		return err
	}
	c.reject(reason)
	if c.atPosition.badFrames+1 < maxFailures {
		return err
	}
	c.pendingGap = "stepped over a frame that failed three times: " + string(reason)
	return nil
}

// A hostError is an error frame.
type hostError struct{ name, message string }

func (e *hostError) Error() string {
	if e.message == "" {
		return "the host sent the error " + e.name
	}
	return "the host sent the error " + e.name + ": " + e.message
}

func isHostError(err error, name string) bool {
	sent, ok := errors.AsType[*hostError](err)
	return ok && sent.name == name
}

func (c *connection) handleNotice(f *Frame) error {
	var body struct {
		Error   string `cbor:"error"`
		Name    string `cbor:"name"`
		Message string `cbor:"message"`
	}
	if err := cbor.Unmarshal(f.payload, &body); err != nil {
		c.reject(errField) // the fields that did decode still count
	}
	message := syntax.Clean(body.Message, maxServerText)
	if f.notice == errorNotice {
		return &hostError{name: syntax.Clean(body.Error, maxServerText), message: message}
	}
	c.log.Debug("stream notice", "name", syntax.Clean(body.Name, maxServerText), "message", message)
	if body.Name == outdatedCursor && (!c.searching || time.Since(c.listened) > shortestWindow) {
		c.pendingGap = "the cursor is older than anything the host keeps"
	}
	return nil
}
