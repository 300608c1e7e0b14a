package deliver

import "time"

const (
	startsPerInterval = 64
	startInterval     = 15 * time.Millisecond
)

// A startQueue starts the goroutines of senders a few at a time. One commit can wake ten thousand
// senders. Starting them all at once would take hundreds of megabytes and deliver no sooner.
//
// A sender counts against the limit until its goroutine ends or the interval does, so a slow endpoint
// delays others by one interval at most. A startQueue is guarded by d.mu.
type startQueue struct {
	senders       []*sender // not started yet, oldest first
	running       int       // started in this interval and still running
	intervalStart time.Time
	timerSet      bool // a timer will begin the next interval
}

// startLocked queues the sender to be started. Failing senders have a queue of their own, so that
// their retries do not delay healthy ones.
func (s *sender) startLocked() {
	q := &s.d.healthyStarts
	if s.retry != nil {
		q = &s.d.failingStarts
	}
	q.senders = append(q.senders, s)
	q.advanceLocked(s.d)
}

func (q *startQueue) advanceLocked(d *Dispatcher) {
	if time.Since(q.intervalStart) >= startInterval {
		q.running, q.intervalStart = 0, time.Now()
	}
	for ; len(q.senders) > 0 && q.running < startsPerInterval && !d.closed; q.running++ {
		s, interval := q.senders[0], q.intervalStart
		q.senders[0], q.senders = nil, q.senders[1:]
		d.busy.Go(func() {
			s.run()
			d.mu.Lock()
			defer d.mu.Unlock()
			if q.intervalStart.Equal(interval) {
				q.running--
				q.advanceLocked(d)
			}
		})
	}
	if len(q.senders) > 0 && !q.timerSet && !d.closed {
		q.timerSet = true
		time.AfterFunc(startInterval-time.Since(q.intervalStart), func() {
			d.mu.Lock()
			defer d.mu.Unlock()
			q.timerSet = false
			q.advanceLocked(d)
		})
	}
}
