package deliver_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/store"
)

// addMany adds n targets, each with a host of its own whose name starts with kind.
func (h *harness) addMany(n int, kind string) (subs []*sub) {
	h.must(h.store.Update(func(tx *store.Tx) {
		for range n {
			subs = append(subs, &sub{Queue: tx.NewQueue(), h: h})
		}
	}))
	for _, s := range subs {
		s.target = deliver.Target{ID: fmt.Sprint("sub_", s.ID()), URL: fmt.Sprintf("http://%s%d.test", kind, s.ID()), Secret: secret}
		h.Set(s.target, s, nil)
	}
	return subs
}

// pushAll queues one event for all of the targets, in one commit.
func (h *harness) pushAll(padding int, subs ...*sub) {
	var queues []uint64
	for _, s := range subs {
		queues = append(queues, s.ID())
	}
	body := fmt.Appendf(nil, `{"id":"a1","text":%q}`, strings.Repeat("x", padding))
	h.must(h.store.Update(func(tx *store.Tx) { tx.Append(store.Message{Body: body}, queues...) }))
	h.wait(0)
}

// A network counts the connections that the dispatcher has open or is opening. What a host does
// depends on how its name starts, and any other is the harness's receiver.
type network struct {
	receiver func(ctx context.Context, network, address string) (net.Conn, error)

	mu         sync.Mutex
	open, peak int
	dials      int
	changed    time.Time
}

func (h *harness) countConnections() *network {
	transport := h.client.Transport.(*http.Transport)
	n := &network{receiver: transport.DialContext}
	transport.DialContext = n.dial
	return n
}

func (n *network) add(delta int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	// The peak leaves out what lasts for no time, since a cancelled dial and its successor race.
	if now := time.Now(); now.After(n.changed) {
		n.peak, n.changed = max(n.peak, n.open), now
	}
	n.open, n.dials = n.open+delta, n.dials+max(delta, 0)
}

func (n *network) counts() (open, peak int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.open, max(n.peak, n.open)
}

func (n *network) dialled() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.dials
}

func (n *network) dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	n.add(1)
	closed := sync.OnceFunc(func() { n.add(-1) })
	switch {
	case strings.HasPrefix(address, "two-addresses"):
		n.add(1)
		defer n.add(-1)
		fallthrough
	case strings.HasPrefix(address, "never-connects"):
		<-ctx.Done()
		closed()
		return nil, ctx.Err()
	case strings.HasPrefix(address, "never-answers"):
		var far net.Conn
		conn, far = net.Pipe()
		go func() { _, _ = io.Copy(io.Discard, far) }()
	case strings.HasPrefix(address, "never-reads"):
		var far net.Conn
		conn, far = net.Pipe()
		go func() { _, _ = http.ReadRequest(bufio.NewReader(far)) }()
	default:
		conn, err = n.receiver(ctx, network, address)
	}
	return countedConn{conn, closed}, err
}

type countedConn struct {
	net.Conn
	closed func()
}

func (c countedConn) Close() error {
	c.closed()
	return c.Conn.Close()
}

const testFileLimit = 128

func TestHangingEndpointsLeaveFilesAndConnectionsForOthers(t *testing.T) {
	for _, kind := range []string{"never-connects", "never-reads", "never-answers"} {
		t.Run(kind, func(t *testing.T) {
			withHarness(t, always(200), func(h *harness) {
				h.SetFileLimit(testFileLimit)
				n, healthy := h.countConnections(), h.add(deliver.Target{})
				healthy.push("a1")
				dead := h.addMany(140, kind)
				h.pushAll(10_000, dead...)
				h.wait(100 * time.Millisecond)

				healthy.push("a2")
				equal(h, "delivered to a healthy endpoint at once", healthy.Stats().Delivered, 2)
				untried := h.add(deliver.Target{})
				untried.push("a1")
				h.wait(1100 * time.Millisecond)
				equal(h, "delivered to a new endpoint in a second", untried.Stats().Delivered, 1)

				for range 10 {
					h.wait(13 * time.Second)
					late := h.add(deliver.Target{})
					late.push("a1")
					h.wait(1100 * time.Millisecond)
					equal(h, "delivered to a later endpoint in a second", late.Stats().Delivered, 1)
				}
				h.wait(time.Minute)
				for _, s := range dead {
					equal(h, "a retry was accepted", s.attempt(1).OK, false)
				}
				if _, peak := n.counts(); peak > testFileLimit/2 {
					t.Errorf("%d connections were open at once", peak)
				}
			})
		})
	}
}

