package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/subscribe"
)

// guestReplayRate is how many past labels a second are read for a guest.
const guestReplayRate = 2000

// replayChunkWait is how long past labels wait for others to be verified with.
const replayChunkWait = 100 * time.Millisecond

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

// Replay visits a labeler's past labels in order. It reports whether it is sure to have met the live stream.
func (l *Labelers) Replay(ctx context.Context, replay Replay, visit func(PastLabels) error) (metLive bool, err error) {
	id, err := l.findLabeler(ctx, replay.Labeler)
	if err != nil {
		return false, err
	}
	goal := l.StatusOf(replay.Labeler).Cursor
	frames := make(chan *labelFrame, 8)
	ctx, cancel := context.WithCancel(ctx)
	stream := l.replayStream(ctx, id.Labeler, replay, frames)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() {
		defer close(frames)
		_ = stream.Run(ctx) // Its status says why it is not connected.
	})

	chunk, sentThrough := labelFrame{seq: replay.After}, replay.After
	tick := time.NewTicker(replayChunkWait)
	defer tick.Stop()
	for silentSince := time.Now(); goal == 0 || sentThrough < goal; {
		select {
		case f, open := <-frames:
			if !open {
				return false, errors.Join(ctx.Err(), errNoLabeler)
			}
			chunk.join(f)
			silentSince = time.Now()
			if chunk.bytes < labelBatchBytes && (goal == 0 || f.seq < goal) {
				continue
			}
		case <-tick.C:
		}
		if chunk.seq != sentThrough {
			past, err := l.verifyPast(ctx, replay.Labeler, chunk.labels)
			if past.Seq = chunk.seq; err == nil {
				err = visit(past)
			}
			if err != nil {
				return false, err
			}
			chunk, sentThrough, silentSince = labelFrame{seq: chunk.seq}, chunk.seq, time.Now()
			tick.Reset(replayChunkWait) // A tick from meanwhile would cut the next chunk short.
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

func (l *Labelers) replayStream(ctx context.Context, endpoint string, replay Replay, frames chan<- *labelFrame) *subscribe.Stream {
	limiter := rate.NewLimiter(guestReplayRate, guestReplayRate)
	return &subscribe.Stream{
		URL: endpoint, Labels: true, Client: l.client,
		From: subscribe.Position{Seq: replay.After, Time: time.Time{}.Add(1)}, // The zero time would mean the live end.
		OnFrame: func(f *subscribe.Frame) error {
			past := &labelFrame{seq: f.Seq}
			for _, raw := range f.Labels {
				if replay.Guest {
					_ = limiter.Wait(ctx)
				}
				if bytes.Contains(raw, []byte(replay.Value)) {
					past.add(raw)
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

// verifyPast asks the directory for a newer key if any signature fails.
func (l *Labelers) verifyPast(ctx context.Context, labeler string, labels []*signedLabel) (past PastLabels, err error) {
	id, err := l.findLabeler(ctx, labeler)
	if err != nil {
		return past, err
	}
	verifyLabels(labels, labeler, id.LabelKey)
	if failed := slices.DeleteFunc(slices.Clone(labels), func(s *signedLabel) bool { return !s.badSignature() }); len(failed) > 0 {
		if id, err = l.Resolver.RefreshIfDue(ctx, labeler); err != nil {
			return past, err
		} else if id.LabelKey == nil {
			return past, errNoLabeler
		}
		verifyLabels(failed, labeler, id.LabelKey)
	}
	for _, signed := range labels {
		if signed.badSignature() {
			past.Unverified++
		}
		if e := l.eventOrReject(signed); e != nil {
			e.Live = false
			past.Events = append(past.Events, e)
		}
	}
	return past, nil
}
