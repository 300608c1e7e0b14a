package deliver

import (
	"cmp"
	"encoding/json"
	"hash/crc32"
	"slices"
	"time"
)

const (
	// maxSamples keeps the saved state small. Beyond it, the sample that is furthest along the queue is
	// forgotten, and so is delivered twice.
	maxSamples = 256

	// saveInterval spaces the saves of Finished while requests are in flight, since it can be long.
	saveInterval = 250 * time.Millisecond
)

// progress is a sender's place in its queue. It is guarded by sender.progressMu.
type progress struct {
	savedState
	refusals     refusalCount  // of the batch that ends at End
	search       *search       // nil unless a bad event is being looked for
	filling      *filling      // nil unless a batch is filling during MaxWait
	building     chan struct{} // the semaphore that it holds while it builds a huge batch; otherwise nil
	rateAllowsAt time.Time     // when the owner's rate limit allows the next batch
	window       *window       // nil unless batches are being sent concurrently
	saveAt       time.Time     // when Finished must be saved; zero if it need not be
}

// savedState is the part of progress that survives a restart. Its JSON keys are in existing databases.
type savedState struct {
	Generation   uint64        `json:"generation,omitempty"` // rewinds so far
	End          uint64        `json:"end,omitempty"`        // the position after the batch to send again; 0 if none
	SizeLimit    int           `json:"sizeLimit,omitempty"`  // bytes, learnt from a 413
	EventLimit   eventLimit    `json:"eventLimit,omitzero"`  // learnt from timeouts
	Failing      time.Duration `json:"failing,omitempty"`    // how long it has been failing, for GiveUpAfter
	FailingSince time.Time     `json:"failingSince,omitzero"`

	// Finished has the messages that are still queued only because older ones are not finished, by position.
	Finished []messageRef `json:"ahead,omitempty"`
	// FailedBatches has the positions of each concurrent batch that failed, and is still to be sent again.
	FailedBatches [][]uint64 `json:"failedBatches,omitempty"`
}

// A savedSender is all that is given to Queue.Save.
type savedSender struct {
	*savedState
	LastFailure *failure `json:"lastFailure,omitempty"`
	// Slow keeps it from competing with healthy endpoints after a restart, or on another node.
	Slow bool `json:"slow,omitempty"`
}

// A messageRef identifies a message. The checksum distinguishes it from a gap notice that has taken
// its position.
type messageRef struct {
	Position uint64 `json:"at"`
	Checksum uint32 `json:"sum"`
	Dead     bool   `json:"dead,omitempty"` // it became a dead letter
}

// delivered is what a finished message adds to the count of those delivered.
func (m messageRef) delivered() int {
	if m.Dead {
		return 0
	}
	return 1
}

func refOf(m Message) messageRef {
	return messageRef{Position: m.Position, Checksum: crc32.ChecksumIEEE(m.Body)}
}

func (s *sender) restore(state []byte) {
	if len(state) == 0 {
		return
	}
	saved := savedSender{savedState: &s.savedState}
	if err := json.Unmarshal(state, &saved); err != nil {
		s.savedState = savedState{} // At worst, some events are delivered twice.
		s.d.log.Warn("delivery state is unreadable, starting afresh", "subscription", s.target.ID, "error", err)
	}
	s.failingSince, s.lastFailure = s.FailingSince, saved.LastFailure
	if saved.Slow {
		s.speed = slow
	}
	if s.Failing > 0 {
		s.failingSince = cmp.Or(s.failingSince, time.Now().Add(-s.Failing)) // Earlier releases did not save it.
		s.speed = unanswered                                                // It may hang, and must not take the slots of the others that start now.
		s.retry = &retryState{clock: stopwatch{total: s.Failing}}
	}
	if !s.failingSince.IsZero() {
		s.d.failing[s.target.ID] = true
	}
}

// FinishedEarly reads what was given to Queue.Save, and returns the positions of the messages that are finished
// and are still queued only because older ones are not.
func FinishedEarly(saved []byte) (positions []uint64) {
	var state savedState
	_ = json.Unmarshal(saved, &state) // If it is unreadable, the messages will be sent again.
	for _, m := range state.Finished {
		positions = append(positions, m.Position)
	}
	return positions
}

func (s *sender) save() {
	s.d.mu.Lock()
	saved := savedSender{&s.savedState, s.lastFailure, s.speed >= slow}
	s.d.mu.Unlock()
	state, _ := json.Marshal(saved) // It has only plain fields, which cannot fail.
	s.queue.Save(state)
	s.saveAt = time.Time{}
}

