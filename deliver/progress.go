package deliver

import (
	"cmp"
	"encoding/json"
	"hash/crc32"
	"net/http"
	"slices"
	"time"
)

// maxAhead keeps the saved state small. Past it, the furthest message is forgotten, and sent again.
const maxAhead = 256

// progress is where a sender stands in its queue. Guarded by sender.work.
type progress struct {
	saved
	refusals int      // of the batch that ends at End
	hunt     *hunt    // nil unless a refused batch is being split
	filling  *filling // nil unless a batch is waiting out MaxWait
	paceAt   time.Time
}

// saved is the part of progress that survives a restart.
type saved struct {
	Generation uint64        `json:"generation,omitempty"` // rewinds so far
	End        uint64        `json:"end,omitempty"`        // the position after the batch to send again; 0 if none
	SizeLimit  int           `json:"sizeLimit,omitempty"`  // bytes, learnt from a 413
	Failing    time.Duration `json:"failing,omitempty"`    // towards GiveUpAfter
	Ahead      []mark        `json:"ahead,omitempty"`      // delivered by trial and still queued, by position
}

// A mark names a message. The checksum tells it from a gap notice that has taken its position.
type mark struct {
	Position uint64 `json:"at"`
	Checksum uint32 `json:"sum"`
}

func markOf(m Message) mark { return mark{m.Position, crc32.ChecksumIEEE(m.Body)} }

func (s *sender) restore(state []byte) {
	if len(state) == 0 {
		return
	}
	if err := json.Unmarshal(state, &s.saved); err != nil {
		s.saved = saved{} // which costs a duplicate at worst
		s.d.log.Warn("delivery state is unreadable, starting afresh", "subscription", s.target.ID, "error", err)
	}
	if s.Failing > 0 {
		s.trouble = &trouble{clock: stopwatch{total: s.Failing}}
	}
}

func (s *sender) save() {
	state, _ := json.Marshal(s.saved) // only numbers
	s.queue.Save(state)
}

// forgetBatch lets the next batch start afresh.
func (p *progress) forgetBatch() {
	p.End, p.refusals, p.hunt, p.filling = 0, 0, nil, nil
}

func (p *progress) findAhead(position uint64) (int, bool) {
	return slices.BinarySearchFunc(p.Ahead, position, func(m mark, at uint64) int { return cmp.Compare(m.Position, at) })
}

func (p *progress) wentAhead(m Message) bool {
	i, found := p.findAhead(m.Position)
	return found && p.Ahead[i] == markOf(m)
}

func (p *progress) rememberAhead(m mark) {
	if i, found := p.findAhead(m.Position); found {
		p.Ahead[i] = m
	} else {
		p.Ahead = slices.Insert(p.Ahead, i, m)
	}
	p.Ahead = p.Ahead[:min(len(p.Ahead), maxAhead)]
}

// ack finishes with the queue up to the end of b.
func (s *sender) ack(b *batch, delivered int) {
	s.queue.Ack(b.end-1, delivered+b.passedOver)
	passed, _ := s.findAhead(b.end)
	if s.Ahead = s.Ahead[passed:]; len(s.Ahead) == 0 {
		s.Ahead = nil
	}
	s.End, s.refusals = 0, 0
}

func (s *sender) bury(b *batch, a answer) {
	s.queue.Bury(b.end-1, a.Attempt)
	s.ack(b, 0)
	s.d.dead.Add(1)
	s.d.log.Warn("event moved to the dead letters", "subscription", b.target.ID, "webhook", b.id, "status", a.Status)
}

// A verdict is what an answer means for the next request.
type verdict uint8

const (
	accepted verdict = iota // events were delivered
	goOn                    // something else is to be tried at once
	backOff
)

// settle acts on the answer to b, and returns a reason if the subscription is to be disabled.
func (s *sender) settle(b *batch, a answer) (reason string) {
	s.work.Lock()
	defer s.work.Unlock()
	routine := a.OK && s.End == 0 && s.Failing == 0 && s.Ahead == nil && s.hunt == nil
	if a.OK {
		s.d.delivered.Add(uint64(b.events))
	}

	s.d.mu.Lock()
	removed, moved := s.removed, s.target.URL != b.target.URL
	s.d.mu.Unlock()
	if removed || moved && !a.OK {
		return ""
	}
	s.Failing, reason = s.reschedule(b, a, s.judge(b, a))
	if !routine {
		s.save()
	}
	return reason
}

// judge moves the sender's progress on by one answer.
func (s *sender) judge(b *batch, a answer) verdict {
	switch {
	case b.generation != s.Generation: // the queue was rewound under it
		if a.OK {
			return accepted
		}
		return backOff
	case s.hunt != nil && s.hunt.next == sendTrial:
		return s.judgeTrial(b, a)
	case s.hunt != nil && s.hunt.next == sendPing:
		return s.hunt.judgePing(a)
	}

	vouched := s.hunt != nil && s.hunt.takeVouch(b)
	s.End = b.end
	switch {
	case a.OK:
		s.ack(b, b.events)
		if s.hunt != nil && s.hunt.cleared(b) {
			s.hunt = nil
		}
		return accepted
	case a.Status == http.StatusRequestEntityTooLarge && b.events > 1:
		s.SizeLimit, s.refusals = (len(b.body)+envelopeSize(b.target))/2, 0 // half of the events
		return goOn
	case a.Status == http.StatusRequestEntityTooLarge, a.refused() && vouched:
		s.bury(b, a)
		if s.hunt != nil {
			s.hunt.span = 0
		}
		return goOn
	case a.refused():
		return s.judgeRefusal(b)
	default:
		return backOff
	}
}
