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

func (d *Dispatcher) joinRateLocked(t *Target) {
	if t.EventsPerSecond <= 0 {
		return
	}
	p := d.rates[t.Owner]
	if p == nil {
		p = &ownerRate{limiter: rate.NewLimiter(rate.Limit(t.EventsPerSecond), t.burst())}
		d.rates[t.Owner] = p
	}
	p.limiter.SetLimit(rate.Limit(t.EventsPerSecond))
	p.limiter.SetBurst(t.burst())
	p.members++
}

func (d *Dispatcher) leaveRateLocked(t *Target) {
	if t.EventsPerSecond <= 0 {
		return
	}
	p := d.rates[t.Owner]
	if p.members--; p.members == 0 {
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
	p := d.rates[t.Owner]
	if p == nil {
		return 0 // the target changed meanwhile
	}
	return p.limiter.ReserveN(time.Now(), min(events, p.limiter.Burst())).Delay()
}