// saveIfDue returns when to call it again, or zero. The end of the last request in flight makes a
// save due, so that a clean stop loses none.
func (s *sender) saveIfDue() time.Time {
	if s.saveAt.IsZero() {
		return s.saveAt
	}
	s.d.mu.Lock()
	idle := len(s.inFlight) == 0
	s.d.mu.Unlock()
	if idle || !time.Now().Before(s.saveAt) {
		s.save()
	}
	return s.saveAt
}

// forgetBatch lets the next batch start afresh.
func (p *progress) forgetBatch() {
	p.End, p.refusals, p.search, p.filling = 0, refusalCount{}, nil, nil
}

func (p *progress) findFinished(position uint64) (int, bool) {
	return slices.BinarySearchFunc(p.Finished, position, func(m messageRef, at uint64) int { return cmp.Compare(m.Position, at) })
}

func (p *progress) finishedEarly(m Message) (messageRef, bool) {
	i, found := p.findFinished(m.Position)
	if !found {
		return messageRef{}, false
	}
	return p.Finished[i], p.Finished[i].Checksum == refOf(m).Checksum
}

func (p *progress) remember(m messageRef) {
	if i, found := p.findFinished(m.Position); found {
		p.Finished[i] = m
	} else {
		p.Finished = slices.Insert(p.Finished, i, m)
	}
}

func (p *progress) rememberSample(b *batch) {
	most := maxSamples
	if b.target.Concurrency > 1 || b.target.Format != nil || len(p.Finished) > maxSamples {
		most += maxWindow
	}
	p.remember(b.sample)
	p.Finished = p.Finished[:min(len(p.Finished), most)]
}

// ack finishes with the messages of b. The first few were delivered, and any other is a dead letter.
func (s *sender) ack(b *batch, delivered int) {
	if b.scattered {
		s.finishScattered(b, delivered)
	} else {
		s.ackBefore(b.end, delivered+b.skipped)
	}
	s.End = 0
	s.resetRefusals()
}

func (s *sender) ackBefore(end uint64, delivered int) {
	s.queue.Ack(end-1, delivered)
	passed, _ := s.findFinished(end)
	s.Finished = s.Finished[passed:]
	if len(s.Finished) == 0 {
		s.Finished = nil
	}
}

func (s *sender) finishScattered(b *batch, delivered int) {
	for i, p := range b.parts {
		s.remember(messageRef{Position: p.position, Checksum: p.checksum, Dead: i >= delivered})
	}
	s.window.remove(b)
	if !b.concurrent && len(s.FailedBatches) > 0 {
		sent, _ := slices.BinarySearch(s.FailedBatches[0], b.end)
		if s.FailedBatches[0] = s.FailedBatches[0][sent:]; len(s.FailedBatches[0]) == 0 {
			s.FailedBatches = s.FailedBatches[1:]
			s.forgetBatch()
		}
	}
	s.ackFinished()
	if s.Finished != nil && s.saveAt.IsZero() {
		s.saveAt = time.Now().Add(saveInterval)
	}
}

// ackFinished acknowledges the finished messages at the head of the queue, and returns the next
// message, if there is one.
func (s *sender) ackFinished() (head messageRef, found bool) {
	var end uint64
	var delivered int
	s.queue.Peek(0, func(m Message) bool {
		ref, finished := s.finishedEarly(m)
		if finished {
			end, delivered = m.Position+1, delivered+ref.delivered()
		} else {
			head, found = refOf(m), true
		}
		return finished
	})
	if end > 0 {
		s.ackBefore(end, delivered)
	}
	return head, found
}

// resetRefusals starts the count for a new batch. A search keeps the count, since it shows whether
// any refusal was ambiguous.
func (p *progress) resetRefusals() {
	if p.search == nil {
		p.refusals = refusalCount{}
	}
}

// deadLetter finishes with a batch of one message, which was refused.
func (s *sender) deadLetter(b *batch, a answer) {
	s.bury(b, a.Attempt)
	s.ack(b, 0)
	if s.search != nil {
		s.search.span = 0
	}
}

// bury copies the last message of b to the dead letters.
func (s *sender) bury(b *batch, a Attempt) {
	s.queue.Bury(b.parts[b.events-1].position, a)
	s.d.dead.Add(1)
	s.d.log.Warn("event moved to the dead letters", "subscription", b.target.ID, "webhook", b.id, "status", a.Status)
}
