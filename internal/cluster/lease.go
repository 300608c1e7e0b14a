package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/cluster/stream"
)

const (
	leaseKept  = 8 * time.Second // by NATS, after each renewal
	leaseValid = 7 * time.Second // for its holder; the rest allows for the clocks of NATS's servers to differ
	renewEvery = time.Second

	readerLease = "leases.reader"
)

func nodeLease(id string) string { return "leases.node." + id }

var errLeaseEnded = errors.New("NATS did not renew this node's lease in time")

// A lease is a message that names its holder, and that NATS deletes unless it is replaced in time. Each replacement
// must follow the one before, so a lease that has ended can never be renewed. An empty message gives it up.
type lease struct {
	leases  *stream.Stream
	subject string
	holder  string
	seq     uint64                    // of the last message
	askedAt atomic.Pointer[time.Time] // when that was sent
}

// takeLease returns nil if another node holds it.
func (s *shared) takeLease(ctx context.Context, name, holder string) (*lease, error) {
	last, err := s.leases.Last(ctx, s.subject(name))
	if err != nil || len(last.Data) > 0 && string(last.Data) != holder {
		return nil, err
	}
	l := &lease{leases: s.leases, subject: s.subject(name), holder: holder, seq: last.Seq}
	if err := l.renew(ctx, time.Now().Add(leaseValid/2)); errors.Is(err, stream.ErrConflict) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return l, nil
}

// breakLease makes the holder's next renewal fail. The lease then ends by itself, when the holder has stopped for sure.
func (s *shared) breakLease(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	last, err := s.leases.Last(ctx, s.subject(name))
	if err == nil && len(last.Data) > 0 {
		_, err = s.leases.Append(ctx, s.subject(name), last.Data)
	}
	return err
}

func (l *lease) renew(ctx context.Context, deadline time.Time) error {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	askedAt := time.Now()
	seq, err := l.leases.Put(ctx, l.subject, l.seq, []byte(l.holder))
	if err == nil {
		l.seq = seq
		l.askedAt.Store(&askedAt)
	}
	return err
}

// check returns nil while no other node can have taken the holder's place. It asks both clocks, because the monotonic
// one stands still while a machine is suspended.
func (l *lease) check() error {
	now, askedAt := time.Now(), *l.askedAt.Load()
	if now.Sub(askedAt) < leaseValid && now.Round(0).Sub(askedAt.Round(0)) < leaseValid {
		return nil
	}
	return errLeaseEnded
}

// keep renews the lease until giveUp is called, and calls lost if it cannot.
func (l *lease) keep(lost func(error)) (giveUp func()) {
	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for backoff.Sleep(ctx, renewEvery-time.Since(*l.askedAt.Load())) == nil {
			// A renewal is not cancelled, or the number that the last message must follow would be unknown.
			if err := l.renew(context.WithoutCancel(ctx), l.askedAt.Load().Add(leaseValid)); err != nil {
				lost(fmt.Errorf("%w: %w", errLeaseEnded, err))
				return
			}
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_, _ = l.leases.Put(ctx, l.subject, l.seq, nil) // If this fails, the lease ends by itself.
	}()
	return func() {
		stop()
		<-stopped
	}
}
