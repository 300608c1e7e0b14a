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

	// These fields decide when to send, and are guarded by d.mu.
	target          *Target // replaced as a whole, never modified
	running         bool    // it has a goroutine, or is in a startQueue
	woken           bool    // something changed since the goroutine last planned
	ignoreNotify    bool    // a new message does not end the current pause
	skipWait        bool    // the next request ignores the retry wait and the breaker
	settingsChanged bool    // the URL or a batch setting changed, and progress has not been reset yet
	disabled        bool
	removed         bool
	timer           *time.Timer        // ends the current pause; nil if there is none
	cancel          context.CancelFunc // cancels the request in flight; nil if there is none
	retry           *retryState        // nil unless it is failing or its endpoint blocks it
	lastSuccess     time.Time
	lastFailure     *failure // nil if no request has failed

	// progressMu guards progress, which decides what to send. It also keeps Rewind from moving the
	// queue while the sender reads or acknowledges it.
	progressMu sync.Mutex
	progress
}

// A pause says how long a sender has nothing to send. The zero pause means that its queue is empty.
type pause struct {
	until        time.Time // zero means until it is woken
	ignoreNotify bool      // a new message does not end it
}

func (s *sender) retargetLocked(t *Target) {
	old := s.target
	s.target = t
	if t.URL != old.URL {
		s.clearRetryLocked()
	}
	if t.URL != old.URL || t.MaxEvents != old.MaxEvents || t.MaxBytes != old.MaxBytes || t.MaxWait != old.MaxWait {
		s.settingsChanged = true
	}
	if t.Held || old.Held {
		s.disabled = false // From now on Held alone says whether it is stopped.
	}
	if t.Held && s.retry != nil {
		s.retry.clock.stop()
	}
}

func (s *sender) stoppedLocked() bool {
	return s.d.closed || s.removed || s.disabled || s.target.Held
}

// wakeLocked makes the sender plan again, and starts its goroutine if it has none.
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
		} else if s.beginPause(p) {
			return
		}
	}
}

// plan returns the request that is due, or else how long to pause.
func (s *sender) plan() (*batch, pause) {
	s.progressMu.Lock()
	defer s.progressMu.Unlock()

	s.d.mu.Lock()
	t, stopped, settingsChanged := s.target, s.stoppedLocked(), s.settingsChanged && !s.removed
	retryAt, backingOff := s.backingOffLocked()
	s.woken, s.settingsChanged = false, false
	s.d.mu.Unlock()

	if settingsChanged {
		s.SizeLimit, s.EventLimit = 0, eventLimit{}
		s.forgetBatch()
		s.save()
	}
	if stopped {
		if s.search != nil {
			s.search.blocker.otherAccepted = false // An outage may begin during the pause.
		}
		return nil, pause{ignoreNotify: true}
	}
	if backingOff {
		noSample := s.search != nil && s.search.blocker.noSample
		if !noSample || !s.sampleAvailable() {
			return nil, pause{until: retryAt, ignoreNotify: !noSample}
		}
		s.d.mu.Lock()
		s.skipWait = true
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
		return // Remove or Close cancelled it, which says nothing about the receiver.
	}
	s.d.count(a.Attempt)
	s.queue.Log(a.Attempt)
	if reason := s.handleAnswer(b, a); reason != "" {
		s.d.log.Warn("subscription disabled", "subscription", b.target.ID, "reason", reason)
		s.queue.Disable(reason)
	}
}

// admit reports whether a request that was planned for t may be sent. If not, the next plan pauses.
func (s *sender) admit(t *Target, cancel context.CancelFunc) bool {
	s.d.mu.Lock()
	defer s.d.mu.Unlock()
	if s.target != t || s.stoppedLocked() {
		return false
	}
	skipWait := s.skipWait
	s.skipWait = false
	if retry := s.retry; retry != nil {
		retry.retryAt = time.Time{}
		retry.unblock()
	}
	if e := s.endpointLocked(); e != nil && !e.admitLocked(s, skipWait) {
		return false
	}
	s.cancel = cancel
	return true
}

// beginPause reports whether the goroutine may end. It may not if the sender was woken after it planned.
func (s *sender) beginPause(p pause) bool {
	s.d.mu.Lock()
	defer s.d.mu.Unlock()
	if s.woken {
		return false
	}
	s.running, s.ignoreNotify, s.cancel = false, p.ignoreNotify, nil
	s.sleepLocked(p.until)
	if p == (pause{}) && !s.blockedLocked() {
		s.clearRetryLocked() // A sender with an empty queue is not failing.
	}
	if retry := s.retry; retry != nil && retry.endpoint != nil {
		retry.endpoint.releaseLocked(s)
	}
	return true
}