func TestDialsOfTwoAddressesLeaveSomeFiles(t *testing.T) {
	withHarness(t, always(200), func(h *harness) {
		h.SetFileLimit(testFileLimit)
		n := h.countConnections()
		h.pushAll(0, slices.Concat(h.addMany(100, "two-addresses"), h.addMany(100, "two-addresses"))...)
		h.wait(2 * time.Minute)
		if _, peak := n.counts(); peak > testFileLimit*15/16 {
			t.Errorf("%d sockets were open at once", peak)
		}
	})
}

func TestHangingEndpointsLeaveRoomForASlowOne(t *testing.T) {
	withHarness(t, slowly(3*time.Second, always(200)), func(h *harness) {
		h.SetFileLimit(testFileLimit)
		h.countConnections()
		slow := h.add(deliver.Target{})
		slow.push("a1")
		h.wait(4 * time.Second)
		h.pushAll(0, h.addMany(140, "never-answers")...)
		for range 20 {
			h.wait(100 * time.Millisecond)
			slow.push("a2")
			h.wait(4100 * time.Millisecond)
			equal(h, "queued", slow.Stats().Queued, 0)
		}
		equal(h, "failures", countFailed(h.take()), 0)
	})
}

func TestSlowEndpointsLeaveRoomAfterARestart(t *testing.T) {
	withHarness(t, slowly(3*time.Second, always(200)), func(h *harness) {
		h.SetFileLimit(testFileLimit)
		slow, healthy := h.addMany(140, "slow"), h.add(deliver.Target{})
		h.subs = append(h.subs, slow...)
		h.pushAll(0, slow...)
		h.wait(time.Hour)
		h.restart()
		h.SetFileLimit(testFileLimit)
		h.pushAll(0, slow...)
		h.answerWith(always(200))
		healthy.push("a1")
		equal(h, "delivered at once", healthy.Stats().Delivered, 1)
	})
}

func TestHealthyEndpointsKeepTheirConnections(t *testing.T) {
	withHarness(t, slowly(100*time.Millisecond, always(200)), func(h *harness) {
		h.SetFileLimit(testFileLimit)
		n, healthy := h.countConnections(), h.addMany(40, "healthy")
		for range 10 {
			// All are in flight at once, but they start apart. Until a request has taken its idle connection, it counts as needing another.
			for _, s := range healthy {
				h.pushAll(0, s)
				h.wait(time.Millisecond)
			}
			h.wait(time.Second)
		}
		equal(h, "totals", h.Totals(), deliver.Totals{Successes: 400, Delivered: 400})
		equal(h, "dials", n.dialled(), 40)
	})
}

// TestNothingStaysInUse changes targets at random while they have, wait for and lose connections.
func TestNothingStaysInUse(t *testing.T) {
	for seed := range uint64(10) {
		withHarness(t, hanging, func(h *harness) {
			h.SetFileLimit(0)
			random, subs := rand.New(rand.NewPCG(seed, 0)), slices.Concat(h.addMany(20, "host"), h.addMany(20, "host"))
			answers := []handler{hanging, always(200), always(503), slowly(2*time.Second, always(200))}
			for range 150 {
				switch s := subs[random.IntN(len(subs))]; random.IntN(8) {
				case 0:
					h.answerWith(answers[random.IntN(len(answers))])
				case 1:
					s.hold(!s.target.Held)
				case 2:
					h.Remove(s.target.ID)
				case 3:
					h.Retry(s.target.ID)
				case 4:
					s.change(func(t *deliver.Target) { t.URL = "http://shared.test" })
				case 5:
					h.pushAll(5000, subs[:random.IntN(len(subs))+1]...)
				}
				h.wait(time.Duration(random.IntN(1000)) * time.Millisecond)
			}
			h.answerWith(always(200))
			for _, s := range subs {
				s.hold(false)
			}
			h.wait(time.Hour)
			for _, s := range subs {
				equal(h, fmt.Sprint("queued with seed ", seed), s.Stats().Queued, 0)
			}
			equal(h, fmt.Sprint("in use with seed ", seed), h.InUse(), [3]int{})
		})
	}
}

func TestEndpointsThatAllBeginToHangDelayAHealthyOneBriefly(t *testing.T) {
	withHarness(t, always(200), func(h *harness) {
		h.SetFileLimit(testFileLimit)
		dying, healthy := h.addMany(90, "dying"), h.add(deliver.Target{})
		h.pushAll(0, append(dying, healthy)...)
		h.wait(time.Second)
		h.answerWith(failingOn(hanging, "a1"))
		h.pushAll(0, dying...)
		h.wait(100 * time.Millisecond)
		healthy.push("b1")
		h.wait(1600 * time.Millisecond)
		equal(h, "delivered", healthy.Stats().Delivered, 2)

		h.answerWith(always(200))
		h.wait(time.Minute)
		equal(h, "delivered to all", h.Totals().Delivered, 2*91)
	})
}

