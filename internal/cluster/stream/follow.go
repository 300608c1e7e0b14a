package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookd/hookd/internal/backoff"
)

const (
	// checkEvery is how often a silent consumer is compared with its stream. One whose server has died is only silent.
	checkEvery = time.Second
	// maxStuck is longer than NATS takes to choose new leaders.
	maxStuck = 12 * time.Second
	maxBatch = 4 << 20 // bytes
)

// ErrStop ends Follow, which then returns nil.
var ErrStop = errors.New("stop following")

var errSilentConsumer = errors.New("its consumers bring no messages")

// Follow passes a subject's messages after a number to handle, in order and as many at a time as have arrived. While
// there are none it calls handle with none, about once a second. It returns when ctx ends or handle fails, or when
// NATS has given it no working consumer for maxStuck, so that the node can leave its work to others.
func (s *Stream) Follow(ctx context.Context, subject string, after uint64, handle func([]Message) error) error {
	f := &follower{Stream: s, subject: subject, after: after, handle: handle}
	for {
		if err := f.consume(ctx); errors.Is(err, ErrStop) {
			return nil
		} else if err != nil {
			return err
		}
		if err := backoff.Sleep(ctx, retryWait); err != nil {
			return context.Cause(ctx)
		}
		if f.stuckSince.IsZero() {
			f.stuckSince = time.Now()
		} else if time.Since(f.stuckSince) > maxStuck {
			return fmt.Errorf("NATS passes on nothing of %s: %w", subject, cmp.Or(f.refusal, errSilentConsumer))
		}
	}
}

type follower struct {
	*Stream
	subject string
	after   uint64
	handle  func([]Message) error

	stuckSince time.Time // when a consumer failed, unless one has worked since
	refusal    error     // why NATS did not make the last consumer, or nil
}

// consume uses one consumer until it fails, and returns only handle's errors.
func (f *follower) consume(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	arrived, err := f.subscribe(ctx, cancel)
	if f.refusal = err; err != nil {
		return f.handle(nil)
	}
	check := time.NewTicker(checkEvery)
	defer check.Stop()
	for behind := false; ; {
		select {
		case <-ctx.Done():
			return nil
		case first := <-arrived:
			batch, size := []Message{first}, len(first.Data)
			for ; len(arrived) > 0 && size < maxBatch; size += len(batch[len(batch)-1].Data) {
				batch = append(batch, <-arrived)
			}
			if err := f.handle(batch); err != nil {
				return err
			}
			f.after, f.stuckSince, behind = batch[len(batch)-1].Seq, time.Time{}, false
			check.Reset(checkEvery)
		case <-check.C:
			if err := f.handle(nil); err != nil || behind && len(arrived) == 0 {
				return err
			}
			last, _ := f.Last(ctx, f.subject) // While NATS does not answer, a new consumer would not help.
			if behind = last.Seq > f.after; !behind {
				f.stuckSince = time.Time{}
			}
		}
	}
}

// subscribe calls broken if a message goes missing. NATS deletes the consumer soon after ctx ends.
func (f *follower) subscribe(ctx context.Context, broken func()) (<-chan Message, error) {
	consumer, err := f.createConsumer(ctx)
	if err != nil {
		return nil, err
	}
	arrived := make(chan Message, 32)
	var count uint64
	consuming, err := consumer.Consume(func(m jetstream.Msg) {
		about, err := m.Metadata()
		if err != nil || about.Sequence.Consumer != count+1 {
			broken()
			return
		}
		select {
		case arrived <- Message{about.Sequence.Stream, m.Data()}:
			count++
		case <-ctx.Done():
		}
	}, jetstream.PullMaxBytes(maxBatch))
	if err == nil {
		context.AfterFunc(ctx, consuming.Stop)
	}
	return arrived, err
}

func (f *follower) createConsumer(ctx context.Context) (jetstream.Consumer, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return f.stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		FilterSubject: f.subject, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: f.after + 1,
		AckPolicy: jetstream.AckNonePolicy, Replicas: 1, MemoryStorage: true, InactiveThreshold: 10 * time.Second,
	})
}
