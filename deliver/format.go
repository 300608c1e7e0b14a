package deliver

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"net/http"
	"time"
)

const (
	// slotGrace is how long a sender may keep a slot while its Format is at work.
	slotGrace = 10 * time.Millisecond

	// roomInterval is how often a sender looks whether there is memory for a large batch.
	roomInterval = 250 * time.Millisecond
)

// A Format makes a target's requests from its messages. It must be safe for concurrent use.
type Format interface {
	// Key differs between Formats that would render the same messages differently.
	Key() string
	// Render makes one request from the first of messages, and takes at least one. If it returns
	// Events, more than one must fit in maxBytes. It may wait until ctx ends, and that delays only its
	// target. A retry repeats the result, as long as the Dispatcher has had the memory to keep it.
	Render(ctx context.Context, messages []Message, maxBytes int) Rendered
	// Ping makes the request of [Dispatcher.Ping]. The zero Rendered means the usual one.
	Ping(ctx context.Context) Rendered
	// ReadAnswer is called for every answer, with at most 4 KiB of its body.
	ReadAnswer(status int, header http.Header, body []byte) Advice
}

// Rendered is what a [Format] made of some messages. At most one of Events, Body and Err is set. If
// none is, the messages count as delivered without a request.
type Rendered struct {
	Taken int // how many of the messages it stands for

	Events      [][]byte // take the place of the messages' bodies in the usual request
	Body        []byte   // is the whole request
	ContentType string   // is required with Body
	Err         error    // makes the last message taken a dead letter, and the others count as delivered
}

// Advice is what a [Format] reads in an answer, beyond its status.
type Advice struct {
	Wait        time.Duration // before the next request, even after a success
	Gone        string        // if not empty, why a failure disables the target
	RenderAgain bool          // the retry is to be rendered anew
}

// rendering is the part of a batch that is about its Format.
type rendering struct {
	messages    []Message // nil once they are rendered
	contentType string    // empty for the usual body
	key         renderedKey
	reserved    int64 // its share of bodyMemory.rendering
	discarded   bool  // it will not be sent again
}

// render gives b its body, and leaves out the messages that the Format did not take. It returns a
// pause instead if b is not to be sent now. It unlocks progressMu while the Format is at work.
func (s *sender) render(b *batch) (_ pause, ok bool) {
	s.endHugeBuild()
	noRoom := pause{until: time.Now().Add(roomInterval), ignoreNotify: true}
	if !s.d.bodies.unsent.restore(b) {
		if !s.reserveMemory(b) {
			return noRoom, false
		}
		r, current := s.callFormat(b)
		if current {
			b.take(r)
		}
		if b.discarded = b.body == nil; b.discarded {
			if current {
				s.finishUnsent(b, r.Err)
			}
			s.d.bodies.release(b)
			return s.planAgain(), false
		}
	}
	b.messages = nil
	if !s.reserveMemory(b) {
		s.d.bodies.release(b)
		return noRoom, false
	}
	return pause{}, true
}

// callFormat reports false if something has happened meanwhile that calls for a new plan.
func (s *sender) callFormat(b *batch) (_ Rendered, current bool) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	s.d.mu.Lock()
	s.stopRendering = cancel
	stopped, hasSlot := s.stoppedLocked(), s.slot != nil
	s.d.mu.Unlock()
	if stopped {
		return Rendered{}, false
	}
	if hasSlot {
		defer time.AfterFunc(slotGrace, func() {
			s.d.mu.Lock()
			defer s.d.mu.Unlock()
			if s.stopRendering != nil {
				s.dropSlotLocked()
			}
		}).Stop()
	}

	maxBytes := s.batchBytes(b.target) - envelopeSize(b.target) - (b.events-1)*len(",")
	s.progressMu.Unlock()
	r := b.target.Format.Render(ctx, b.messages, maxBytes)
	s.progressMu.Lock()

	s.d.mu.Lock()
	defer s.d.mu.Unlock()
	s.stopRendering = nil
	otherFailed := b.concurrent && len(s.FailedBatches) > 0
	return r, !s.stoppedLocked() && s.target == b.target && s.Generation == b.generation && !otherFailed
}

func (s *sender) stopRenderingLocked() {
	if s.stopRendering != nil {
		s.stopRendering()
	}
}

// take cuts b to the messages that r stands for, and gives it r's body, if there is one.
func (b *batch) take(r Rendered) {
	if r.Taken < b.events {
		b.events, b.parts, b.scattered = r.Taken, b.parts[:r.Taken], b.scattered || b.skipped > 0
	}
	last := b.messages[b.events-1]
	b.end, b.account, b.record, b.key = last.Position+1, last.Account, last.Record, keyOf(b)
	switch {
	case r.Events != nil:
		b.body = envelope(b.target, typeEvents, last.At, "", bytes.Join(r.Events, []byte(",")))
		b.id = webhookID(b.generation, b.body)
	case r.Body != nil:
		// Different events can give the same body, which a receiver must not drop as a repeat.
		h := sha256.New()
		h.Write(fmt.Appendf(nil, "%q %d %d ", b.target.ID, b.generation, b.events))
		for _, p := range b.parts {
			h.Write(binary.BigEndian.AppendUint64(nil, p.position))
		}
		h.Write(r.Body)
		b.body, b.contentType, b.id = r.Body, r.ContentType, formatID(h.Sum(nil))
	}
	b.size = len(b.body)
}

// finishUnsent finishes with a batch that needs no request. That says nothing about the receiver.
func (s *sender) finishUnsent(b *batch, err error) {
	delivered, changesState := b.events, s.End != 0 || s.search != nil || len(s.FailedBatches) > 0
	if err != nil {
		a := Attempt{Type: typeEvents, Time: time.Now(), Events: 1, Error: s.d.describe(err, b.target)}.withEvents(b.parts[b.events-1:])
		s.queue.Log(a)
		s.bury(b, a)
		delivered, changesState = delivered-1, changesState || b.scattered
	}
	s.d.delivered.Add(uint64(delivered))
	if sr := s.search; sr != nil && sr.next == sendSample {
		b.sample.Dead = err != nil
		s.rememberSample(b)
		if sr.next = sendOldest; len(s.Finished) < maxWindow {
			if inOrder, outOfOrder := s.candidates(); !sr.blocker.noSample {
				sr.choose(inOrder, outOfOrder)
			}
		}
		if sr.next == sendPing {
			sr.next = sendOldest
		}
	} else {
		if sr != nil && sr.noteAccepted(b) {
			s.search = nil
		}
		s.ack(b, delivered)
	}
	if changesState {
		s.save()
	}
}
