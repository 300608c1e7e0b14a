package deliver

import (
	"context"
	"errors"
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
	timer           *time.Timer             // ends the current pause; nil if there is none
	cancel          context.CancelCauseFunc // cancels the request in flight; nil if there is none
	retry           *retryState             // nil unless it is failing or its endpoint blocks it
	speed           speed
	slot            *slot // for the next request, queued or granted; nil if it has not asked for one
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
		s.forgetSpeedLocked()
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

func (s *sender) forgetSpeedLocked() {
	s.speed = untried
	s.dropSlotLocked()
}

// takeSlot reports whether the sender has a slot. If not, it is stopped or is now queued for one.
func (s *sender) takeSlot() bool {
	s.d.mu.Lock()
	defer s.d.mu.Unlock()
	if s.slot == nil && !s.stoppedLocked() {
		s.slot = s.d.slots.acquireLocked(s.speed, s.wakeLocked)
	}
	return s.hasSlotLocked()
}

func (s *sender) hasSlotLocked() bool { return s.slot != nil && s.slot.state == slotGranted }

func (s *sender) queuedForSlotLocked() bool { return s.slot != nil && s.slot.state == slotQueued }

func (s *sender) dropSlotLocked() {
	if slot := s.slot; slot != nil {
		s.slot = nil
		s.d.slots.releaseLocked(slot)
	}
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
	queuedForSlot := s.queuedForSlotLocked()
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
	if queuedForSlot {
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
	return s.prepareNext(t)
}

// prepareNext returns the next batch, signed, if the sender has a slot for it.
func (s *sender) prepareNext(t *Target) (*batch, pause) {
	defer s.endHugeBuild()
	b, p := s.nextBatch(t)
	if b == nil {
		return nil, p
	}
	if !s.takeSlot() {
		if s.End == 0 && s.search == nil {
			s.End = b.end // The batch is resumed, so it is neither filled nor charged to the rate again.
		}
		return nil, pause{ignoreNotify: true}
	}
	s.d.prepare(b)
	s.d.bodies.keepOrStream(b, s.queue)
	return b, pause{}
}

// attempt sends a batch, if the endpoint may be tried, and acts on the answer.
func (s *sender) attempt(b *batch) {
	defer s.d.bodies.release(b)
	ctx, cancel := context.WithCancelCause(s.d.ctx)
	defer cancel(nil)
	slot := s.admit(b.target, cancel)
	if slot == nil {
		return
	}
	a := s.d.post(ctx, b, answerGrace)

	s.d.mu.Lock()
	s.d.slots.releaseLocked(slot)
	if s.target.URL == b.target.URL {
		s.speed = speedOf(a)
	}
	s.d.mu.Unlock()

	if !a.OK && errors.Is(context.Cause(ctx), context.Canceled) {
		return // Remove or Close cancelled it, which says nothing about the receiver.
	}
	s.d.count(a.Attempt)
	s.queue.Log(a.Attempt)
	if reason := s.handleAnswer(b, a); reason != "" {
		s.d.log.Warn("subscription disabled", "subscription", b.target.ID, "reason", reason)
		s.queue.Disable(reason)
	}
}

// admit returns the slot for a request that was planned for t. It returns nil if the request may not
// be sent now, and the next plan then pauses.
func (s *sender) admit(t *Target, cancel context.CancelCauseFunc) *slot {
	s.d.mu.Lock()
	defer s.d.mu.Unlock()
	if s.target != t || s.stoppedLocked() || !s.hasSlotLocked() {
		return nil
	}
	skipWait := s.skipWait
	s.skipWait = false
	if retry := s.retry; retry != nil {
		retry.retryAt = time.Time{}
		retry.unblock()
	}
	if e := s.endpointLocked(); e != nil && !e.admitLocked(s, skipWait) {
		return nil
	}
	slot := s.slot
	s.slot, s.cancel = nil, cancel
	s.d.slots.startLocked(slot, cancel)
	return slot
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
	if s.stoppedLocked() || !s.queuedForSlotLocked() {
		s.dropSlotLocked()
	}
	if p == (pause{}) && !s.blockedLocked() {
		s.clearRetryLocked() // A sender with an empty queue is not failing.
	}
	if retry := s.retry; retry != nil && retry.endpoint != nil {
		retry.endpoint.releaseLocked(s)
	}
	return true
}
