package main

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"time"

	"github.com/hookd/hookd/internal/simnet"
)

// A load is work for a program.
type load interface {
	network() simnet.Options
	// apply calls m.measure once, around the part that counts.
	apply(ctx context.Context, m *measurement) error
}

// A measurement is one run of one program, with a network, a receiver and a folder of its own.
type measurement struct {
	*result
	program     program
	process     *process
	network     *simnet.Network
	receiver    *receiver
	receiverURL string
	dir         string
	scale       float64
	flags       []string    // for hookd, beside the usual ones
	exited      func(error) // It ends the run if the program ends by itself.
}

// open gives the measurement its folder, network and receiver, for as long as use runs.
func (m *measurement) open(ctx context.Context, network simnet.Options, use func(context.Context) error) (err error) {
	if m.dir, err = os.MkdirTemp("", "hookd-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(m.dir)
	if m.network, err = simnet.New(network); err != nil {
		return err
	}
	defer m.network.Close()
	m.receiver = newReceiver()
	server := httptest.NewServer(m.receiver)
	defer server.Close()
	m.receiverURL = server.URL

	ctx, m.exited = context.WithCancelCause(ctx)
	defer m.exited(nil)
	return use(ctx)
}

func runOnce(ctx context.Context, l load, p program, scale float64, r *result) error {
	m := &measurement{result: r, program: p, scale: scale}
	if large, ok := l.(interface{ maxDisk() string }); ok && large.maxDisk() != "" {
		m.flags = []string{"--max-disk", large.maxDisk()}
	}
	return m.open(ctx, l.network(), func(ctx context.Context) (err error) {
		if m.process, err = start(ctx, m); err != nil {
			return err
		}
		defer func() { m.process.stop() }()
		if err = m.process.awaitListening(ctx); err == nil {
			err = l.apply(ctx, m)
		}
		if err != nil {
			return fmt.Errorf("%w\n%s", err, m.process.logTail())
		}
		return nil
	})
}

// subscribeAndConnect returns once the program is reading the relay for the subscriptions.
func (m *measurement) subscribeAndConnect(ctx context.Context, subs []subscription, everyone []*simnet.Account) error {
	began := time.Now()
	if err := m.program.subscribe(ctx, m, subs, everyone); err != nil {
		return err
	}
	m.setup += time.Since(began)
	return m.awaitReaders(ctx, 1)
}

func (m *measurement) awaitReaders(ctx context.Context, count int) error {
	ctx, cancel := context.WithTimeout(ctx, progressTimeout)
	defer cancel()
	if err := m.network.Relay.WaitReaders(ctx, count); err != nil {
		return fmt.Errorf("wait for %d connections to the relay: %w", count, err)
	}
	return nil
}

// restart kills the program and starts it on the same data. It is ready when it reads the relay again.
func (m *measurement) restart(ctx context.Context) error {
	m.process.stop()
	if err := m.awaitReaders(ctx, 0); err != nil {
		return err
	}
	began := time.Now()
	next, err := start(ctx, m)
	if err != nil {
		return err
	}
	m.process, err = next, m.awaitReaders(ctx, 1)
	m.ready = time.Since(began)
	return err
}

// scaled applies -scale to a size. The least is 10, so that a scenario still does its kind of work.
func (m *measurement) scaled(size int) int { return max(int(float64(size)*m.scale), 10) }

// measure records what the program spends while work publishes the events and waits for their delivery.
func (m *measurement) measure(events int, work func() error) error {
	m.receiver.reset()
	before, err := m.process.usage()
	if err != nil {
		return err
	}
	began := time.Now()
	if err := work(); err != nil {
		return err
	}
	m.events, m.elapsed = events, time.Since(began)
	after, err := m.process.usage()
	if err != nil {
		return err
	}
	m.cpuSeconds, m.written = after.cpuSeconds-before.cpuSeconds, after.written-before.written
	m.peakMemory, m.database = m.process.peakMemory.Load(), m.process.databaseSize()
	m.tally, err = m.receiver.received()
	return err
}
