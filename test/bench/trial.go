package main

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"time"

	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/simnet"
)

const patience = time.Minute // for any one sign of progress

// A load is work for a program.
type load interface {
	network() simnet.Options
	// apply calls t.measure once, around the part that counts.
	apply(ctx context.Context, t *trial) error
}

// A trial is one run of one program, with a network, a receiver and a folder of its own.
type trial struct {
	*result
	program     program
	process     *process
	network     *simnet.Network
	receiver    *receiver
	receiverURL string
	dir         string
	scale       float64
}

func runTrial(ctx context.Context, l load, p program, scale float64, r *result) (err error) {
	t := &trial{result: r, program: p, scale: scale, receiver: newReceiver()}
	if t.dir, err = os.MkdirTemp("", "hookd-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(t.dir)
	if t.network, err = simnet.New(l.network()); err != nil {
		return err
	}
	defer t.network.Close()
	server := httptest.NewServer(t.receiver)
	defer server.Close()
	t.receiverURL = server.URL

	ctx, exited := context.WithCancelCause(ctx)
	defer exited(nil)
	if t.process, err = start(ctx, t, exited); err != nil {
		return err
	}
	defer t.process.stop()
	if err = t.process.awaitListening(ctx); err == nil {
		err = l.apply(ctx, t)
	}
	if err != nil {
		return fmt.Errorf("%w\n%s", err, t.process.logTail())
	}
	return nil
}

// scaled keeps enough of a size for a scenario to keep its shape.
func (t *trial) scaled(size int) int { return max(int(float64(size)*t.scale), 10) }

// measure records what the program spends on so many events, which work hands over and sees delivered.
func (t *trial) measure(events int, work func() error) error {
	t.receiver.reset()
	before, err := t.process.spent()
	if err != nil {
		return err
	}
	began := time.Now()
	if err := work(); err != nil {
		return err
	}
	t.events, t.elapsed = events, time.Since(began)
	after, err := t.process.spent()
	if err != nil {
		return err
	}
	t.cpuSeconds, t.written = after.cpuSeconds-before.cpuSeconds, after.written-before.written
	t.peakMemory, t.database = t.process.peakMemory.Load(), t.process.databaseSize()
	t.deliveries, t.delays, err = t.receiver.received()
	return err
}

// await polls until left returns 0 or less, and gives up if it stops changing.
func await(ctx context.Context, what string, left func() int) error {
	last, changed := 0, time.Now()
	for n := left(); n > 0; n = left() {
		if n != last {
			last, changed = n, time.Now()
		} else if time.Since(changed) > patience {
			return fmt.Errorf("gave up waiting for %s (%d to go)", what, n)
		}
		if backoff.Sleep(ctx, 2*time.Millisecond) != nil {
			return context.Cause(ctx)
		}
	}
	return nil
}

// awaitTrue is await for what has no count.
func awaitTrue(ctx context.Context, what string, done func() bool) error {
	return await(ctx, what, func() int {
		if done() {
			return 0
		}
		return 1
	})
}
