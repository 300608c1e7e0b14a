package deliver

import (
	"net/http"
	"slices"
)

const (
	refusalsToSearch = 3

	// maxRefusedPings is how many refused pings show that the receiver refuses all pings.
	maxRefusedPings = 12

	// These are the confirmations that make a dead letter once any refusal was ambiguous. Many are
	// needed so that a receiver which fails at random practically never gives them all. Fewer must do
	// when each takes a timeout, or takes a sample because the receiver refuses pings.
	cheapConfirmations  = 20
	costlyConfirmations = 5
)

// A search looks for the bad events in a batch that was refused three times.
//
// It halves the batch until one message is refused alone, which is called the blocker. Each round
// then sends the blocker and one later message, which is called a sample. If the sample is accepted
// the blocker is sent once more, because an outage may just have ended. A refusal of that is a
// confirmation. If every refusal was explicit, one confirmation makes the blocker a dead letter.
//
// Ambiguous refusals need more care, because they are how most outages look. The batch is not split
// until a ping has shown that the receiver is up, and the blocker needs many confirmations. After the
// first of them, an accepted ping serves as well as a sample.
//
// The best sample is the first queued message of another account, because it keeps every account's
// order. If all of those are refused, either the receiver is down and the order should be kept, or
// they are bad too and only a message out of order can free the queue. A ping shows which is the case.
type search struct {
	end  uint64 // the position after the refused batch
	span int    // one of this many oldest messages is bad; 0 if that is not known
	next step

	lastStatus   int  // of the last refusal of the oldest messages
	receiverUp   bool // pings have shown it, or have turned out to show nothing
	pingAccepted bool
	refusedPings int

	blocker        blocker
	sample         uint64          // the position of the sample to send
	refused        map[uint64]bool // the positions of samples that were refused and are not to be picked yet
	refusedSamples int             // all of them, including those that refused has forgotten
}

// A blocker is the oldest message, once it has been refused alone.
type blocker struct {
	id              string // the webhook-id that it has alone
	account, record uint64
	samplesFrom     uint64 // no message between it and this position can be a sample
	noSample        bool   // no later message could be one either, when the queue was last read
	otherAccepted   bool   // the last request was accepted, so refusing the blocker now is a confirmation
	confirmations   int
}

// A step is the kind of request that a search makes next.
type step uint8

const (
	sendOldest step = iota
	sendSample
	sendPing
)

// refusalCount describes the refusals of a batch, and of its parts during a search.
type refusalCount struct {
	explicit, ambiguous int
}

// splitting reports whether the search has reason to send only a part of the batch.
func (s *sender) splitting() bool {
	return s.refusals.ambiguous == 0 || s.search.receiverUp
}

// confirmationsNeeded returns how many make a dead letter, if a is the last of them.
func (s *sender) confirmationsNeeded(a answer) int {
	switch {
	case s.refusals.ambiguous == 0:
		return 1
	case a.Duration >= slowFailure || !s.search.pingAccepted:
		return costlyConfirmations
	}
	return cheapConfirmations
}

// endRound is called for every answer about the oldest messages. It reports whether b is the blocker,
// sent straight after an accepted sample or ping.
func (sr *search) endRound(b *batch) bool {
	confirming := sr.blocker.otherAccepted && sr.blocker.id == b.id
	sr.blocker.otherAccepted, sr.blocker.noSample = false, false
	return confirming
}

// noteAccepted records that b was accepted, and reports whether that ends the search.
func (sr *search) noteAccepted(b *batch) bool {
	if sr.span == 0 {
		return b.end >= sr.end
	}
	sr.span -= b.events
	return sr.span <= 0
}

