package harness

import (
	"net"
	"sync"
	"testing"
)

// A Link is the state of the network that a Proxy stands for.
type Link int

// These are the states of a Link.
const (
	Open   Link = iota
	Closed      // Every connection is closed, new ones too.
	Silent      // Nothing passes, and nobody is told. What was sent arrives once the link is open again, as with TCP.
)

// A Proxy passes TCP connections on to one loopback address.
type Proxy struct {
	Address string // host and port

	target string

	mu      sync.Mutex
	changed sync.Cond
	link    Link
	clients map[net.Conn]bool
	most    int
}

// NewProxy runs until the test ends.
func NewProxy(t *testing.T, target string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{Address: listener.Addr().String(), target: target, clients: map[net.Conn]bool{}}
	p.changed.L = &p.mu
	t.Cleanup(func() {
		_ = listener.Close()
		p.Set(Closed)
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client)
		}
	}()
	return p
}

// Set changes the link.
func (p *Proxy) Set(link Link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.link = link; link == Closed {
		for client := range p.clients {
			_ = client.Close()
		}
	}
	p.changed.Broadcast()
}

// Connections returns how many are open, and the most that ever were at once.
func (p *Proxy) Connections() (now, most int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.clients), p.most
}

func (p *Proxy) serve(client net.Conn) {
	defer client.Close()
	p.mu.Lock()
	p.clients[client] = true
	p.most = max(p.most, len(p.clients))
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.clients, client)
	}()
	if !p.awaitOpen() {
		return
	}
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		return
	}
	go p.pass(client, server)
	p.pass(server, client)
}

// pass closes to when from has ended.
func (p *Proxy) pass(to, from net.Conn) {
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for {
		size, err := from.Read(buffer)
		if !p.awaitOpen() || err != nil {
			return
		}
		if _, err := to.Write(buffer[:size]); err != nil {
			return
		}
	}
}

// awaitOpen waits while the link is silent, and reports false if it is closed.
func (p *Proxy) awaitOpen() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.link == Silent {
		p.changed.Wait()
	}
	return p.link == Open
}
