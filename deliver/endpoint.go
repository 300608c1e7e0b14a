package deliver

import (
	"container/list"
	"errors"
	"net/url"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/hookd/hookd/internal/backoff"
)

const failuresToOpen = 5

const (
	breakerClosed   = "closed"
	breakerOpen     = "open"
	breakerHalfOpen = "half-open"
)

var (
	errFailed  = errors.New("the request failed")
	errNoProbe = errors.New("the probe was not completed")
)

// The owner is part of the key so that nobody can open another's breaker.
type endpointKey struct{ owner, url string }

// An endpoint holds the circuit breaker and the Retry-After that the senders to one URL share. It
// exists only while one of them has a retryState, and is guarded by d.mu.
//
// While the breaker is open, one sender at a time may send, which is called a probe. A probe lasts
// until its sender succeeds or backs off. All requests of one round of a search for a bad event
// therefore count as one failure.
type endpoint struct {
	d       *Dispatcher
	key     endpointKey
	members int // senders whose retryState points here

	breaker    *gobreaker.TwoStepCircuitBreaker[struct{}] // nil from a success to the next failure
	retryAfter time.Time                                  // from Retry-After

	prober       *sender     // nil unless a probe is under way
	report       func(error) // tells the breaker how the probe ended
	failedProbes int
	lastFailed   string // the id of the target that failed last
	nextProbe    time.Time

	blocked list.List   // the senders that may not send yet, oldest first
	timer   *time.Timer // calls wakeBlocked
}

func newBreaker() *gobreaker.TwoStepCircuitBreaker[struct{}] {
	return gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
		Timeout:     time.Nanosecond, // gobreaker's wait cannot grow, so nextProbe is used instead
		ReadyToTrip: func(c gobreaker.Counts) bool { return c.ConsecutiveFailures >= failuresToOpen },
		IsExcluded:  func(err error) bool { return errors.Is(err, errNoProbe) },
	})
}

// endpointLocked returns nil if no sender to the same URL is failing.
func (s *sender) endpointLocked() *endpoint {
	return s.d.endpoints[endpointKey{s.target.Owner, s.target.URL}]
}

func (d *Dispatcher) joinEndpointLocked(t *Target) *endpoint {
	key := endpointKey{t.Owner, t.URL}
	e := d.endpoints[key]
	if e == nil {
		e = &endpoint{d: d, key: key}
		e.timer = time.AfterFunc(longestWait, e.wakeBlocked)
		e.timer.Stop()
		d.endpoints[key] = e
	}
	e.members++
	return e
}

func (e *endpoint) leaveLocked(s *sender) {
	e.releaseLocked(s)
	if e.members--; e.members > 0 {
		return
	}
	if e.open() {
		e.d.openBreakers--
	}
	e.timer.Stop()
	delete(e.d.endpoints, e.key)
}

func (e *endpoint) open() bool {
	return e.breaker != nil && e.breaker.State() != gobreaker.StateClosed
}

func (e *endpoint) state() string {
	switch {
	case !e.open():
		return breakerClosed
	case e.prober == nil:
		return breakerOpen
	default:
		return breakerHalfOpen
	}
}

// admitLocked reports whether s may send now, perhaps as the probe. If not, it adds s to e.blocked.
func (e *endpoint) admitLocked(s *sender, skipWait bool) bool {
	now := time.Now()
	if !now.Before(e.retryAfter) && (skipWait || !e.open()) {
		return true
	}
	retry := s.ensureRetryLocked()
	retry.clock.run()
	if !now.Before(e.blockedUntil()) {
		if report, err := e.breaker.Allow(); err == nil {
			e.prober, e.report = s, report
			return true
		}
	}
	retry.blockedEntry = e.blocked.PushBack(s)
	return false
}

func (e *endpoint) failedLocked(s *sender, cause string) {
	if e.breaker == nil {
		e.breaker = newBreaker()
	}
	switch {
	case e.prober == s:
		e.endProbe(errFailed)
		// The wait grows only when different subscriptions fail. One that fails alone is slowed by its
		// own retries, and its bad event must not make the others wait minutes for a probe.
		if e.lastFailed != s.target.ID {
			e.failedProbes++
		}
	case e.open():
		return // The request began before the breaker opened, or was allowed to ignore it.
	default:
		if report, err := e.breaker.Allow(); err == nil {
			report(errFailed)
		}
		if !e.open() {
			return
		}
		e.failedProbes = 1
		e.d.openBreakers++
		e.d.log.Warn("endpoint is failing", "host", e.host(), "subscription", s.target.ID, "error", cause)
	}
	e.lastFailed = s.target.ID
	e.nextProbe = time.Now().Add(backoff.Wait(e.failedProbes, firstWait, longestWait))
}

// succeededLocked closes the breaker after any successful request, whether or not it was the probe.
func (e *endpoint) succeededLocked() {
	if e.open() {
		e.d.openBreakers--
		e.d.log.Info("endpoint recovered", "host", e.host())
	}
	e.breaker, e.prober, e.report, e.nextProbe = nil, nil, nil, time.Time{}
	e.scheduleLocked()
}

// releaseLocked is called when s stops sending. It ends the probe if s was making it, and sees to it
// that the next blocked sender is woken.
func (e *endpoint) releaseLocked(s *sender) {
	if e.prober == s {
		e.endProbe(errNoProbe)
	}
	e.scheduleLocked()
}

func (e *endpoint) endProbe(err error) {
	e.report(err)
	e.prober, e.report = nil, nil
}

func (e *endpoint) blockedUntil() time.Time {
	if e.retryAfter.After(e.nextProbe) {
		return e.retryAfter
	}
	return e.nextProbe
}

func (e *endpoint) scheduleLocked() {
	if e.blocked.Len() > 0 && e.prober == nil && !e.d.closed {
		e.timer.Reset(time.Until(e.blockedUntil()))
	}
}

// wakeBlocked wakes the first blocked sender to probe, or all of them if the breaker is closed.
func (e *endpoint) wakeBlocked() {
	e.d.mu.Lock()
	defer e.d.mu.Unlock()
	if e.prober != nil || time.Now().Before(e.blockedUntil()) {
		e.scheduleLocked()
		return
	}
	for e.blocked.Len() > 0 {
		s := e.blocked.Front().Value.(*sender)
		s.retry.unblock()
		s.wakeLocked()
		if e.open() {
			return
		}
	}
}

// host returns the only part of the URL that may be logged, since a path can be a secret.
func (e *endpoint) host() string {
	u, err := url.Parse(e.key.url)
	if err != nil {
		return ""
	}
	return u.Host
}
