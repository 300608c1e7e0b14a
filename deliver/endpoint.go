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

// An endpoint is the trouble that the senders to one URL share. It exists only while one of them
// is in trouble, and is guarded by d.mu.
//
// A probe lasts until its sender succeeds or backs off, so the requests of a split or a trial leave
// one at a time and count as one failure.
type endpoint struct {
	d       *Dispatcher
	key     endpointKey
	members int

	breaker   *gobreaker.TwoStepCircuitBreaker[struct{}] // nil from a success to the next failure
	holdUntil time.Time                                  // from Retry-After

	prober       *sender
	report       func(error) // the prober's outcome, to the breaker
	failedProbes int
	lastFailed   string // a subscription's id
	nextProbe    time.Time

	line  list.List   // of the senders turned away, in order
	timer *time.Timer // calls the line
}

func newBreaker() *gobreaker.TwoStepCircuitBreaker[struct{}] {
	return gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
		Timeout:     time.Nanosecond, // its period is fixed, so nextProbe does the waiting
		ReadyToTrip: func(c gobreaker.Counts) bool { return c.ConsecutiveFailures >= failuresToOpen },
		IsExcluded:  func(err error) bool { return errors.Is(err, errNoProbe) },
	})
}

// endpointLocked returns nil if no sender to the same URL is in trouble.
func (s *sender) endpointLocked() *endpoint {
	return s.d.endpoints[endpointKey{s.target.Owner, s.target.URL}]
}

func (d *Dispatcher) joinEndpointLocked(t *Target) *endpoint {
	key := endpointKey{t.Owner, t.URL}
	e := d.endpoints[key]
	if e == nil {
		e = &endpoint{d: d, key: key}
		e.timer = time.AfterFunc(longestWait, e.callLine)
		e.timer.Stop()
		d.endpoints[key] = e
	}
	e.members++
	return e
}

func (e *endpoint) leaveLocked(s *sender) {
	e.passTurnLocked(s)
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

// admitLocked lets a request through, perhaps as the probe, or puts its sender in line.
func (e *endpoint) admitLocked(s *sender, urgent bool) bool {
	now := time.Now()
	if !now.Before(e.holdUntil) && (urgent || !e.open()) {
		return true
	}
	tr := s.troubleLocked()
	tr.clock.run()
	if !now.Before(e.nextTurn()) {
		if report, err := e.breaker.Allow(); err == nil {
			e.prober, e.report = s, report
			return true
		}
	}
	tr.place = e.line.PushBack(s)
	return false
}

func (e *endpoint) failedLocked(s *sender, cause string) {
	if e.breaker == nil {
		e.breaker = newBreaker()
	}
	switch {
	case e.prober == s:
		e.endProbe(errFailed)
		// One subscription failing alone is slowed by its own waits. Its bad event must not make
		// the others wait minutes for a probe.
		if e.lastFailed != s.target.ID {
			e.failedProbes++
		}
	case e.open():
		return // it left before the breaker opened, or went past it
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

// succeededLocked closes the breaker, whichever request it was that got through.
func (e *endpoint) succeededLocked() {
	if e.open() {
		e.d.openBreakers--
		e.d.log.Info("endpoint recovered", "host", e.host())
	}
	e.breaker, e.prober, e.report, e.nextProbe = nil, nil, nil, time.Time{}
	e.scheduleLocked()
}

// passTurnLocked keeps the line moving when a sender, which may have been called from it, stops.
func (e *endpoint) passTurnLocked(s *sender) {
	if e.prober == s {
		e.endProbe(errNoProbe)
	}
	e.scheduleLocked()
}

func (e *endpoint) endProbe(outcome error) {
	e.report(outcome)
	e.prober, e.report = nil, nil
}

func (e *endpoint) nextTurn() time.Time {
	if e.holdUntil.After(e.nextProbe) {
		return e.holdUntil
	}
	return e.nextProbe
}

func (e *endpoint) scheduleLocked() {
	if e.line.Len() > 0 && e.prober == nil && !e.d.closed {
		e.timer.Reset(time.Until(e.nextTurn()))
	}
}

// callLine wakes the first in line to probe, or everyone if the breaker is closed.
func (e *endpoint) callLine() {
	e.d.mu.Lock()
	defer e.d.mu.Unlock()
	if e.prober != nil || time.Now().Before(e.nextTurn()) {
		e.scheduleLocked()
		return
	}
	for e.line.Len() > 0 {
		s := e.line.Front().Value.(*sender)
		s.trouble.leaveLine()
		s.wakeLocked()
		if e.open() {
			return
		}
	}
}

// host is all of the URL that may be logged: a path can be a secret too.
func (e *endpoint) host() string {
	u, err := url.Parse(e.key.url)
	if err != nil {
		return ""
	}
	return u.Host
}
