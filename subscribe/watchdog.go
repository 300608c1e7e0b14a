package subscribe

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
)

const (
	watchEvery = 5 * time.Second
	busyFrames = 20 // within watchEvery

	// How long a host may send no event before it is redialled, which costs little and loses nothing.
	busySilence    = 30 * time.Second
	repoSilence    = 5 * time.Minute
	labelerSilence = 30 * time.Minute

	pingEvery   = 30 * time.Second // of silence
	pongTimeout = 20 * time.Second
)

var (
	errStalled = errors.New("the host sent no event")
	errNoPong  = errors.New("the host did not answer a ping")
)

func (s *Stream) longestSilence() time.Duration {
	if s.Labels {
		return labelerSilence
	}
	return repoSilence
}

// A watchdog detects a connection that is open but dead. It samples a counter, so that the reader
// need not reset a timer for each frame.
type watchdog struct {
	socket   *websocket.Conn
	activity *atomic.Uint64

	// maxSilence is how long the host may send no event. It drops when the host is busy and doubles with
	// each stall, up to longest, so that one burst does not make a small host count as busy for ever.
	maxSilence, longest time.Duration
	// onlyPing allows any silence before the first event, as there is no cursor to redial with.
	onlyPing bool
}

// watch returns why the connection should be dropped, or nil when ctx ends.
func (w *watchdog) watch(ctx context.Context) error {
	ticker := time.NewTicker(watchEvery)
	defer ticker.Stop()
	var seen uint64
	var silence time.Duration
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		activity := w.activity.Load()
		if frames := (activity - seen) / 2; frames >= busyFrames {
			w.maxSilence = busySilence
		}
		if inCallback := activity%2 == 1; inCallback || activity != seen {
			seen, silence = activity, 0
			continue
		}
		silence += watchEvery
		if silence >= w.maxSilence && (seen > 0 || !w.onlyPing) {
			w.maxSilence = min(2*w.maxSilence, w.longest)
			return fmt.Errorf("%w for %v", errStalled, silence)
		}
		// A missing pong counts only if no frame came meanwhile, because a blocked callback leaves the pong unread.
		if silence%pingEvery == 0 && !w.ping(ctx) && w.activity.Load() == seen {
			return errNoPong
		}
	}
}

// ping is false only if the wait for a pong ran out. The reader reports any other failure.
func (w *watchdog) ping(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, pongTimeout)
	defer cancel()
	return w.socket.Ping(ctx) == nil || !errors.Is(ctx.Err(), context.DeadlineExceeded)
}
