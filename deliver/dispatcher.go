package deliver

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hookd/hookd/internal/guard"
)

const (
	defaultMaxEvents = 100
	defaultMaxBytes  = 96 << 10

	// A limit on open files is taken to lie between these. The upper one bounds memory, since a
	// connection takes tens of kilobytes.
	minFiles = 24
	maxFiles = 4096
)

// A Dispatcher delivers to any number of targets. It is safe for concurrent use, and its methods
// ignore an id that it does not know.
type Dispatcher struct {
	client      http.Client
	giveUpAfter time.Duration
	userAgent   string
	log         *slog.Logger
	inspector   Inspector
	bodies      *bodyMemory
	connections *connectionLimit

	ctx     context.Context // ends when Close stops waiting
	abandon context.CancelFunc
	busy    sync.WaitGroup

	successes, failures, delivered, dead atomic.Uint64

	// mu guards the fields below, every endpoint, and the scheduling fields of every sender.
	mu            sync.Mutex
	closed        bool
	senders       map[string]*sender
	idle          map[string]*idleSender    // the targets that are not in senders
	rests         [8]*Target                // the newest that idleSenders may share
	scratch       Target                    // It saves restOfLocked an allocation.
	packTimer     *time.Timer               // runs packIdle; nil if it is not due
	failing       map[string]bool           // the ids of the senders that have a failingSince
	endpoints     map[endpointKey]*endpoint // only those with a sender that is failing
	rates         map[string]*ownerRate     // by owner
	slots         *slotPool
	openBreakers  int
	healthyStarts startQueue
	failingStarts startQueue
}

// New returns a Dispatcher with no targets. It sizes its use of connections by the process's limit on
// open files, and closes the client's idle connections when there are too many.
func New(o Options) *Dispatcher {
	if o.Client == nil {
		o.Client = guard.Policy{}.Client()
	}
	d := &Dispatcher{
		client:      *o.Client,
		giveUpAfter: o.GiveUpAfter,
		userAgent:   cmp.Or(o.UserAgent, "hookd"),
		log:         cmp.Or(o.Log, slog.New(slog.DiscardHandler)),
		inspector:   o.Inspector,
		bodies:      newBodyMemory(),
		senders:     map[string]*sender{},
		idle:        map[string]*idleSender{},
		failing:     map[string]bool{},
		endpoints:   map[endpointKey]*endpoint{},
		rates:       map[string]*ownerRate{},
	}
	d.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	d.ctx, d.abandon = context.WithCancel(context.Background())
	d.setFileLimit(fileLimit())
	return d
}

// setFileLimit gives half of the files to connections. Fewer go to requests in flight, so that some
// are left for the rest of the process even if every request is dialling two addresses.
func (d *Dispatcher) setFileLimit(files int) {
	files = min(max(files, minFiles), maxFiles)
	d.slots = &slotPool{mu: &d.mu, size: files * 3 / 8}
	d.connections = &connectionLimit{client: &d.client, most: files / 2}
}

// Set adds a target and starts to deliver its backlog, or changes a target. The queue and its saved
// state are used only when the target is new. A new URL ends the waits between retries. A new URL or
// batch setting discards the batch sizes that were learnt from a 413 and from timeouts.
func (d *Dispatcher) Set(t Target, q Queue, saved []byte) {
	t.MaxEvents = cmp.Or(t.MaxEvents, defaultMaxEvents)
	t.MaxBytes = cmp.Or(t.MaxBytes, defaultMaxBytes)
	t.Headers, t.SuccessStatuses = maps.Clone(t.Headers), slices.Clone(t.SuccessStatuses)

	if d.put(t, q, saved) {
		return
	}
	// Checking for a backlog here saves starting a goroutine for each idle target. The target is
	// already registered, so a message that is queued after this check is not missed.
	if hasBacklog(q) {
		d.Notify(t.ID)
	}
}

func hasBacklog(q Queue) (found bool) {
	q.Peek(0, func(Message) bool { found = true; return false })
	return found
}

