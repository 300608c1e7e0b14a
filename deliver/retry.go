package deliver

import (
	"cmp"
	"container/list"
	"fmt"
	"net/http"
	"time"

	"github.com/hookd/hookd/internal/backoff"
)

const (
	firstWait   = time.Second
	longestWait = 5 * time.Minute
)

// A retryState is what a sender keeps from a failure until its next success. It is guarded by d.mu.
type retryState struct {
	failures int       // only those that were followed by a wait
	retryAt  time.Time // zero once the retry has begun
	clock    stopwatch // how long it has been failing, for GiveUpAfter

	endpoint     *endpoint     // nil until the sender fails there or is blocked
	blockedEntry *list.Element // its entry in endpoint.blocked, or nil
}

// A failure is saved with the sender's progress.
type failure struct {
	Text string    `json:"text"`
	At   time.Time `json:"at"`
}

// A stopwatch adds up the time during which it ran.
type stopwatch struct {
	total time.Duration
	since time.Time // zero while stopped
}

func (w *stopwatch) stop() {
	if !w.since.IsZero() {
		w.total += time.Since(w.since)
		w.since = time.Time{}
	}
}

// run starts the stopwatch if it is stopped, and returns the total so far.
func (w *stopwatch) run() time.Duration {
	w.stop()
	w.since = time.Now()
	return w.total
}

func (retry *retryState) unblock() {
	if retry.blockedEntry != nil {
		retry.endpoint.blocked.Remove(retry.blockedEntry)
		retry.blockedEntry = nil
	}
}

func (retry *retryState) nextAttempt() time.Time {
	if retry.blockedEntry != nil {
		return retry.endpoint.blockedUntil()
	}
	return retry.retryAt
}

func (s *sender) blockedLocked() bool {
	return s.retry != nil && s.retry.blockedEntry != nil
}

// backingOffLocked reports whether a failure keeps the sender from sending. The time is zero if only
// its endpoint blocks it.
func (s *sender) backingOffLocked() (until time.Time, backingOff bool) {
	if s.retry == nil || s.skipWait {
		return time.Time{}, false
	}
	return s.retry.retryAt, s.blockedLocked() || time.Now().Before(s.retry.retryAt)
}

// ensureRetryLocked returns the sender's retryState, creating it and joining the endpoint if need be.
func (s *sender) ensureRetryLocked() *retryState {
	if s.retry == nil {
		s.retry = &retryState{}
	}
	if s.retry.endpoint == nil {
		s.retry.endpoint = s.d.joinEndpointLocked(s.target)
	}
	return s.retry
}

func (s *sender) clearRetryLocked() {
	if retry := s.retry; retry != nil && retry.endpoint != nil {
		retry.unblock()
		retry.endpoint.leaveLocked(s)
	}
	s.retry = nil
}

// healthyLocked reports whether nothing says that the next request will fail.
func (s *sender) healthyLocked() bool {
	e := s.endpointLocked()
	return s.retry == nil && (e == nil || !e.open())
}

// reschedule decides when the request after b is sent, and notes how long the sender has been
// failing. It returns a reason if the sender is to be disabled.
func (s *sender) reschedule(b *batch, a answer, result outcome) (reason string) {
	s.d.mu.Lock()
	defer s.d.mu.Unlock()
	s.Failing, reason = s.rescheduleLocked(b, a, result)
	s.FailingSince = s.failingSince
	return reason
}

func (s *sender) rescheduleLocked(b *batch, a answer, result outcome) (failing time.Duration, reason string) {
	if s.removed || s.disabled || s.target.URL != b.target.URL {
		return 0, ""
	}
	if result == sendNext || s.search != nil && result == accepted {
		s.skipWait = true
	}
	if result == accepted {
		s.lastSuccess, s.failingSince = time.Now(), time.Time{}
		delete(s.d.failing, s.target.ID)
		if e := s.endpointLocked(); e != nil {
			e.succeededLocked()
		}
		s.clearRetryLocked()
		return 0, ""
	}

	retry := s.ensureRetryLocked()
	if !a.OK {
		s.lastFailure = &failure{a.Error, time.Now()}
		s.failingSince = cmp.Or(s.failingSince, time.Now())
		s.d.failing[s.target.ID] = true
	}
	until := time.Now().Add(a.retryAfter)
	if a.retryAfter > 0 && until.After(retry.endpoint.retryAfter) {
		retry.endpoint.retryAfter = until
	}
	if result == backOff {
		if !b.concurrent || retry.failures == 0 { // Batches that fail together make the wait grow once.
			retry.failures++
		}
		retry.retryAt = time.Now().Add(max(a.retryAfter, backoff.Wait(retry.failures, firstWait, longestWait)))
		retry.endpoint.failedLocked(s, a.Error)
	}
	failing = retry.clock.run()
	if s.target.Held {
		retry.clock.stop()
	}

	limit := s.d.giveUpAfter
	switch {
	case a.advice.Gone != "":
		reason = a.advice.Gone
	case a.Status == http.StatusGone:
		reason = "the endpoint answered 410 Gone"
	case result == backOff && limit > 0 && failing >= limit:
		reason = fmt.Sprintf("no request succeeded in %v; the last error: %s", limit, a.Error)
	default:
		return failing, ""
	}
	s.disabled = true
	s.clearRetryLocked()
	return 0, reason
}
