package deliver

import (
	"net/http"
	"slices"
)

const (
	refusalsToSplit = 3

	// lookAhead bounds the messages among which a sample is chosen. More are read only to find one
	// of another account.
	lookAhead = 10_000

	// maxRefusedPings is how many refused pings show that the receiver refuses all pings.
	maxRefusedPings = 12
)

// A search looks for the bad events in a batch that was refused three times.
//
// It halves the batch until one message is refused alone, which is called the blocker. Each round
// then sends the blocker and one later message, which is called a sample. If the sample is accepted
// the blocker is sent once more, because an outage may just have ended. Only if that is refused does
// the blocker become a dead letter.
//
// The best sample is the first queued message of another account, because it keeps every account's
// order. If all of those are refused, either the receiver is down and the order should be kept, or
// they are bad too and only a message out of order can free the queue. A ping shows which is the case.
type search struct {
	end  uint64 // the position after the refused batch
	span int    // one of this many oldest messages is bad; 0 once that one is a dead letter
	next step

	blockerID       string // the webhook-id of the blocker when it is sent alone
	account, record uint64 // the blocker's
	searchFrom      uint64 // no message between the blocker and this position can be a sample
	noSample        bool   // no later message could be one either, when the queue was last read
	sampleAccepted  bool   // the last request was a sample, and was accepted

	sample       uint64          // the position of the sample to send
	refused      map[uint64]bool // the positions of refused samples
	refusedPings int             // set to maxRefusedPings once the receiver is taken to be up
}

// A step is the kind of request that a search makes next.
type step uint8

const (
	sendOldest step = iota
	sendSample
	sendPing
)

// endRound is called for every answer about the oldest messages. It reports whether b is the blocker,
// sent straight after an accepted sample.
func (sr *search) endRound(b *batch) bool {
	sampleAccepted := sr.sampleAccepted && sr.blockerID == b.id
	sr.sampleAccepted, sr.noSample = false, false
	return sampleAccepted
}

// noteAccepted records that b was accepted, and reports whether that ends the search.
func (sr *search) noteAccepted(b *batch) bool {
	if sr.span == 0 {
		return b.end >= sr.end
	}
	sr.span -= b.events
	return sr.span <= 0
}

// handleRefusal handles a refusal of the oldest messages.
func (s *sender) handleRefusal(b *batch) outcome {
	if s.search == nil {
		s.refusals++
		if s.refusals < refusalsToSplit {
			return backOff
		}
		s.search = &search{end: b.end, refused: map[uint64]bool{}}
	}
	sr := s.search
	sr.span = b.events
	if sr.span > 1 {
		return sendNext
	}
	if sr.blockerID != b.id {
		sr.blockerID, sr.account, sr.record, sr.searchFrom = b.id, b.account, b.record, b.end
	}
	inOrder, outOfOrder := s.candidates()
	if len(inOrder)+len(outOfOrder) == 0 {
		sr.noSample = true
		return backOff
	}
	sr.choose(inOrder, outOfOrder)
	return sendNext
}

func (s *sender) handleSampleAnswer(b *batch, a answer) outcome {
	sr := s.search
	sr.next = sendOldest
	if a.OK {
		s.rememberSample(b.sample)
		sr.sampleAccepted = true
		return accepted
	}
	if a.refused() || a.Status == http.StatusRequestEntityTooLarge {
		sr.refused[sr.sample] = true
	}
	return backOff
}

func (sr *search) handlePingAnswer(a answer) outcome {
	sr.next = sendOldest
	if a.OK {
		sr.refusedPings = maxRefusedPings
		return sendNext
	}
	sr.refusedPings++
	return backOff
}

// sampleAvailable reads the queue again, and reports whether a message can now be a sample.
func (s *sender) sampleAvailable() bool {
	inOrder, outOfOrder := s.candidates()
	s.search.noSample = len(inOrder)+len(outOfOrder) == 0
	return !s.search.noSample
}

// candidates lists the positions of the messages that could be a sample. A message never can if an
// earlier one is about the same record. inOrder has the first message of each other account.
// outOfOrder has the later messages of other accounts, and then those of the blocker's account.
func (s *sender) candidates() (inOrder, outOfOrder []uint64) {
	sr := s.search
	accounts, records := map[uint64]bool{sr.account: true}, map[[2]uint64]bool{{sr.account, sr.record}: true}
	var own []uint64
	read := 0
	s.queue.Peek(sr.searchFrom, func(m Message) bool {
		record := [2]uint64{m.Account, m.Record}
		switch {
		case records[record] || s.deliveredAsSample(m):
			if read == 0 {
				sr.searchFrom = m.Position + 1
				return true
			}
		case !accounts[m.Account]:
			accounts[m.Account], records[record] = true, true
			inOrder = append(inOrder, m.Position)
		case m.Account != sr.account:
			records[record] = true
			outOfOrder = append(outOfOrder, m.Position)
		case len(own) < lookAhead:
			records[record] = true
			own = append(own, m.Position)
		}
		read++
		return read < lookAhead || len(inOrder) == 0
	})
	return inOrder, append(outOfOrder, own...)
}

// choose sets the next step. There must be at least one candidate.
func (sr *search) choose(inOrder, outOfOrder []uint64) {
	switch {
	case sr.pick(inOrder):
	case len(inOrder) > 0 && len(outOfOrder) > 0 && sr.refusedPings < maxRefusedPings:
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
