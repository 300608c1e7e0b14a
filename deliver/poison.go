package deliver

import (
	"net/http"
	"slices"
)

const (
	refusalsToSplit = 3

	// lookAhead bounds the messages among which a trial is chosen. The search goes further only
	// to find another account's.
	lookAhead = 10_000

	// maxDoubts is how many refused pings it takes to conclude that the receiver refuses all pings.
	maxDoubts = 12
)

// A hunt looks for the events at fault in a batch that was refused three times.
//
// It halves the batch until one message, the suspect, is refused alone. Each round then sends the
// suspect and a trial of a later message. If the trial is accepted the suspect is sent once more,
// since an outage may just have ended, and only a refusal of that buries it.
//
// The best trial is the first queued message of another account, which disturbs nobody's order. If
// all of those are refused, either the receiver is down, and order should be kept, or they are bad
// as well, and only a message out of order can free the queue. A ping tells the two apart.
type hunt struct {
	end  uint64 // the position after the refused batch
	span int    // one of this many oldest messages is at fault; 0 once it is buried
	next move

	suspect         string // the webhook-id that it has alone
	account, record uint64 // the suspect's
	searchFrom      uint64 // between the suspect and here, no message can serve as a trial
	lonely          bool   // nor could any other, when last searched
	vouched         bool   // the request before this one was a trial, and accepted

	trial   uint64          // its position
	refused map[uint64]bool // trials, by position
	doubts  int             // refused pings; maxDoubts once the receiver is taken to be up
}

type move uint8

const (
	sendOldest move = iota
	sendTrial
	sendPing
)

// takeVouch reports whether b is the suspect, sent straight after an accepted trial. It is called
// for every answer about the oldest messages, and ends the round before.
func (h *hunt) takeVouch(b *batch) bool {
	vouched := h.vouched && h.suspect == b.id
	h.vouched, h.lonely = false, false
	return vouched
}

// cleared notes that b was accepted, and reports whether that leaves nothing under suspicion.
func (h *hunt) cleared(b *batch) bool {
	if h.span == 0 {
		return b.end >= h.end
	}
	h.span -= b.events
	return h.span <= 0
}

// judgeRefusal handles a refusal of the oldest messages.
func (s *sender) judgeRefusal(b *batch) verdict {
	if s.hunt == nil {
		if s.refusals++; s.refusals < refusalsToSplit {
			return backOff
		}
		s.hunt = &hunt{end: b.end, refused: map[uint64]bool{}}
	}
	h := s.hunt
	if h.span = b.events; h.span > 1 {
		return goOn
	}
	if h.suspect != b.id {
		h.suspect, h.account, h.record, h.searchFrom = b.id, b.account, b.record, b.end
	}
	inOrder, outOfOrder := s.candidates()
	if len(inOrder)+len(outOfOrder) == 0 {
		h.lonely = true
		return backOff
	}
	h.choose(inOrder, outOfOrder)
	return goOn
}

func (s *sender) judgeTrial(b *batch, a answer) verdict {
	h := s.hunt
	h.next = sendOldest
	if a.OK {
		s.rememberAhead(b.trial)
		h.vouched = true
		return accepted
	}
	if a.refused() || a.Status == http.StatusRequestEntityTooLarge {
		h.refused[h.trial] = true
	}
	return backOff
}

func (h *hunt) judgePing(a answer) verdict {
	h.next = sendOldest
	if a.OK {
		h.doubts = maxDoubts
		return goOn
	}
	h.doubts++
	return backOff
}

// suspectHasCompany reports whether a trial has become possible, and if so ends the loneliness.
func (s *sender) suspectHasCompany() bool {
	inOrder, outOfOrder := s.candidates()
	s.hunt.lonely = len(inOrder)+len(outOfOrder) == 0
	return !s.hunt.lonely
}

// candidates lists the positions that could serve as a trial: never one with an earlier message
// about its record. Those in order are each the first of another account. The rest begin with
// other accounts' and end with the suspect's own.
func (s *sender) candidates() (inOrder, outOfOrder []uint64) {
	h := s.hunt
	accounts, records := map[uint64]bool{h.account: true}, map[[2]uint64]bool{{h.account, h.record}: true}
	var own []uint64
	read := 0
	s.queue.Peek(h.searchFrom, func(m Message) bool {
		record := [2]uint64{m.Account, m.Record}
		switch {
		case records[record] || s.wentAhead(m):
			if read == 0 {
				h.searchFrom = m.Position + 1
				return true
			}
		case !accounts[m.Account]:
			accounts[m.Account], records[record] = true, true
			inOrder = append(inOrder, m.Position)
		case m.Account != h.account:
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

// choose sets the next move, given at least one candidate.
func (h *hunt) choose(inOrder, outOfOrder []uint64) {
	switch {
	case h.pick(inOrder):
	case len(inOrder) > 0 && len(outOfOrder) > 0 && h.doubts < maxDoubts:
		clear(h.refused) // they may have met an outage
		h.next = sendPing
	case h.pick(outOfOrder):
	default:
		clear(h.refused)
		h.choose(inOrder, outOfOrder)
	}
}

// pick makes one of the candidates not yet refused the next trial. Each refusal doubles the number
// stepped over, so that a long run of bad events is crossed in a few rounds.
func (h *hunt) pick(candidates []uint64) bool {
	untried := slices.DeleteFunc(slices.Clone(candidates), func(at uint64) bool { return h.refused[at] })
	if len(untried) == 0 {
		return false
	}
	misses := min(len(candidates)-len(untried), 20)
	h.next, h.trial = sendTrial, untried[min((1<<misses)/4, len(untried)-1)]
	return true
}
