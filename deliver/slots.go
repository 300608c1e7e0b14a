package deliver

import (
	"container/list"
	"context"
	"errors"
	"sync"
	"time"
)

const (
	// promptAnswer is the time within which a healthy endpoint is expected to answer.
	promptAnswer = time.Second

	// interruptInterval is how often a pool with a queue looks for requests to interrupt.
	interruptInterval = 50 * time.Millisecond
)

var errInterrupted = errors.New("cut off without an answer, because other endpoints needed the connection")

// A speed is what a sender's last request suggests about its next.
type speed uint8

const (
	prompt     speed = iota // it ended within promptAnswer, even if it failed
	untried                 // there was none
	slow                    // it was answered later than that
	unanswered              // it went on for longer than that, and got no answer
	speeds
)

var slowestFirst = [speeds]speed{unanswered, slow, untried, prompt}

func speedOf(a answer) speed {
	switch {
	case a.Duration < promptAnswer:
		return prompt
	case a.Status != 0:
		return slow
	}
	return unanswered
}

// eighthsAllowed is the share of the slots that requests of each speed and all slower ones may have.
var eighthsAllowed = [speeds]int{prompt: 8, untried: 7, slow: 5, unanswered: 3}

// slotCounts has a number of slots for each speed.
type slotCounts [speeds]int

// hasRoom reports whether a pool of a size, with these slots granted, may grant one more of a speed.
func (c *slotCounts) hasRoom(sp speed, size int) bool {
	used := 0
	for _, each := range slowestFirst {
		used += c[each]
		if each <= sp && used >= size*eighthsAllowed[each]/8 {
			return false
		}
	}
	return true
}

// A slot is the permission to have one request in flight, or a place in the queue for it.
type slot struct {
	speed   speed
	state   slotState
	onGrant func()        // called, with the pool's lock held, if it is granted after being queued
	entry   *list.Element // in one of the pool's lists; nil if in none

	started     time.Time
	interrupted bool
	cancel      context.CancelCauseFunc
}

type slotState uint8

const (
	slotQueued slotState = iota
	slotGranted
	slotReleased
)

// A slotPool bounds the requests in flight, and keeps room among them for healthy endpoints.
//
// Endpoints that are known to be slow or to hang may have only a share of the slots. That leaves the
// endpoints that hang for the first time, which look like healthy ones. So a prompt or untried
// request that has had no answer within the patience is interrupted when its slot is needed by an
// endpoint that is not known to hang, and whose queue has stood still for as long. A queue that moves
// shows mere load, which interruptions would add to. The retry of an interrupted request counts as
// unanswered, and is never interrupted.
type slotPool struct {
	mu   *sync.Mutex // the Dispatcher's, which guards the pool and its slots
	size int

	granted       slotCounts
	queues        [speeds]list.List
	moved         [speeds]time.Time // when a queue began, or last got a slot that was not freed by an interruption
	interruptible list.List         // prompt and untried slots in flight, oldest first
	timerSet      bool              // a timer will call interruptOverdue
}

// acquireLocked returns a slot that is either granted or queued.
func (p *slotPool) acquireLocked(sp speed, onGrant func()) *slot {
	s := &slot{speed: sp, onGrant: onGrant}
	if p.queues[sp].Len() == 0 {
		p.moved[sp] = time.Now()
	}
	switch {
	case p.granted.hasRoom(sp, p.size):
		s.state = slotGranted
		p.granted[sp]++
		return s
	case sp == untried: // A new endpoint goes ahead of any number that were woken together and may all hang.
		s.entry = p.queues[sp].PushFront(s)
	default:
		s.entry = p.queues[sp].PushBack(s)
	}
	p.setTimer()
	return s
}

// startLocked notes that the request of a granted slot begins.
func (p *slotPool) startLocked(s *slot, cancel context.CancelCauseFunc) {
	if s.speed <= untried {
		s.started, s.cancel = time.Now(), cancel
		s.entry = p.interruptible.PushBack(s)
	}
}

// releaseLocked gives up a slot in any state.
func (p *slotPool) releaseLocked(s *slot) {
	was := s.state
	s.state = slotReleased
	switch was {
	case slotQueued:
		p.queues[s.speed].Remove(s.entry)
	case slotGranted:
		if s.entry != nil {
			p.interruptible.Remove(s.entry)
		}
		p.granted[s.speed]--
		p.grantQueued(s)
	}
}

// grantQueued serves the slowest first. Their share leaves room for the others, so no speed starves.
func (p *slotPool) grantQueued(released *slot) {
	for _, sp := range slowestFirst {
		for queue := &p.queues[sp]; queue.Len() > 0 && p.granted.hasRoom(sp, p.size); {
			s := queue.Remove(queue.Front()).(*slot)
			s.state, s.entry = slotGranted, nil
			p.granted[sp]++
			if !released.interrupted {
				p.moved[sp] = time.Now()
			}
			s.onGrant()
		}
	}
}

// patience is how long a request or a queue may stand still before an interruption. A larger pool can
// wait longer, and still get through as many hanging endpoints in a second.
func (p *slotPool) patience() time.Duration {
	const slotsPerSecond = 384
	return max(promptAnswer, time.Duration(p.size)*time.Second/slotsPerSecond)
}

func (p *slotPool) setTimer() {
	if !p.timerSet && p.queues[prompt].Len()+p.queues[untried].Len()+p.queues[slow].Len() > 0 {
		p.timerSet = true
		time.AfterFunc(interruptInterval, p.interruptOverdue)
	}
}

// interruptOverdue cancels the overdue requests, oldest first, whose slots a queued request could use.
// The slots are released only when those requests have ended, so that their sockets are counted.
func (p *slotPool) interruptOverdue() {
	p.mu.Lock()
	defer p.mu.Unlock()
	granted := p.granted // as it will be then
	for _, sp := range []speed{slow, untried, prompt} {
		if time.Since(p.moved[sp]) < p.patience() {
			continue
		}
		// A cancelled dial keeps its socket for a moment, so only a few are replaced at a time.
		wanted := min(p.queues[sp].Len(), p.size/16+1)
		for entry := p.interruptible.Front(); entry != nil && wanted > 0; {
			s := entry.Value.(*slot)
			if time.Since(s.started) <= p.patience() {
				break
			}
			entry = entry.Next()
			without := granted
			if without[s.speed]--; without.hasRoom(sp, p.size) {
				s.cancel(errInterrupted)
				p.interruptible.Remove(s.entry)
				without[sp]++
				s.entry, s.interrupted = nil, true
				granted, wanted = without, wanted-1
			}
		}
	}
	p.timerSet = false
	p.setTimer()
}
