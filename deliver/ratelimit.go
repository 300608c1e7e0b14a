package deliver

import (
	"time"

	"golang.org/x/time/rate"
)

const burstSeconds = 10

// An ownerRate limits the events a second that all targets of one owner are sent.
type ownerRate struct {
	limiter *rate.Limiter
	members int // targets that share it
}

func (t *Target) burst() int { return max(1, int(min(t.EventsPerSecond*burstSeconds, 1e9))) }

// batchEvents returns the most events that a batch may hold, which is never more than the rate limit
// allows at once.
func (t *Target) batchEvents() int {
	if t.EventsPerSecond > 0 {
		return min(t.MaxEvents, t.burst())
	}
	return t.MaxEvents
}

// nextRequestAtLocked returns the earliest start that RequestsPerSecond and the last answers allow.
func (s *sender) nextRequestAtLocked() time.Time {
	if perSecond := s.target.RequestsPerSecond; perSecond > 0 {
		interval := time.Duration(min(float64(time.Second)/perSecond, 1<<62))
		if at := s.lastRequest.Add(interval); at.After(s.quietUntil) {
			return at
		}
	}
	return s.quietUntil
}

func (d *Dispatcher) joinRateLocked(t *Target) {
	if t.EventsPerSecond <= 0 {
		return
	}
	shared := d.rates[t.Owner]
	if shared == nil {
		shared = &ownerRate{limiter: rate.NewLimiter(rate.Limit(t.EventsPerSecond), t.burst())}
		d.rates[t.Owner] = shared
	}
	shared.limiter.SetLimit(rate.Limit(t.EventsPerSecond))
	shared.limiter.SetBurst(t.burst())
	shared.members++
}

func (d *Dispatcher) leaveRateLocked(t *Target) {
	if t.EventsPerSecond <= 0 {
		return
	}
	shared := d.rates[t.Owner]
	if shared.members--; shared.members == 0 {
		delete(d.rates, t.Owner)
	}
}

// reserve charges the owner for a new batch and returns how long it must wait. Reservations are
// served in order, so one busy target does not starve the owner's others.
func (d *Dispatcher) reserve(t *Target, events int) time.Duration {
	if t.EventsPerSecond <= 0 {
		return 0
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	shared := d.rates[t.Owner]
	if shared == nil {
		return 0 // the target changed meanwhile
	}
	return shared.limiter.ReserveN(time.Now(), min(events, shared.limiter.Burst())).Delay()
}
