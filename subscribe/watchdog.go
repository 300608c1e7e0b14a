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

// A watchdog notices a connection that is open and dead. It samples a counter, so the reader
// resets no timer and wakes nobody.
type watchdog struct {
	socket *websocket.Conn
	beats  *atomic.Uint64

	// patience is the silence allowed. It drops when the host is busy and doubles with each stall,
	// up to longest, so that one burst does not mark a small host for ever.
	patience, longest time.Duration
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
		beats := w.beats.Load()
		if frames := (beats - seen) / 2; frames >= busyFrames {
			w.patience = busySilence
		}
		if inCallback := beats%2 == 1; inCallback || beats != seen {
			seen, silence = beats, 0
			continue
		}
		silence += watchEvery
		if silence >= w.patience && (seen > 0 || !w.onlyPing) {
			w.patience = min(2*w.patience, w.longest)
			return fmt.Errorf("%w for %v", errStalled, silence)
		}
		// A pong goes unread if a frame gets in ahead of it and its callback blocks.
		if silence%pingEvery == 0 && !w.ping(ctx) && w.beats.Load() == seen {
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
