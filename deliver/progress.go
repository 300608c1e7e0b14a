package deliver

import (
	"cmp"
	"encoding/json"
	"hash/crc32"
	"slices"
	"time"
)

// maxSamples keeps the saved state small. Beyond it, the sample that is furthest along the queue is
// forgotten, and so is delivered twice.
const maxSamples = 256

// progress is a sender's place in its queue. It is guarded by sender.progressMu.
type progress struct {
	savedState
	refusals     refusalCount  // of the batch that ends at End
	search       *search       // nil unless a bad event is being looked for
	filling      *filling      // nil unless a batch is filling during MaxWait
	building     chan struct{} // the semaphore that it holds while it builds a huge batch; otherwise nil
	rateAllowsAt time.Time     // when the owner's rate limit allows the next batch
}

// savedState is the part of progress that survives a restart. Its JSON keys are in existing databases.
type savedState struct {
	Generation uint64        `json:"generation,omitempty"` // rewinds so far
	End        uint64        `json:"end,omitempty"`        // the position after the batch to send again; 0 if none
	SizeLimit  int           `json:"sizeLimit,omitempty"`  // bytes, learnt from a 413
	EventLimit eventLimit    `json:"eventLimit,omitzero"`  // learnt from timeouts
	Failing    time.Duration `json:"failing,omitempty"`    // how long it has been failing, for GiveUpAfter
	Samples    []messageRef  `json:"ahead,omitempty"`      // samples that were delivered and are still queued, by position
}

// A messageRef identifies a message. The checksum distinguishes it from a gap notice that has taken
// its position.
type messageRef struct {
	Position uint64 `json:"at"`
	Checksum uint32 `json:"sum"`
}

func refOf(m Message) messageRef { return messageRef{m.Position, crc32.ChecksumIEEE(m.Body)} }

func (s *sender) restore(state []byte) {
	if len(state) == 0 {
		return
	}
	if err := json.Unmarshal(state, &s.savedState); err != nil {
		s.savedState = savedState{} // At worst, some events are delivered twice.
		s.d.log.Warn("delivery state is unreadable, starting afresh", "subscription", s.target.ID, "error", err)
	}
	if s.Failing > 0 {
		s.speed = unanswered // It may hang, and must not take the slots of the others that start now.
		s.retry = &retryState{clock: stopwatch{total: s.Failing}}
	}
}

func (s *sender) save() {
	state, _ := json.Marshal(s.savedState) // Encoding numbers cannot fail.
	s.queue.Save(state)
}

// forgetBatch lets the next batch start afresh.
func (p *progress) forgetBatch() {
	p.End, p.refusals, p.search, p.filling = 0, refusalCount{}, nil, nil
}

func (p *progress) findSample(position uint64) (int, bool) {
	return slices.BinarySearchFunc(p.Samples, position, func(m messageRef, at uint64) int { return cmp.Compare(m.Position, at) })
}

func (p *progress) deliveredAsSample(m Message) bool {
	i, found := p.findSample(m.Position)
	return found && p.Samples[i] == refOf(m)
}

func (p *progress) rememberSample(m messageRef) {
	if i, found := p.findSample(m.Position); found {
		p.Samples[i] = m
	} else {
		p.Samples = slices.Insert(p.Samples, i, m)
	}
	p.Samples = p.Samples[:min(len(p.Samples), maxSamples)]
}

// ack acknowledges every message up to the end of b.
func (s *sender) ack(b *batch, delivered int) {
	s.queue.Ack(b.end-1, delivered+b.skipped)
	passed, _ := s.findSample(b.end)
	s.Samples = s.Samples[passed:]
	if len(s.Samples) == 0 {
		s.Samples = nil
	}
	s.End = 0
	s.resetRefusals()
}

// resetRefusals starts the count for a new batch. A search keeps the count, since it shows whether
// any refusal was ambiguous.
func (p *progress) resetRefusals() {
	if p.search == nil {
		p.refusals = refusalCount{}
	}
}

func (s *sender) deadLetter(b *batch, a answer) {
	s.queue.Bury(b.end-1, a.Attempt)
	s.ack(b, 0)
	if s.search != nil {
		s.search.span = 0
	}
	s.d.dead.Add(1)
	s.d.log.Warn("event moved to the dead letters", "subscription", b.target.ID, "webhook", b.id, "status", a.Status)
}
