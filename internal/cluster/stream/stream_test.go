//go:build unix

package stream

import (
	"context"
	"log/slog"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/natstest"
)

func open(ctx context.Context, conn *Conn) (*Stream, error) {
	return conn.Open(ctx, Config{Name: "s", Subjects: []string{"s"}, Replicas: 1}, func(map[string]string) error { return nil })
}

func connect(t *testing.T, nats natstest.Deployment) (*Conn, *Stream) {
	conn, err := Connect(Options{URLs: []string{nats.URL()}, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	s, err := open(t.Context(), conn)
	if err != nil {
		t.Fatal(err)
	}
	return conn, s
}

// NATS drops requests while it chooses leaders, so one that waited for the caller's deadline would hold a node up.
func TestAnUnansweredRequestEndsLongBeforeTheCallersDeadline(t *testing.T) {
	t.Parallel()
	nats := natstest.ForTest(t, 1, "")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	conn, s := connect(t, nats)
	if err := syscall.Kill(nats[0].PID(), syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	var requests sync.WaitGroup
	for name, request := range map[string]func() error{
		"CheckJetStream": func() error { return conn.CheckJetStream(ctx) },
		"Open":           func() error { _, err := open(ctx, conn); return err },
		"Last":           func() error { _, err := s.Last(ctx, "s"); return err },
		"Size":           func() error { _, _, err := s.Size(ctx); return err },
		"DeleteBefore":   func() error { return s.DeleteBefore(ctx, 2) },
		"DeleteSubject":  func() error { return s.DeleteSubject(ctx, "s") },
	} {
		requests.Go(func() {
			for request() == nil {
				time.Sleep(time.Millisecond) // The signal may take a moment.
			}
			if ctx.Err() != nil {
				t.Errorf("%s waited for the caller's deadline", name)
			}
		})
	}
	requests.Wait()
}
