package deliver

import (
	"context"
	"sync"
	"time"
)

// A sender delivers one subscription's queue, one request at a time.
type sender struct {
	d     *Dispatcher
	queue Queue

	// When to send. Guarded by d.mu.
	target      *Target // replaced, never changed
	running     bool    // it has a goroutine, or is on a ramp to one
	woken       bool    // something happened since that goroutine last looked
	deaf        bool    // a new message would not end its pause
	urgent      bool    // the next request goes past the waits and the breaker
	reshaped    bool    // the URL or a batch setting changed, and progress has yet to hear of it
	disabled    bool
	removed     bool
	timer       *time.Timer        // ends a pause
	cancel      context.CancelFunc // of the request in flight
	trouble     *trouble           // nil while all is well
	lastSuccess time.Time
	lastFailure *failure

	// What to send. The lock keeps Rewind apart from the sender's own use of the queue. It is taken
	// before d.mu, and never held across a request.
	work sync.Mutex
	progress
}

// A pause is why a sender has nothing to send now.
type pause struct {
	until time.Time // zero: until it is woken
	deaf  bool
}

func (s *sender) retargetLocked(t *Target) {
	old := s.target
	s.target = t
	if t.URL != old.URL {
		s.forgetTroubleLocked()
	}
	if t.URL != old.URL || t.MaxEvents != old.MaxEvents || t.MaxBytes != old.MaxBytes || t.MaxWait != old.MaxWait {
		s.reshaped = true
	}
	if t.Held || old.Held {
		s.disabled = false // Held has taken over
	}
	if t.Held && s.trouble != nil {
		s.trouble.clock.stop()
	}
}

func (s *sender) stoppedLocked() bool {
	return s.d.closed || s.removed || s.disabled || s.target.Held
}

// wakeLocked has the sender look again at what it should be doing.
func (s *sender) wakeLocked() {
	s.woken = true
	if !s.running && !s.removed && !s.d.closed {
		s.running = true
		s.startLocked()
	}
}

// sleepLocked sets the time of the next wake-up, or none if it is zero.
func (s *sender) sleepLocked(until time.Time) {
	if s.timer != nil {
		s.timer.Stop()
		s.timer = nil
	}
	if until.IsZero() || s.removed || s.d.closed {
		return
	}
	s.timer = time.AfterFunc(time.Until(until), func() {
		s.d.mu.Lock()
		defer s.d.mu.Unlock()
		s.wakeLocked()
	})
}

func (s *sender) run() {
	for {
		if b, p := s.plan(); b != nil {
			s.attempt(b)
		} else if s.park(p) {
			return
		}
	}
}

// plan returns the request that is due, or else how long to pause.
func (s *sender) plan() (*batch, pause) {
	s.work.Lock()
	defer s.work.Unlock()

	s.d.mu.Lock()
	t, stopped, reshaped := s.target, s.stoppedLocked(), s.reshaped && !s.removed
	retryAt, waiting := s.waitingLocked()
	s.woken, s.reshaped = false, false
	s.d.mu.Unlock()

	if reshaped {
		s.SizeLimit = 0
		s.forgetBatch()
		s.save()
	}
	if stopped {
		if s.hunt != nil {
			s.hunt.vouched = false // an outage may begin before the suspect is sent
		}
		return nil, pause{deaf: true}
	}
	if waiting {
		if lonely := s.hunt != nil && s.hunt.lonely; !lonely || !s.suspectHasCompany() {
			return nil, pause{until: retryAt, deaf: !lonely}
		}
		s.d.mu.Lock()
		s.urgent = true
		s.d.mu.Unlock()
	}
	return s.nextBatch(t)
}

// attempt sends a batch, if the endpoint may be tried, and acts on the answer.
func (s *sender) attempt(b *batch) {
	ctx, cancel := context.WithCancel(s.d.ctx)
	defer cancel()
	if !s.admit(b.target, cancel) {
		return
	}
	a := s.d.post(ctx, b, answerGrace)
	if ctx.Err() != nil && !a.OK {
		return // abandoned here, which says nothing about the receiver
	}
	s.d.count(a.Attempt)
	s.queue.Log(a.Attempt)
	if reason := s.settle(b, a); reason != "" {
		s.d.log.Warn("subscription disabled", "subscription", b.target.ID, "reason", reason)
		s.queue.Disable(reason)
	}
}

// admit reports whether a request planned for t may leave. If not, plan will find out why.
func (s *sender) admit(t *Target, cancel context.CancelFunc) bool {
	s.d.mu.Lock()
	defer s.d.mu.Unlock()
	if s.target != t || s.stoppedLocked() {
		return false
	}
	urgent := s.urgent
	s.urgent = false
	if tr := s.trouble; tr != nil {
		tr.retryAt = time.Time{}
		tr.leaveLine()
	}
	if e := s.endpointLocked(); e != nil && !e.admitLocked(s, urgent) {
		return false
	}
	s.cancel = cancel
	return true
}

// park ends the goroutine's turn, unless it was woken meanwhile.
func (s *sender) park(p pause) bool {
	s.d.mu.Lock()
	defer s.d.mu.Unlock()
	if s.woken {
		return false
	}
	s.running, s.deaf, s.cancel = false, p.deaf, nil
	s.sleepLocked(p.until)
	if p == (pause{}) && !s.inLineLocked() {
		s.forgetTroubleLocked() // with nothing to send, it is not failing
	}
	if tr := s.trouble; tr != nil && tr.endpoint != nil {
		tr.endpoint.passTurnLocked(s)
	}
	return true
}