// handleRefusal handles a refusal of the oldest messages. confirming is what endRound returned.
func (s *sender) handleRefusal(b *batch, a answer, confirming bool) outcome {
	if a.refusal() == explicitRefusal {
		s.refusals.explicit++
	} else {
		s.refusals.ambiguous++
	}
	if a.timedOut() {
		s.EventLimit.timedOut(b.events, a.Duration, b.target.timeout())
		if b.events > 1 {
			return backOff // The event limit makes the next batch smaller.
		}
	}
	if s.search == nil {
		if s.refusals.explicit+s.refusals.ambiguous < refusalsToSearch {
			return backOff
		}
		s.search = &search{end: b.end, refused: map[uint64]bool{}}
	}

	sr := s.search
	sr.span, sr.lastStatus = b.events, a.Status
	if b.events == 1 && sr.blocker.id != b.id {
		sr.blocker = blocker{id: b.id, account: b.account, record: b.record, samplesFrom: b.end}
		if b.scattered {
			sr.blocker.samplesFrom = 0 // Older messages may be waiting too.
		}
	}
	if confirming {
		sr.blocker.confirmations++
		if sr.blocker.confirmations >= s.confirmationsNeeded(a) {
			s.deadLetter(b, a)
			return sendNext
		}
	}
	result := s.continueSearch()
	if sr.next == sendPing && b.contentType != "" {
		// A ping in such a format would be posted for people to read, so it counts as refused unsent.
		return s.handlePingAnswer(answer{})
	}
	return result
}

// continueSearch chooses the request that follows a refusal of the oldest messages.
func (s *sender) continueSearch() outcome {
	sr := s.search
	switch {
	case !s.splitting():
		sr.next = sendPing
	case sr.span > 1:
		sr.next = sendOldest
	case sr.blocker.confirmations > 0 && sr.pingAccepted:
		sr.next = sendPing
	default:
		inOrder, outOfOrder := s.candidates()
		if sr.blocker.noSample {
			return backOff
		}
		sr.choose(inOrder, outOfOrder)
	}
	return sendNext
}

func (s *sender) handleSampleAnswer(b *batch, a answer) outcome {
	sr := s.search
	sr.next = sendOldest
	if a.OK {
		s.rememberSample(b)
		sr.blocker.otherAccepted = true
		return accepted
	}
	if a.refusal() != notRefused || a.Status == http.StatusRequestEntityTooLarge {
		sr.refused[sr.sample] = true
		sr.refusedSamples++
	}
	return backOff
}

func (s *sender) handlePingAnswer(a answer) outcome {
	sr := s.search
	sr.next = sendOldest // Even after an accepted ping, because an outage may just have ended.
	if !a.OK && !a.timedOut() && !a.inconclusive {
		sr.refusedPings++
	}
	// Some receivers reject every ping as malformed. That they tell it from the batch shows that they are up.
	rejected := !s.splitting() && a.refusal() == explicitRefusal && a.Status != sr.lastStatus
	sr.pingAccepted = sr.pingAccepted || a.OK
	sr.receiverUp = sr.receiverUp || a.OK || rejected || sr.refusedPings >= maxRefusedPings
	if !a.OK && !rejected {
		return backOff
	}
	sr.blocker.otherAccepted = sr.blocker.confirmations > 0
	return sendNext
}

// choose sets the next step. There must be at least one candidate.
func (sr *search) choose(inOrder, outOfOrder []uint64) {
	switch {
	case sr.pick(inOrder):
	case len(inOrder) > 0 && len(outOfOrder) > 0 && !sr.receiverUp:
		clear(sr.refused) // An outage may be why they were refused.
		sr.next = sendPing
	case sr.pick(outOfOrder):
	default:
		clear(sr.refused)
		sr.choose(inOrder, outOfOrder)
	}
}

// pick makes a candidate that has not been refused the next sample. Each refusal doubles the number
// that it skips, so that a long run of bad events is crossed in a few rounds.
func (sr *search) pick(candidates []uint64) bool {
	untried := slices.DeleteFunc(slices.Clone(candidates), func(at uint64) bool { return sr.refused[at] })
	if len(untried) == 0 {
		return false
	}
	misses := min(len(candidates)-len(untried), 20)
	sr.next, sr.sample = sendSample, untried[min((1<<misses)/4, len(untried)-1)]
	return true
}
