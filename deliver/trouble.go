package deliver

import (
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

// trouble is what a sender keeps from a failure until its next success. Guarded by d.mu.
type trouble struct {
	failures int // that were followed by a wait
	retryAt  time.Time
	clock    stopwatch // towards GiveUpAfter

	endpoint *endpoint     // nil until it fails there or is turned away
	place    *list.Element // in the endpoint's line, or nil
}

type failure struct {
	text string
	at   time.Time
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

// run starts it if need be, and returns the time so far.
func (w *stopwatch) run() time.Duration {
	w.stop()
	w.since = time.Now()
	return w.total
}

func (tr *trouble) leaveLine() {
	if tr.place != nil {
		tr.endpoint.line.Remove(tr.place)
		tr.place = nil
	}
}

func (tr *trouble) nextAttempt() time.Time {
	if tr.place != nil {
		return tr.endpoint.nextTurn()
	}
	return tr.retryAt
}

func (s *sender) inLineLocked() bool {
	return s.trouble != nil && s.trouble.place != nil
}

// waitingLocked reports whether a failure holds the sender back, and until when if it knows.
func (s *sender) waitingLocked() (until time.Time, waiting bool) {
	if s.trouble == nil || s.urgent {
		return time.Time{}, false
	}
	return s.trouble.retryAt, s.inLineLocked() || time.Now().Before(s.trouble.retryAt)
}

// troubleLocked returns the sender's trouble, which from now on includes its endpoint's.
func (s *sender) troubleLocked() *trouble {
	if s.trouble == nil {
		s.trouble = &trouble{}
	}
	if s.trouble.endpoint == nil {
		s.trouble.endpoint = s.d.joinEndpointLocked(s.target)
	}
	return s.trouble
}

func (s *sender) forgetTroubleLocked() {
	if tr := s.trouble; tr != nil && tr.endpoint != nil {
		tr.leaveLine()
		tr.endpoint.leaveLocked(s)
	}
	s.trouble = nil
}

// reschedule decides when the request after b leaves. It returns how long the sender has been
// failing, and a reason if it is to be disabled.
func (s *sender) reschedule(b *batch, a answer, v verdict) (failing time.Duration, reason string) {
	s.d.mu.Lock()
	defer s.d.mu.Unlock()
	if s.removed || s.target.URL != b.target.URL {
		return 0, ""
	}
	if v == goOn || s.hunt != nil && v == accepted {
		s.urgent = true
	}
	if v == accepted {
		s.lastSuccess = time.Now()
		if e := s.endpointLocked(); e != nil {
			e.succeededLocked()
		}
		s.forgetTroubleLocked()
		return 0, ""
	}

	tr := s.troubleLocked()
	if !a.OK {
		s.lastFailure = &failure{a.Error, time.Now()}
	}
	if until := time.Now().Add(a.retryAfter); a.retryAfter > 0 && until.After(tr.endpoint.holdUntil) {
		tr.endpoint.holdUntil = until
	}
	if v == backOff {
		tr.failures++
		tr.retryAt = time.Now().Add(max(a.retryAfter, backoff.Wait(tr.failures, firstWait, longestWait)))
		tr.endpoint.failedLocked(s, a.Error)
	}
	failing = tr.clock.run()
	if s.target.Held {
		tr.clock.stop()
	}

	switch limit := s.d.giveUpAfter; {
	case a.Status == http.StatusGone:
		reason = "the endpoint answered 410 Gone"
	case v == backOff && limit > 0 && failing >= limit:
		reason = fmt.Sprintf("no request succeeded in %v; the last error: %s", limit, a.Error)
	default:
		return failing, ""
	}
	s.disabled = true
	s.forgetTroubleLocked()
	return 0, reason
}