func TestNoRequestIsInterruptedWhileTheQueueMoves(t *testing.T) {
	var requests atomic.Int64
	overloaded := func(r *request) int {
		return slowly(time.Duration(requests.Add(1)%13)*100*time.Millisecond, always(200))(r)
	}
	withHarness(t, overloaded, func(h *harness) {
		h.SetFileLimit(testFileLimit)
		subs := h.addMany(200, "healthy")
		for range 3 {
			h.pushAll(0, subs...)
			h.wait(20 * time.Second)
		}
		equal(h, "delivered", h.Totals().Delivered, 600)
		for _, s := range subs {
			if problem := h.Stats(s.target.ID).LastError; problem != "" {
				t.Error(problem)
			}
		}
	})
}

func TestLargePoolOutlastsAStallOfItsReceivers(t *testing.T) {
	withHarness(t, slowly(3*time.Second, always(200)), func(h *harness) {
		h.SetFileLimit(1 << 20)
		h.pushAll(0, h.addMany(1400, "healthy")...)
		h.wait(time.Minute)
		equal(h, "totals", h.Totals(), deliver.Totals{Successes: 1400, Delivered: 1400})
	})
}

func TestBusyEndpointsDoNotStarveASlowOne(t *testing.T) {
	answer := func(r *request) int {
		if strings.HasPrefix(r.Host, "busy") {
			return slowly(500*time.Millisecond, always(200))(r)
		}
		return slowly(3*time.Second, always(200))(r)
	}
	withHarness(t, answer, func(h *harness) {
		h.SetFileLimit(0)
		slow, busy := h.add(deliver.Target{}), h.addMany(30, "busy")
		slow.push("a1")
		h.wait(time.Minute)
		for i := range 100 {
			if h.pushAll(0, busy...); i == 50 {
				slow.push("a2")
			}
			h.wait(100 * time.Millisecond)
		}
		equal(h, "delivered", slow.Stats().Delivered, 2)
	})
}

func TestWaitingForAConnectionIsNotChargedToTheRate(t *testing.T) {
	withHarness(t, always(200), func(h *harness) {
		h.SetFileLimit(0)
		h.countConnections()
		h.pushAll(0, h.addMany(7, "never-answers")...)
		s := h.add(deliver.Target{EventsPerSecond: 1, Held: true})
		s.push(series("a", 10)...)
		s.hold(false)
		equal(h, "delivered before there is a connection", s.Stats().Delivered, 0)
		h.wait(1100 * time.Millisecond)
		equal(h, "delivered", s.Stats().Delivered, 10)
	})
}

func TestIdleConnectionsAreBounded(t *testing.T) {
	withHarness(t, always(200), func(h *harness) {
		h.SetFileLimit(testFileLimit)
		n := h.countConnections()
		h.pushAll(0, h.addMany(200, "healthy")...)
		h.wait(time.Second)
		equal(h, "totals", h.Totals(), deliver.Totals{Successes: 200, Delivered: 200})
		if open, peak := n.counts(); peak > testFileLimit/2 {
			t.Errorf("%d connections are open, and %d were", open, peak)
		}
	})
}

func TestStoppedTargetsGiveUpTheirConnections(t *testing.T) {
	withHarness(t, always(200), func(h *harness) {
		h.SetFileLimit(testFileLimit)
		n, dead := h.countConnections(), h.addMany(100, "never-answers")
		h.pushAll(0, dead...)
		h.wait(100 * time.Millisecond)
		before, _ := n.counts()
		for i, s := range dead {
			if i%2 == 0 {
				h.Remove(s.target.ID)
			} else {
				s.hold(true)
			}
		}
		h.wait(time.Minute)
		h.pushAll(0, h.addMany(100, "never-answers")...)
		h.wait(100 * time.Millisecond)
		now, _ := n.counts()
		equal(h, "connections", now, before)
	})
}

func TestPingsCountAsConnections(t *testing.T) {
	withHarness(t, always(200), func(h *harness) {
		h.SetFileLimit(testFileLimit)
		n, id := h.countConnections(), h.addMany(1, "never-answers")[0].target.ID
		var pings sync.WaitGroup
		for range 200 {
			pings.Go(func() { equal(h, "accepted", h.Ping(h.t.Context(), id).OK, false) })
		}
		pings.Wait()
		if _, peak := n.counts(); peak > testFileLimit/2 {
			t.Errorf("%d connections were open at once", peak)
		}
	})
}
