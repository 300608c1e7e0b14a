package deliver

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// A sender delivers one subscription's queue. One goroutine plans its requests, and makes those that go one at a time.
type sender struct {
	d     *Dispatcher
	queue Queue

	// These fields decide when to send, and are guarded by d.mu.
	target          *Target            // replaced as a whole, never modified
	running         bool               // it has a goroutine, or is in a startQueue
	woken           bool               // something changed since the goroutine last planned
	ignoreNotify    bool               // a new message does not end the current pause
	skipWait        bool               // the next request ignores the retry wait and the breaker
	settingsChanged bool               // the URL or a batch setting changed, and progress has not been reset yet
	disabled        bool               // Queue.Disable was called, and Retry has not been since
	releasing       bool               // Release is waiting for its requests to end
	removed         bool               // it has left d.senders, for good or for d.idle
	rewinds         int32              // calls of Rewind that are using it
	timer           *time.Timer        // ends the current pause; nil if there is none
	inFlight        []*batch           // admitted, and their answers are not handled yet
	stopRendering   context.CancelFunc // nil unless a Format is at work
	retry           *retryState        // nil unless it is failing or its endpoint blocks it
	speed           speed
	slot            *slot     // for the next request, queued or granted; nil if it has not asked for one
	lastRequest     time.Time // when it began
	quietUntil      time.Time // A successful answer asked for no request before this.
	lastSuccess     time.Time
	failingSince    time.Time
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
		s.quietUntil = time.Time{}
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
	return s.d.closed || s.removed || s.releasing || s.disabled || s.target.Held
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
		b, p := s.plan()
		switch {
		case b == nil && s.beginPause(p):
			return
		case b == nil:
		case b.concurrent:
			s.d.busy.Go(func() { s.attempt(b) })
		case s.admit(b):
			s.attempt(b)
		default:
			s.d.bodies.release(b)
		}
	}
}

// plan returns the request that is due, or else how long to pause.
func (s *sender) plan() (*batch, pause) {
	s.progressMu.Lock()
	defer s.progressMu.Unlock()
	b, p := s.choose()
	if due := s.saveIfDue(); !due.IsZero() && (p.until.IsZero() || due.Before(p.until)) {
		p.until = due
	}
	return b, p
}

func (s *sender) choose() (*batch, pause) {
	s.d.mu.Lock()
	t, stopped, settingsChanged := s.target, s.stoppedLocked(), s.settingsChanged && !s.removed
	retryAt, backingOff := s.backingOffLocked()
	queuedForSlot := s.queuedForSlotLocked()
	inFlight, healthy, allowedAt := len(s.inFlight), s.healthyLocked(), s.nextRequestAtLocked()
	s.woken, s.settingsChanged = false, false
	s.d.mu.Unlock()

	if settingsChanged {
		s.SizeLimit, s.EventLimit = 0, eventLimit{}
		s.forgetBatch()
		s.save()
	}
	concurrent := t.Concurrency > 1 && healthy && s.End == 0 && s.search == nil && len(s.FailedBatches) == 0
	if stopped || !concurrent {
		s.window = nil
	}
	if stopped {
		if s.search != nil {
			s.search.blocker.otherAccepted = false // An outage may begin during the pause.
		}
		return nil, pause{ignoreNotify: true}
	}
	if queuedForSlot || inFlight > 0 && (!concurrent || inFlight >= t.Concurrency) {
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
	if time.Now().Before(allowedAt) {
		return nil, pause{until: allowedAt, ignoreNotify: true}
	}
	if time.Now().Before(s.rateAllowsAt) {
		return nil, pause{until: s.rateAllowsAt, ignoreNotify: true}
	}
	if concurrent {
		return s.startConcurrent(t)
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
	if p, ok := s.prepare(b); !ok {
		if s.End == 0 && s.search == nil && !b.discarded {
			s.End = b.end // The batch is resumed, so it is neither filled nor charged to the rate again.
		}
		return nil, p
	}
	return b, pause{}
}

// prepare gives a batch its final body, a slot and a signature, or else returns how long to pause.
func (s *sender) prepare(b *batch) (_ pause, ok bool) {
	if b.messages != nil {
		if p, ok := s.render(b); !ok {
			return p, false
		}
	}
	if !s.takeSlot() {
		if b.target.Format != nil {
			s.d.bodies.release(b)
		}
		return pause{ignoreNotify: true}, false
	}
	s.d.prepare(b)
	s.d.bodies.keepOrStream(b, s.queue)
	return pause{}, true
}

// attempt sends a batch that was admitted, and acts on the answer.
func (s *sender) attempt(b *batch) {
	defer s.endAttempt(b)
	a := s.d.post(b.ctx, b, answerGrace)

	s.d.mu.Lock()
	s.d.slots.releaseLocked(b.slot)
	wasSlow := s.speed >= slow
	if s.target.URL == b.target.URL {
		s.speed = speedOf(a)
		if until := time.Now().Add(a.advice.Wait); a.OK && until.After(s.quietUntil) {
			s.quietUntil = until
		}
	}
	slownessChanged := wasSlow != (s.speed >= slow)
	s.d.mu.Unlock()

	if !a.OK && errors.Is(context.Cause(b.ctx), context.Canceled) {
		return // Remove or Close cancelled it, which says nothing about the receiver.
	}
	b.discarded = a.OK || a.advice.RenderAgain
	s.d.count(a.Attempt)
	s.queue.Log(a.Attempt)
	if reason := s.handleAnswer(b, a, slownessChanged); reason != "" {
		s.d.log.Warn("subscription disabled", "subscription", b.target.ID, "reason", reason)
		s.queue.Disable(reason)
	}
}

// endAttempt frees the accounts of b. That must follow the handling of its answer.
func (s *sender) endAttempt(b *batch) {
	b.cancel(nil)
	s.d.bodies.release(b)
	s.progressMu.Lock()
	defer s.progressMu.Unlock()
	s.d.mu.Lock()
	s.inFlight = slices.DeleteFunc(s.inFlight, func(other *batch) bool { return other == b })
	s.wakeLocked()
	s.d.mu.Unlock()
	s.saveIfDue()
}

// admit reports whether b may be sent now, and if so gives it the sender's slot. If not, the next
// plan pauses.
func (s *sender) admit(b *batch) bool {
	s.d.mu.Lock()
	defer s.d.mu.Unlock()
	if s.target != b.target || s.stoppedLocked() || !s.hasSlotLocked() {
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
	b.ctx, b.cancel = context.WithCancelCause(s.d.ctx)
	b.slot, s.slot = s.slot, nil
	s.inFlight, s.lastRequest = append(s.inFlight, b), time.Now()
	s.d.slots.startLocked(b.slot, b.cancel)
	return true
}

// beginPause reports whether the goroutine may end. It may not if the sender was woken after it planned.
func (s *sender) beginPause(p pause) bool {
	s.d.mu.Lock()
	defer s.d.mu.Unlock()
	if s.woken {
		return false
	}
	s.running, s.ignoreNotify = false, p.ignoreNotify
	s.sleepLocked(p.until)
	if s.stoppedLocked() || !s.queuedForSlotLocked() {
		s.dropSlotLocked()
	}
	if p == (pause{}) && !s.blockedLocked() && len(s.inFlight) == 0 {
		s.clearRetryLocked() // A sender with an empty queue is not failing.
	}
	if retry := s.retry; retry != nil && retry.endpoint != nil {
		retry.endpoint.releaseLocked(s)
	}
	if s.retry == nil {
		s.d.packLaterLocked()
	}
	return true
}
