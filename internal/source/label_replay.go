package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/subscribe"
	"github.com/hookd/hookd/verify"
)

const (
	// guestReplayRate is how many past labels a second are read for a guest.
	guestReplayRate = 2000
	replayChunk     = 500
)

// A Replay reads a labeler's past labels, on a connection of its own.
//
// A labeler does not say when it has sent them all. So a replay ends where the live stream stood when it began, or
// after a silence if the live stream has brought nothing yet.
type Replay struct {
	Labeler string
	After   int64         // It starts after this sequence number.
	Value   string        // If this is set, labels that cannot have this value are passed over unverified.
	Silence time.Duration // It ends when the labeler has sent nothing for this long.
	Guest   bool
}

// PastLabels are the next few labels of a replay.
type PastLabels struct {
	Events     []*event.Event
	Unverified int   // This many others had a signature that failed.
	Seq        int64 // The replay can go on after this.
}

type pastFrame struct {
	seq    int64
	labels [][]byte
}

// Connected reports whether a labeler's live stream is being read, and how far it has been.
func (l *Labelers) Connected(labeler string) (seq int64, connected bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r := l.readers[labeler]; r != nil {
		status := r.statusLocked()
		return status.Cursor, status.Connected
	}
	return 0, false
}

// Replay visits a labeler's past labels in order. It reports whether it is sure to have met the live stream.
func (l *Labelers) Replay(ctx context.Context, replay Replay, visit func(PastLabels) error) (metLive bool, err error) {
	id, err := l.Resolver.Resolve(ctx, replay.Labeler, true)
	if err != nil {
		return false, err
	} else if id.Labeler == "" {
		return false, errNoLabeler
	}
	goal, _ := l.Connected(replay.Labeler)
	frames := make(chan pastFrame, 8)
	ctx, cancel := context.WithCancel(ctx)
	stream := l.replayStream(ctx, id.Labeler, replay, frames)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() {
		defer close(frames)
		_ = stream.Run(ctx) // Its status says why it is not connected.
	})

	chunk, sentThrough := PastLabels{Seq: replay.After}, replay.After
	tick := time.NewTicker(100 * time.Millisecond)
	defer tick.Stop()
	for silentSince := time.Now(); goal == 0 || sentThrough < goal; {
		select {
		case f, open := <-frames:
			if !open {
				return false, errors.Join(ctx.Err(), errNoLabeler)
			}
			for _, raw := range f.labels {
				if err := l.addPastLabel(ctx, &chunk, replay.Labeler, raw); err != nil {
					return false, err
				}
			}
			if chunk.Seq, silentSince = f.seq, time.Now(); len(chunk.Events) < replayChunk && (goal == 0 || f.seq < goal) {
				continue
			}
		case <-tick.C:
		}
		if chunk.Seq != sentThrough {
			if err := visit(chunk); err != nil {
				return false, err
			}
			chunk, sentThrough, silentSince = PastLabels{Seq: chunk.Seq}, chunk.Seq, time.Now()
		}
		switch status := stream.Status(); {
		case status.LastError != "" && len(frames) == 0:
			return false, fmt.Errorf("read the labeler: %s", status.LastError)
		case !status.Connected:
			silentSince = time.Now()
		case time.Since(silentSince) >= replay.Silence:
			return false, nil
		}
	}
	return true, nil
}

func (l *Labelers) replayStream(ctx context.Context, endpoint string, replay Replay, frames chan<- pastFrame) *subscribe.Stream {
	limiter := rate.NewLimiter(guestReplayRate, guestReplayRate)
	return &subscribe.Stream{
		URL: endpoint, Labels: true, Client: l.client,
		From: subscribe.Position{Seq: replay.After, Time: time.Time{}.Add(1)}, // The zero time would mean the live end.
		OnFrame: func(f *subscribe.Frame) error {
			past := pastFrame{seq: f.Seq}
			for _, raw := range f.Labels {
				if replay.Guest {
					_ = limiter.Wait(ctx)
				}
				if bytes.Contains(raw, []byte(replay.Value)) {
					past.labels = append(past.labels, bytes.Clone(raw))
				}
			}
			select {
			case frames <- past:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		},
	}
}

func (l *Labelers) addPastLabel(ctx context.Context, chunk *PastLabels, labeler string, raw []byte) error {
	id, err := l.Resolver.Resolve(ctx, labeler, true)
	if err != nil {
		return err
	}
	label, err := verify.CheckLabel(raw, labeler, id.LabelKey)
	if errors.Is(err, verify.ErrSignature) {
		if id, err = l.Resolver.RefreshIfDue(ctx, labeler); err != nil {
			return err
		}
		label, err = verify.CheckLabel(raw, labeler, id.LabelKey)
	}
	if errors.Is(err, verify.ErrSignature) {
		chunk.Unverified++
	}
	if rejection, ok := errors.AsType[verify.Rejection](err); ok {
		l.Reject(string(rejection))
	} else if e, err := labelEvent(label); err != nil {
		l.Reject(rejectLabelURI)
	} else {
		e.Live = false
		chunk.Events = append(chunk.Events, e)
	}
	return nil
}
