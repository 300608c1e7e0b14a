package tunnel

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/hookd/hookd/internal/natstest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func connect(t *testing.T) (dialled, accepted net.Conn, listening *nats.Conn) {
	t.Parallel()
	url := natstest.ForTest(t, 1, "").URL()
	dialling, listening := must(nats.Connect(url)), must(nats.Connect(url))
	t.Cleanup(dialling.Close)
	t.Cleanup(listening.Close)
	if _, err := Dial(t.Context(), dialling, "there"); !errors.Is(err, nats.ErrNoResponders) {
		t.Fatalf("with no listener, Dial gave %v", err)
	}
	listener := must(Listen(listening, "there", func() bool { return true }))
	defer listener.Close()
	must(0, listening.Flush())
	conns := make(chan net.Conn)
	go func() { conns <- must(listener.Accept()) }()
	return must(Dial(t.Context(), dialling, "there")), <-conns, listening
}

func TestAllThatWasWrittenArrivesBeforeTheEnd(t *testing.T) {
	dialled, accepted, _ := connect(t)
	sent := make([]byte, 3<<20) // It is more than NATS takes in a message.
	must(rand.Read(sent))
	go func() {
		must(accepted.Write(sent))
		accepted.Close()
	}()
	if got := must(io.ReadAll(dialled)); !bytes.Equal(got, sent) {
		t.Errorf("got %d of %d bytes, or other ones", len(got), len(sent))
	}
}

func TestAReadEndsWhenTheOtherNodeIsGone(t *testing.T) {
	dialled, _, listening := connect(t)
	listening.Close()
	if _, err := dialled.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
}
