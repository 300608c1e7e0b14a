package deliver

import (
	"bytes"
	"cmp"
	"math"
	"sync"
	"time"
)

// A batch is one request, ready to sign.
type batch struct {
	target *Target
	kind   string // the body's type
	id     string
	body   []byte
	events int

	generation      uint64
	end             uint64 // the position after its last message
	passedOver      int    // messages before end that had been delivered by trial
	account, record uint64 // of its last message
	trial           mark
}

// filling counts a batch that is waiting out MaxWait, so that each message is read only once.
type filling struct {
	next         uint64
	events, size int
	due          time.Time
}

var scratch = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// nextBatch returns what is to be sent, or the pause until something is: the zero pause if the
// queue is empty.
func (s *sender) nextBatch(t *Target) (*batch, pause) {
	if time.Now().Before(s.paceAt) {
		return nil, pause{until: s.paceAt, deaf: true}
	}
	if s.End != 0 || s.hunt != nil {
		if b := s.resume(t); b != nil {
			return b, pause{}
		}
		s.forgetBatch() // finished, or expired
	}
	if due, ready := s.fill(t); !ready {
		return nil, pause{until: due}
	}
	s.filling = nil
	b := s.oldest(t, math.MaxUint64, t.batchEvents())
	if b == nil {
		return nil, pause{}
	}
	if delay := s.d.reserve(t, b.events); delay > 0 {
		s.End, s.paceAt = b.end, time.Now().Add(delay)
		return nil, pause{until: s.paceAt, deaf: true}
	}
	return b, pause{}
}

// resume carries on with a batch that was begun: the same again, a part of it, or a trial.
func (s *sender) resume(t *Target) *batch {
	h := s.hunt
	if h == nil {
		return s.oldest(t, s.End, t.batchEvents())
	}
	switch h.next {
	case sendPing:
		b := emptyBatch(t, typePing, "")
		b.generation = s.Generation
		return b
	case sendTrial:
		if b := s.alone(t, h.trial); b != nil {
			return b
		}
		h.next = sendOldest
	}
	events := t.batchEvents()
	if h.span > 0 {
		events = max(1, h.span/2)
	}
	return s.oldest(t, cmp.Or(s.End, h.end), events)
}

// fill reports whether the next batch may leave, and if not when it will: never, if it is empty.
func (s *sender) fill(t *Target) (due time.Time, ready bool) {
	if t.MaxWait <= 0 {
		return time.Time{}, true
	}
	if s.filling == nil {
		s.filling = &filling{size: envelopeSize(t) - len(",")}
	}
	f, full := s.filling, false
	s.queue.Peek(f.next, func(m Message) bool {
		if f.events == 0 {
			f.due = time.Now().Add(t.MaxWait - max(0, time.Since(m.At)))
		}
		f.next, f.events, f.size = m.Position+1, f.events+1, f.size+len(",")+len(m.Body)
		full = f.events >= t.batchEvents() || f.size >= s.batchBytes(t)
		return !full
	})
	if f.events == 0 {
		s.filling = nil
		return time.Time{}, false
	}
	return f.due, full || !time.Now().Before(f.due)
}

func (s *sender) batchBytes(t *Target) int {
	return min(t.MaxBytes, cmp.Or(s.SizeLimit, t.MaxBytes))
}

// oldest builds a batch from the head of the queue, stopping before the position end. It returns
// nil if there is nothing to send there.
func (s *sender) oldest(t *Target, end uint64, maxEvents int) *batch {
	events := scratch.Get().(*bytes.Buffer)
	defer scratch.Put(events)
	events.Reset()

	b := batch{target: t, generation: s.Generation}
	var room, passed int
	var last Message
	s.queue.Peek(0, func(m Message) bool {
		switch {
		case m.Position >= end:
			return false
		case s.wentAhead(m):
			if passed++; b.events == 0 {
				b.end, b.passedOver = m.Position+1, passed
			}
			return true
		case b.events == 0:
			room = s.batchBytes(t) - envelopeSize(t)
		case events.Len()+len(",")+len(m.Body) > room:
			return false
		default:
			events.WriteByte(',')
		}
		events.Write(m.Body)
		last, b.events, b.end, b.passedOver = m, b.events+1, m.Position+1, passed
		return b.events < maxEvents
	})
	if b.events > 0 {
		return b.seal(last, events.Bytes())
	}
	if b.passedOver > 0 {
		s.ack(&b, 0)
		s.save()
	}
	return nil
}

// alone builds a batch of the message at a position, or nil if it has expired.
func (s *sender) alone(t *Target, position uint64) (b *batch) {
	s.queue.Peek(position, func(m Message) bool {
		if m.Position == position {
			b = batch{target: t, generation: s.Generation, events: 1, trial: markOf(m)}.seal(m, m.Body)
		}
		return false
	})
	return b
}

// seal completes a batch from its events, joined by commas. The body is its own copy, since the
// transport may go on reading it after the answer has come.
func (b batch) seal(last Message, events []byte) *batch {
	b.kind, b.account, b.record = typeEvents, last.Account, last.Record
	b.body = envelope(b.target, typeEvents, last.At, "", events)
	b.id = webhookID(b.generation, b.body)
	return &b
}
