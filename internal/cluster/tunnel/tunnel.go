// Package tunnel carries connections over NATS, so that nodes can speak HTTP to each other without knowing each other's
// addresses. Nothing is stored: a connection breaks if one of its messages is lost.
package tunnel

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	chunkSize = 64 << 10
	pingEvery = time.Second
	timeout   = 5 * time.Second // for the other end to answer one message
)

// Each end sends requests to the other's inbox. A request is one of these bytes, and for data the data.
const (
	sendData  = 'd'
	sendPing  = 'p'
	sendClose = 'c'
)

// answerBusy asks for the same data again. Any other answer is empty.
const answerBusy = "busy"

// Dial connects to a listener on a subject. It fails at once if there is none.
func Dial(ctx context.Context, nc *nats.Conn, subject string) (net.Conn, error) {
	e, err := newEnd(nc)
	if err != nil {
		return nil, err
	}
	answer, err := nc.RequestWithContext(ctx, subject, []byte(e.inbox.Subject))
	if err != nil {
		e.close()
		return nil, err
	}
	return e.start(string(answer.Data)), nil
}

// Listen accepts connections on a subject, whenever accepting returns true.
func Listen(nc *nats.Conn, subject string, accepting func() bool) (_ net.Listener, err error) {
	l := &listener{accepted: make(chan net.Conn), closed: make(chan struct{})}
	l.dials, err = nc.Subscribe(subject, func(dial *nats.Msg) {
		if !accepting() {
			return
		}
		e, err := newEnd(nc)
		if err != nil {
			return
		}
		select {
		case l.accepted <- e.user:
			_ = dial.Respond([]byte(e.inbox.Subject)) // If the answer is lost, the first ping closes this end.
			e.start(string(dial.Data))
		case <-l.closed:
			e.close()
		}
	})
	return l, err
}

type listener struct {
	dials    *nats.Subscription
	accepted chan net.Conn
	closed   chan struct{}
	closing  sync.Once
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.accepted:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.closing.Do(func() {
		close(l.closed)
		_ = l.dials.Unsubscribe() // It fails only if the connection to NATS is closed.
	})
	return nil
}

func (l *listener) Addr() net.Addr { return &net.UnixAddr{Net: "nats", Name: l.dials.Subject} }

// An end copies between NATS and one side of a pipe. Its user gets the other side, and with it deadlines.
type end struct {
	nc        *nats.Conn
	inbox     *nats.Subscription
	user, own net.Conn
	received  chan []byte // A nil chunk says that the other end has closed.
	ctx       context.Context
	cancel    context.CancelFunc
}

func newEnd(nc *nats.Conn) (_ *end, err error) {
	e := &end{nc: nc, received: make(chan []byte, 2)}
	e.user, e.own = net.Pipe()
	e.ctx, e.cancel = context.WithCancel(context.Background())
	if e.inbox, err = nc.Subscribe(nc.NewInbox(), e.receive); err != nil {
		e.cancel()
	}
	return e, err
}

func (e *end) close() {
	e.cancel()
	_ = e.own.Close()
	_ = e.inbox.Unsubscribe() // It fails if it was done before.
}

func (e *end) start(peer string) net.Conn {
	go e.copyToUser()
	go e.copyFromUser(peer)
	return e.user
}

func (e *end) receive(m *nats.Msg) {
	var chunk []byte
	switch {
	case len(m.Data) == 0 || m.Data[0] == sendPing:
		_ = m.Respond(nil)
		return
	case m.Data[0] == sendData:
		chunk = m.Data[1:]
	}
	select {
	case e.received <- chunk:
		_ = m.Respond(nil)
	case <-time.After(pingEvery):
		_ = m.Respond([]byte(answerBusy))
	case <-e.ctx.Done():
	}
}

func (e *end) copyToUser() {
	defer e.close()
	for {
		select {
		case <-e.ctx.Done():
			return
		case chunk := <-e.received:
			if chunk == nil {
				return
			}
			_, _ = e.own.Write(chunk) // If the user has closed, copyFromUser still has to say so.
		}
	}
}

func (e *end) copyFromUser(peer string) {
	message := make([]byte, 1+chunkSize)
	for closed := false; !closed; {
		_ = e.own.SetReadDeadline(time.Now().Add(pingEvery))
		n, err := e.own.Read(message[1:])
		switch timeout, _ := errors.AsType[net.Error](err); {
		case err == nil:
			message[0] = sendData
		case timeout != nil && timeout.Timeout():
			message[0] = sendPing
		default:
			message[0], closed = sendClose, true
		}
		if e.send(peer, message[:1+n]) != nil {
			break
		}
	}
	// What has been received comes first, since the other end may have answered and gone.
	select {
	case e.received <- nil:
	case <-e.ctx.Done():
	}
}

func (e *end) send(peer string, message []byte) error {
	for {
		ctx, cancel := context.WithTimeout(e.ctx, timeout)
		answer, err := e.nc.RequestWithContext(ctx, peer, message)
		cancel()
		if err != nil || string(answer.Data) != answerBusy {
			return err
		}
	}
}
