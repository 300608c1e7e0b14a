package deliver

import (
	"maps"
	"time"
)

// Stats describe one target since it was added. The last error survives a restart.
type Stats struct {
	LastSuccess time.Time
	LastErrorAt time.Time
	NextAttempt time.Time // zero unless a failure has put off the next request
	LastError   string
	Breaker     string // closed, open or half-open

	// FailingSince is the time of the first failure since a batch was last accepted, or zero if there
	// was none. It survives a restart.
	FailingSince time.Time
}

// Totals describe all targets since [New].
type Totals struct {
	Successes, Failures uint64 // requests
	Delivered, Dead     uint64 // events
	OpenBreakers        int
}

// Stats describes a target.
func (d *Dispatcher) Stats(id string) Stats {
	stats := Stats{Breaker: breakerClosed}
	d.mu.Lock()
	defer d.mu.Unlock()
	s := d.senders[id]
	if idle := d.idle[id]; idle != nil {
		s = idle.unpack(d, id) // It stays idle, because a caller may ask about every target.
	}
	if s == nil {
		return stats
	}
	stats.LastSuccess, stats.FailingSince = s.lastSuccess, s.failingSince
	if f := s.lastFailure; f != nil {
		stats.LastError, stats.LastErrorAt = f.Text, f.At
	}
	if e := s.endpointLocked(); e != nil {
		stats.Breaker = e.state()
	}
	if retry := s.retry; retry != nil && !s.stoppedLocked() {
		stats.NextAttempt = retry.nextAttempt()
	}
	return stats
}

// Failing returns the ids of the targets whose Stats have a FailingSince.
func (d *Dispatcher) Failing() map[string]bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return maps.Clone(d.failing)
}

// Totals describes all targets.
func (d *Dispatcher) Totals() Totals {
	d.mu.Lock()
	defer d.mu.Unlock()
	return Totals{
		Successes: d.successes.Load(), Failures: d.failures.Load(),
		Delivered: d.delivered.Load(), Dead: d.dead.Load(),
		OpenBreakers: d.openBreakers,
	}
}

func (d *Dispatcher) count(a Attempt) {
	if a.OK {
		d.successes.Add(1)
	} else {
		d.failures.Add(1)
	}
}
