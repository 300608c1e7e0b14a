package deliver

import (
	"reflect"
	"time"
)

// idleAfter is how long a sender that has nothing to do stays whole, in case more comes.
const idleAfter = 5 * time.Second

// An idleSender is what is kept of a sender with nothing to send and nothing to retry. Most of many targets are like
// that most of the time, and it takes a ninth of the memory. senderLocked makes it a sender again.
type idleSender struct {
	url, secret string
	rest        *Target // It has the target's other fields but the ID, and may be shared.
	queue       Queue
	lastSuccess int64 // in Unix nanoseconds; 0 if there was none
	lastFailure *failure
	speed       speed
}

// senderLocked returns nil if the id is unknown.
func (d *Dispatcher) senderLocked(id string) *sender {
	if s := d.senders[id]; s != nil || d.idle[id] == nil {
		return s
	}
	s := d.idle[id].unpack(d, id)
	delete(d.idle, id)
	d.senders[id] = s
	d.packLaterLocked()
	return s
}

func (idle *idleSender) unpack(d *Dispatcher, id string) *sender {
	t := *idle.rest
	t.ID, t.URL, t.Secret = id, idle.url, idle.secret
	s := &sender{d: d, queue: idle.queue, target: &t, speed: idle.speed, lastFailure: idle.lastFailure}
	if idle.lastSuccess != 0 {
		s.lastSuccess = time.Unix(0, idle.lastSuccess)
	}
	return s
}

// packLaterLocked is called when a sender may be about to become idle.
func (d *Dispatcher) packLaterLocked() {
	if d.packTimer == nil && !d.closed {
		d.packTimer = time.AfterFunc(idleAfter, d.packIdle)
	}
}

func (d *Dispatcher) packIdle() {
	const perLock = 100
	d.mu.Lock()
	defer d.mu.Unlock()
	d.packTimer = nil
	seen := 0
	for id, s := range d.senders {
		if s.retry == nil && time.Since(s.lastRequest) < idleAfter {
			d.packLaterLocked()
		} else if s.packLocked() {
			delete(d.senders, id)
		}
		if seen++; seen%perLock == 0 { // Deliveries get a turn. A map may be changed while it is ranged over.
			d.mu.Unlock()
			d.mu.Lock()
		}
	}
}

// packLocked puts an idleSender in d.idle and reports true, if s is idle. The caller then forgets s.
func (s *sender) packLocked() bool {
	if !s.isIdleLocked() {
		return false
	}
	t := s.target
	idle := &idleSender{url: t.URL, secret: t.Secret, rest: s.d.restOfLocked(*t), queue: s.queue, lastFailure: s.lastFailure, speed: s.speed}
	if !s.lastSuccess.IsZero() {
		idle.lastSuccess = s.lastSuccess.UnixNano()
	}
	s.d.idle[t.ID] = idle
	s.removed = true // A timer that has fired already must not start it.
	return true
}

func (s *sender) isIdleLocked() bool {
	busy := s.running || s.rewinds > 0 || len(s.inFlight) > 0 || s.slot != nil || s.timer != nil || s.stopRendering != nil
	troubled := s.retry != nil || !s.failingSince.IsZero() || s.disabled
	if busy || troubled || s.releasing || s.settingsChanged || s.nextRequestAtLocked().After(time.Now()) {
		return false
	}
	if !s.progressMu.TryLock() { // Waiting for it here would break the order of the locks.
		return false
	}
	defer s.progressMu.Unlock()
	p := s.progress
	p.window = nil // It is made again from the queue.
	if time.Now().After(p.rateAllowsAt) {
		p.rateAllowsAt = time.Time{}
	}
	return reflect.ValueOf(&p).Elem().IsZero()
}

// restOfLocked returns an idleSender's rest. It is one of the last few that were made, if one of them is equal.
func (d *Dispatcher) restOfLocked(t Target) *Target {
	t.ID, t.URL, t.Secret = "", "", ""
	if t.Format != nil {
		return new(t)
	}
	d.scratch = t
	for _, rest := range d.rests {
		if rest != nil && rest.Owner == t.Owner && reflect.DeepEqual(rest, &d.scratch) {
			return rest
		}
	}
	copy(d.rests[1:], d.rests[:])
	d.rests[0] = new(t)
	return d.rests[0]
}
