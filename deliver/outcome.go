package deliver

import "net/http"

// An outcome is what an answer means for the time of the next request.
type outcome uint8

const (
	accepted outcome = iota // events were delivered
	sendNext                // something else is to be tried at once
	backOff                 // the next request comes after a wait
)

// handleAnswer acts on the answer to b, and returns a reason if the subscription is to be disabled.
func (s *sender) handleAnswer(b *batch, a answer, slownessChanged bool) (reason string) {
	s.progressMu.Lock()
	defer s.progressMu.Unlock()
	stateUnchanged := a.OK && s.End == 0 && s.Failing == 0 && s.FailingSince.IsZero() && s.search == nil &&
		(b.concurrent || s.Finished == nil && len(s.FailedBatches) == 0)
	limitBefore := s.EventLimit
	if a.OK {
		s.d.delivered.Add(uint64(b.events))
	}

	s.d.mu.Lock()
	removed, urlChanged := s.removed, s.target.URL != b.target.URL
	s.d.mu.Unlock()
	if removed || urlChanged && !a.OK {
		return ""
	}
	result := s.advance(b, a)
	if b.concurrent && a.OK && len(s.FailedBatches) > 0 {
		return "" // It began before another batch failed, so it does not end the wait.
	}
	reason = s.reschedule(b, a, result)
	if !stateUnchanged || slownessChanged || s.EventLimit != limitBefore {
		s.save()
	}
	return reason
}

// advance updates the sender's progress with the answer to b.
func (s *sender) advance(b *batch, a answer) outcome {
	switch {
	case b.generation != s.Generation: // The queue was rewound during the request.
		if a.OK {
			return accepted
		}
		return backOff
	case b.concurrent:
		return s.handleConcurrentAnswer(b, a)
	case s.search != nil && s.search.next == sendSample:
		return s.handleSampleAnswer(b, a)
	case s.search != nil && s.search.next == sendPing:
		return s.handlePingAnswer(a)
	}

	confirming := s.search != nil && s.search.endRound(b)
	s.End = b.end
	switch {
	case a.OK:
		s.EventLimit.accepted(b.events, b.target.batchEvents(), a.Duration)
		if s.search != nil && s.search.noteAccepted(b) {
			s.search = nil
		}
		s.ack(b, b.events)
		return accepted
	case a.Status == http.StatusRequestEntityTooLarge && b.events > 1:
		s.SizeLimit = (b.eventBytes() + envelopeSize(b.target)) / 2 // half of the events
		s.resetRefusals()
		return sendNext
	case a.Status == http.StatusRequestEntityTooLarge:
		s.deadLetter(b, a)
		return sendNext
	case a.refusal() != notRefused:
		return s.handleRefusal(b, a, confirming)
	default:
		return backOff
	}
}
