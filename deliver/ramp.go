package deliver

import "time"

const (
	rampPlaces = 64
	rampRound  = 15 * time.Millisecond
)

// A ramp starts senders a few at a time. One commit can wake ten thousand, and a goroutine and a connection for
// each at once would take hundreds of megabytes and deliver no sooner. A place is free again when its sender
// parks, and in any case at the end of the round, so a slow endpoint cannot keep one. It is guarded by d.mu.
type ramp struct {
	line    []*sender
	taken   int
	roundAt time.Time
	timed   bool // a timer will start the next round
}

// startLocked keeps failing endpoints on a ramp of their own, where their retries are in nobody else's way.
func (s *sender) startLocked() {
	r := &s.d.healthy
	if s.trouble != nil {
		r = &s.d.failing
	}
	r.line = append(r.line, s)
	r.advanceLocked(s.d)
}

func (r *ramp) advanceLocked(d *Dispatcher) {
	if time.Since(r.roundAt) >= rampRound {
		r.taken, r.roundAt = 0, time.Now()
	}
	for ; len(r.line) > 0 && r.taken < rampPlaces && !d.closed; r.taken++ {
		s, round := r.line[0], r.roundAt
		r.line[0], r.line = nil, r.line[1:]
		d.busy.Go(func() {
			s.run()
			d.mu.Lock()
			defer d.mu.Unlock()
			if r.roundAt.Equal(round) {
				r.taken--
				r.advanceLocked(d)
			}
		})
	}
	if len(r.line) > 0 && !r.timed && !d.closed {
		r.timed = true
		time.AfterFunc(rampRound-time.Since(r.roundAt), func() {
			d.mu.Lock()
			defer d.mu.Unlock()
			r.timed = false
			r.advanceLocked(d)
		})
	}
}