// put adds or changes a target, and reports whether that woke its sender.
func (d *Dispatcher) put(t Target, q Queue, saved []byte) (woken bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.joinRateLocked(&t)
	s := d.senderLocked(t.ID)
	switch {
	case s != nil:
		d.leaveRateLocked(s.target)
		s.retargetLocked(new(t))
	case len(saved) == 0:
		d.idle[t.ID] = &idleSender{url: t.URL, secret: t.Secret, rest: d.restOfLocked(t), queue: q, speed: untried}
		return false
	default:
		s = &sender{d: d, queue: q, target: new(t), speed: untried}
		if s.restore(saved); !s.packLocked() {
			d.senders[t.ID] = s
		}
		if s.retry == nil {
			return false
		}
	}
	s.wakeLocked()
	return true
}

// Remove forgets a target and abandons its requests in flight, without waiting.
func (d *Dispatcher) Remove(id string) { d.withSender(id, (*sender).removeLocked) }

func (s *sender) removeLocked() {
	delete(s.d.senders, s.target.ID)
	delete(s.d.failing, s.target.ID)
	s.d.leaveRateLocked(s.target)
	s.removed = true
	s.dropSlotLocked()
	s.clearRetryLocked()
	s.sleepLocked(time.Time{})
	s.stopRenderingLocked()
	for _, b := range s.inFlight {
		b.cancel(nil)
	}
}

// Release hands a target over so that nothing is sent twice. It starts no more requests for it, and reports whether
// its queue has been told the outcome of all those that were made. Then the target is removed. Until then, call again.
func (d *Dispatcher) Release(id string) (released bool) {
	released = true
	d.withSender(id, func(s *sender) {
		s.releasing = true
		s.stopRenderingLocked()
		if released = !s.running && len(s.inFlight) == 0; released {
			s.removeLocked()
		}
	})
	return released
}

// Notify says that something was queued. It is cheap and never waits.
func (d *Dispatcher) Notify(id string) {
	d.withSender(id, func(s *sender) {
		switch {
		case s.running:
			s.wakeLocked()
		case s.ignoreNotify:
		case s.slot == nil && !s.stoppedLocked() && !d.slots.granted.hasRoom(s.speed, d.slots.size):
			// Queueing now saves building a batch that could not be sent.
			s.slot, s.ignoreNotify = d.slots.acquireLocked(s.speed, s.wakeLocked), true
		default:
			s.wakeLocked()
		}
	})
}

// Retry sends now, ignoring every wait and the breaker, and counts GiveUpAfter from zero again.
func (d *Dispatcher) Retry(id string) {
	d.withSender(id, func(s *sender) {
		s.disabled, s.skipWait = false, true
		if s.speed == unanswered {
			s.forgetSpeedLocked()
		}
		if retry := s.retry; retry != nil {
			retry.failures, retry.clock = 0, stopwatch{}
		}
		if e := s.endpointLocked(); e != nil {
			e.retryAfter = time.Time{}
			e.scheduleLocked()
		}
		s.wakeLocked()
	})
}

// Rewind calls move, which must move the queue back or replace its messages. A request that is in flight meanwhile
// acknowledges nothing, and later batches get new webhook-ids. Rewind waits for any running call to
// the queue other than Log and Disable, so the caller must hold no lock that those calls need.
func (d *Dispatcher) Rewind(id string, move func()) {
	var s *sender
	d.withSender(id, func(found *sender) { s = found; s.rewinds++ })
	if s == nil {
		move()
		return
	}
	s.progressMu.Lock()
	defer s.progressMu.Unlock()
	s.Generation++
	s.Finished, s.FailedBatches, s.window = nil, nil, nil
	s.forgetBatch()
	// Saving comes first, so that a crash cannot leave a rewound queue with the old webhook-ids.
	s.save()
	move()
	d.mu.Lock()
	defer d.mu.Unlock()
	s.rewinds--
	s.wakeLocked()
}

// Close starts no more requests, and lets those in flight finish until ctx ends. It then cancels
// them, and their messages stay queued.
func (d *Dispatcher) Close(ctx context.Context) {
	d.mu.Lock()
	d.closed = true
	if d.packTimer != nil {
		d.packTimer.Stop()
	}
	for _, s := range d.senders {
		s.dropSlotLocked()
		s.sleepLocked(time.Time{})
		s.stopRenderingLocked()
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
	if s := d.senderLocked(id); s != nil {
		f(s)
	}
}
