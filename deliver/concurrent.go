package deliver

import (
	"math"
	"slices"
	"time"
)

// These bound how far past its oldest unfinished message a sender looks for other accounts. They also
// bound the finished messages that it must remember.
const (
	minWindow = 1024
	maxWindow = 4096
)

// A window describes the unfinished messages near the head of a queue, so that choosing a batch need
// not read them again. It is only a cache, and may be dropped at any time.
type window struct {
	entries []windowEntry // by position
	next    uint64        // the first position that has not been read
}

type windowEntry struct {
	messageRef
	account  uint64
	queuedAt int64 // in Unix nanoseconds
	size     int32
	gap      bool
}

// remove takes out the messages of a batch. The window may be nil.
func (w *window) remove(b *batch) {
	if w == nil {
		return
	}
	parts := b.parts
	w.entries = slices.DeleteFunc(w.entries, func(e windowEntry) bool {
		for len(parts) > 0 && parts[0].position < e.Position {
			parts = parts[1:]
		}
		return len(parts) > 0 && parts[0].position == e.Position
	})
}

// updateWindow reads new messages into the window, and reports whether it has any.
func (s *sender) updateWindow(t *Target) bool {
	head, found := s.ackFinished()
	if !found {
		s.window = nil
		return false
	}
	if w := s.window; w == nil || len(w.entries) == 0 || w.entries[0].messageRef != head { // Messages may have expired.
		s.window = &window{}
	}
	w := s.window
	room := min(max(4*t.Concurrency*s.batchEvents(t), minWindow), maxWindow) - len(s.Finished)
	if len(w.entries) > 0 && len(w.entries) >= room {
		return true
	}
	s.queue.Peek(w.next, func(m Message) bool {
		w.next = m.Position + 1
		if _, finished := s.finishedEarly(m); finished {
			return true
		}
		w.entries = append(w.entries, windowEntry{
			messageRef: refOf(m), account: m.Account, queuedAt: m.At.UnixNano(), size: int32(len(m.Body)),
			gap: s.d.inspector != nil && s.d.inspector.IsGap(m.Body),
		})
		return len(w.entries) < room
	})
	return len(w.entries) > 0
}

// pick returns the oldest messages before the first gap of some accounts that are not busy. It takes
// all that it can of one account before it takes the next, to leave accounts for other batches.
func (w *window) pick(busy map[uint64]bool, most int) (picked []windowEntry) {
	entries := w.entries
	var accounts []uint64 // the one with the oldest message first
	counts := map[uint64]int{}
	for i, e := range entries {
		if e.gap || len(accounts) > 0 && counts[accounts[0]] >= most {
			entries = entries[:i]
			break
		}
		switch {
		case busy[e.account]:
		case counts[e.account] > 0:
			counts[e.account]++
		case len(accounts) < most:
			accounts, counts[e.account] = append(accounts, e.account), 1
		}
	}
	for _, account := range accounts {
		counts[account] = min(counts[account], most)
		most -= counts[account]
	}
	for _, e := range entries {
		if counts[e.account] > 0 {
			counts[e.account]--
			picked = append(picked, e)
		}
	}
	return picked
}

func (s *sender) busyAccounts() map[uint64]bool {
	s.d.mu.Lock()
	inFlight := slices.Clone(s.inFlight)
	s.d.mu.Unlock()
	busy := map[uint64]bool{}
	for _, b := range inFlight {
		for _, p := range b.parts {
			busy[p.account] = true
		}
	}
	return busy
}

// startConcurrent returns a batch that may join those in flight, and admits it. For a gap it waits
// until none is in flight, and returns an ordinary batch.
func (s *sender) startConcurrent(t *Target) (*batch, pause) {
	if !s.updateWindow(t) {
		return nil, pause{}
	}
	busy := s.busyAccounts()
	if s.window.entries[0].gap && len(busy) == 0 {
		return s.prepareNext(t)
	}
	s.filling = nil
	picked := s.window.pick(busy, s.batchEvents(t))
	if len(picked) == 0 {
		return nil, pause{}
	}
	positions, size := make([]uint64, len(picked)), envelopeSize(t)
	for i, e := range picked {
		positions[i], size = e.Position, size+int(e.size)+len(",")
	}
	full := len(picked) >= s.batchEvents(t) || size >= s.batchBytes(t)
	if waited := time.Since(time.Unix(0, picked[0].queuedAt)); !full && 0 <= waited && waited < t.MaxWait {
		return nil, pause{until: time.Now().Add(t.MaxWait - waited)}
	}

	defer s.endHugeBuild()
	b := s.buildBatch(t, positions, math.MaxUint64, len(positions))
	if b == nil { // The messages have just expired.
		s.window = nil
		return nil, s.planAgain()
	}
	b.concurrent = true
	if p, ok := s.prepare(b); !ok {
		return nil, p
	}
	// Admitting it under progressMu keeps it from starting after another batch has failed.
	if !s.admit(b) {
		s.d.bodies.release(b)
		return nil, s.planAgain()
	}
	s.rateAllowsAt = time.Now().Add(s.d.reserve(t, b.events)) // The next batch waits for this one's cost.
	return b, pause{}
}

// planAgain returns a pause that ends at once.
func (s *sender) planAgain() pause {
	s.d.mu.Lock()
	defer s.d.mu.Unlock()
	s.wakeLocked()
	return pause{ignoreNotify: true}
}

// handleConcurrentAnswer leaves a failed batch to be sent again alone, when none is in flight.
func (s *sender) handleConcurrentAnswer(b *batch, a answer) outcome {
	if a.OK {
		s.EventLimit.accepted(b.events, b.target.batchEvents(), a.Duration)
		s.finishScattered(b, b.events)
		return accepted
	}
	if a.timedOut() && len(s.FailedBatches) == 0 {
		s.EventLimit.timedOut(b.events, a.Duration, b.target.timeout())
	}
	positions := make([]uint64, b.events)
	for i, p := range b.parts {
		positions[i] = p.position
	}
	at, _ := slices.BinarySearchFunc(s.FailedBatches, positions, slices.Compare)
	s.FailedBatches = slices.Insert(s.FailedBatches, at, positions)
	return backOff
}
