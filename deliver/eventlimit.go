package deliver

import (
	"cmp"
	"time"
)

const (
	// shrinkFactor is more than 2 because each timeout on the way down costs 15 seconds.
	shrinkFactor = 4

	// A limit that has stopped growing is doubled anyway after this many full batches, in case the
	// receiver has become faster. There is little hope of that while the batches take as long as before.
	quickBatchesToDouble = 4
	slowBatchesToDouble  = 64

	// Each time that growth ends in a timeout, those numbers are multiplied by 4, up to this many times.
	maxFailedGrowths = 4
)

// An eventLimit learns how many events a receiver can handle before a request times out.
//
// A timeout cuts the limit. Each full batch that is accepted then raises it, by at most a factor of
// two, as long as the larger batch is expected to finish in time and is smaller than the one that
// timed out. The zero value is no limit. The exported fields are saved.
type eventLimit struct {
	Events        int           `json:"events,omitempty"`        // the most in a batch; 0 is no limit
	TooMany       int           `json:"tooMany,omitempty"`       // the size that last timed out; 0 if none is known
	TimeAllowed   time.Duration `json:"timeAllowed,omitempty"`   // after which it did
	FailedGrowths int           `json:"failedGrowths,omitempty"` // timeouts in a row that came from raising the limit

	lastAccepted int // the size of the last full batch; 0 if there was none since the last timeout
	steady       int // full batches since the limit stopped growing, weighted as slow ones
}

// of applies the limit to the most events that a target allows.
func (l *eventLimit) of(most int) int { return min(most, cmp.Or(l.Events, most)) }

func (l *eventLimit) timedOut(events int, took, timeout time.Duration) {
	if events == 1 {
		// Size was not the cause, so the limit may double freely once the receiver answers again.
		*l = eventLimit{Events: 1}
		return
	}
	next := eventLimit{Events: max(1, events/shrinkFactor), TooMany: events, TimeAllowed: took}
	if took < slowFailure {
		next.TimeAllowed = timeout // An immediate 504 says nothing about the time that is allowed.
	}
	if 0 < l.lastAccepted && l.lastAccepted < events {
		next.Events, next.FailedGrowths = l.lastAccepted, min(l.FailedGrowths+1, maxFailedGrowths)
	}
	*l = next
}

// accepted records a successful batch. The limit is dropped once a batch of the target's most succeeds.
func (l *eventLimit) accepted(events, most int, took time.Duration) {
	if l.Events == 0 || events < l.of(most) {
		return
	}
	if events >= most {
		*l = eventLimit{}
		return
	}
	l.lastAccepted = events
	if l.TooMany == 0 {
		l.Events = 2 * events
		return
	}

	aim := l.TimeAllowed * 4 / 5 // The rest is a margin for batches that are slower than this one.
	quick, next := 2*took <= aim, 2*events
	if !quick {
		next = int(time.Duration(events) * aim / took)
	}
	if events < next && next < l.TooMany {
		l.Events = next
		return
	}

	if quick {
		l.steady += slowBatchesToDouble / quickBatchesToDouble
	} else {
		l.steady++
	}
	if l.steady >= slowBatchesToDouble<<(2*l.FailedGrowths) {
		l.Events, l.TooMany, l.steady = 2*events, 0, 0
	}
}
