package deliver

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hookd/hookd/internal/guard"
)

const (
	defaultMaxEvents = 100
	defaultMaxBytes  = 96 << 10
)

// A Dispatcher delivers to any number of targets. It is safe for concurrent use, and its methods
// pass over an id that it does not know.
type Dispatcher struct {
	client      http.Client
	giveUpAfter time.Duration
	userAgent   string
	log         *slog.Logger

	ctx     context.Context // ends when Close stops waiting
	abandon context.CancelFunc
	busy    sync.WaitGroup

	successes, failures, delivered, dead atomic.Uint64

	mu           sync.Mutex // never held while a Queue is called
	closed       bool
	senders      map[string]*sender
	endpoints    map[endpointKey]*endpoint // only those in trouble
	paces        map[string]*pace          // by owner
	openBreakers int

	healthy, failing ramp
}

// New returns a Dispatcher with no targets.
func New(o Options) *Dispatcher {
	if o.Client == nil {
		o.Client = guard.Policy{}.Client()
	}
	d := &Dispatcher{
		client:      *o.Client,
		giveUpAfter: o.GiveUpAfter,
		userAgent:   cmp.Or(o.UserAgent, "hookd"),
		log:         cmp.Or(o.Log, slog.New(slog.DiscardHandler)),
		senders:     map[string]*sender{},
		endpoints:   map[endpointKey]*endpoint{},
		paces:       map[string]*pace{},
	}
	d.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	d.ctx, d.abandon = context.WithCancel(context.Background())
	return d
}

// Set adds a target and starts on its backlog, or changes one. The queue, and what it last saved,
// count only when adding. A new URL clears the waits; a new URL or batch setting clears the size
// learnt from a 413.
func (d *Dispatcher) Set(t Target, q Queue, saved []byte) {
	t.MaxEvents = cmp.Or(t.MaxEvents, defaultMaxEvents)
	t.MaxBytes = cmp.Or(t.MaxBytes, defaultMaxBytes)
	t.Headers = maps.Clone(t.Headers)

	if d.put(&t, q, saved) {
		return
	}
	// Looking here, after a Notify can find it, spares an idle target even a passing goroutine.
	backlog := false
	q.Peek(0, func(Message) bool { backlog = true; return false })
	if backlog {
		d.Notify(t.ID)
	}
}

// put adds or changes a target, and reports whether that woke its sender.
func (d *Dispatcher) put(t *Target, q Queue, saved []byte) (woken bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.joinPaceLocked(t)
	s := d.senders[t.ID]
	if s != nil {
		d.leavePaceLocked(s.target)
		s.retargetLocked(t)
	} else {
		s = &sender{d: d, queue: q, target: t}
		d.senders[t.ID] = s
		if s.restore(saved); s.trouble == nil {
			return false
		}
	}
	s.wakeLocked()
	return true
}

// Remove forgets a target and abandons its request in flight, without waiting.
func (d *Dispatcher) Remove(id string) {
	d.withSender(id, func(s *sender) {
		delete(d.senders, id)
		d.leavePaceLocked(s.target)
		s.removed = true
		s.forgetTroubleLocked()
		s.sleepLocked(time.Time{})
		if s.cancel != nil {
			s.cancel()
		}
	})
}

// Notify says that something was queued. It is cheap and never waits.
func (d *Dispatcher) Notify(id string) {
	d.withSender(id, func(s *sender) {
		if s.running || !s.deaf {
			s.wakeLocked()
		}
	})
}

// Retry sends now, past every wait and the breaker, and restarts the clock of GiveUpAfter.
func (d *Dispatcher) Retry(id string) {
	d.withSender(id, func(s *sender) {
		s.disabled, s.urgent = false, true
		if tr := s.trouble; tr != nil {
			tr.failures, tr.clock = 0, stopwatch{}
		}
		if e := s.endpointLocked(); e != nil {
			e.holdUntil = time.Time{}
			e.scheduleLocked()
		}
		s.wakeLocked()
	})
}

// Rewind runs move, which moves the queue back, so that no request in flight acknowledges over it.
// Later batches get new webhook-ids. It waits for any call to the queue but Log and Disable, so the
// caller must hold no lock that those need.
func (d *Dispatcher) Rewind(id string, move func()) {
	var s *sender
	d.withSender(id, func(found *sender) { s = found })
	if s == nil {
		move()
		return
	}
	s.work.Lock()
	defer s.work.Unlock()
	s.Generation++
	s.Ahead = nil
	s.forgetBatch()
	s.save() // first, so that a crash cannot leave the queue moved and the ids old
	move()
	d.withSender(id, (*sender).wakeLocked)
}

// Stats describes a target.
func (d *Dispatcher) Stats(id string) Stats {
	stats := Stats{Breaker: breakerClosed}
	d.withSender(id, func(s *sender) {
		stats.LastSuccess = s.lastSuccess
		if f := s.lastFailure; f != nil {
			stats.LastError, stats.LastErrorAt = f.text, f.at
		}
		if e := s.endpointLocked(); e != nil {
			stats.Breaker = e.state()
		}
		if tr := s.trouble; tr != nil && !s.stoppedLocked() {
			stats.NextAttempt = tr.nextAttempt()
		}
	})
	return stats
}

// Totals describes all targets.
func (d *Dispatcher) Totals() Totals {
	d.mu.Lock()
	defer d.mu.Unlock()
	return Totals{
		Successes: d.successes.Load(), Failures: d.failures.Load(),
		Delivered: d.delivered.Load(), Dead: d.dead.Load(),
		OpenBreakers: d.openBreakers,
	}
}

// Close starts nothing new, and lets the requests in flight finish until ctx ends. The messages of
// those it abandons stay queued.
func (d *Dispatcher) Close(ctx context.Context) {
	d.mu.Lock()
	d.closed = true
	for _, s := range d.senders {
		s.sleepLocked(time.Time{})
	}
	for _, e := range d.endpoints {
		e.timer.Stop()
	}
	d.mu.Unlock()

	defer d.abandon()
	defer context.AfterFunc(ctx, d.abandon)()
	d.busy.Wait()
}

// withSender calls f under d.mu, if the id is known.
func (d *Dispatcher) withSender(id string, f func(*sender)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if s := d.senders[id]; s != nil {
		f(s)
	}
}
