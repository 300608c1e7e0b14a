package deliver

import (
	"bytes"
	"cmp"
	"math"
	"net/http"
	"sync"
	"time"
)

// A batch is one request.
type batch struct {
	target *Target
	kind   string // the body's type
	id     string
	events int
	size   int // of the body, in bytes

	body   []byte  // nil once stream has replaced it
	parts  []part  // its events
	stream *stream // nil while the body is in memory

	header  http.Header // set by prepare
	signErr error

	generation      uint64     // savedState.Generation when it was built
	end             uint64     // the position after its last message
	skipped         int        // messages before end that are left out, because they were delivered as samples
	account, record uint64     // of its last message
	sample          messageRef // set only if the batch is a sample
}

// filling counts the messages of a batch that is not full yet, so that each is read only once
// during MaxWait.
type filling struct {
	next         uint64 // the first position that is not counted
	events, size int
	due          time.Time
}

var scratch = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// nextBatch returns what is to be sent, or the pause until something is: the zero pause if the
// queue is empty.
func (s *sender) nextBatch(t *Target) (*batch, pause) {
	if time.Now().Before(s.rateAllowsAt) {
		return nil, pause{until: s.rateAllowsAt, ignoreNotify: true}
	}
	if s.End != 0 || s.search != nil {
		if b := s.resume(t); b != nil {
			return b, pause{}
		}
		s.forgetBatch() // Its messages have been delivered or have expired.
	}
	if due, ready := s.fill(t); !ready {
		return nil, pause{until: due}
	}
	s.filling = nil
	b := s.oldestBatch(t, math.MaxUint64, s.batchEvents(t))
	if b == nil {
		return nil, pause{}
	}
	if delay := s.d.reserve(t, b.events); delay > 0 {
		s.End, s.rateAllowsAt = b.end, time.Now().Add(delay)
		return nil, pause{until: s.rateAllowsAt, ignoreNotify: true}
	}
	return b, pause{}
}

// resume returns the next request for a batch that is unfinished: the same batch, a part of it, a
// sample or a ping. It returns nil if none of its messages is left.
func (s *sender) resume(t *Target) *batch {
	sr := s.search
	if sr == nil {
		return s.oldestBatch(t, s.End, s.batchEvents(t))
	}
	switch sr.next {
	case sendPing:
		b := emptyBatch(t, typePing, "")
		b.generation = s.Generation
		return b
	case sendSample:
		if b := s.sampleBatch(t, sr.sample); b != nil {
			return b
		}
		sr.next = sendOldest
	}
	events := s.batchEvents(t)
	if sr.span > 0 && s.splitting() {
		events = min(events, max(1, sr.span/2))
	}
	return s.oldestBatch(t, cmp.Or(s.End, sr.end), events)
}

// fill reports whether the next batch may be sent, and otherwise when. The time is zero if the queue
// is empty.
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
		full = f.events >= s.batchEvents(t) || f.size >= s.batchBytes(t)
		return !full
	})
	if f.events == 0 {
		s.filling = nil
		return time.Time{}, false
	}
	return f.due, full || !time.Now().Before(f.due)
}

func (s *sender) batchEvents(t *Target) int {
	return s.EventLimit.of(t.batchEvents())
}

func (s *sender) batchBytes(t *Target) int {
	return min(t.MaxBytes, cmp.Or(s.SizeLimit, t.MaxBytes))
}

// oldestBatch builds a batch from the head of the queue, stopping before the position end. It returns
// nil if there is nothing to send there.
func (s *sender) oldestBatch(t *Target, end uint64, maxEvents int) *batch {
	b, huge := s.readOldest(t, end, maxEvents)
	if huge {
		s.beginHugeBuild()
		b, _ = s.readOldest(t, end, maxEvents)
	}
	return b
}

// readOldest does the work of oldestBatch. It gives up on a huge batch unless beginHugeBuild came first.
func (s *sender) readOldest(t *Target, end uint64, maxEvents int) (_ *batch, huge bool) {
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
		case s.deliveredAsSample(m):
			if passed++; b.events == 0 {
				b.end, b.skipped = m.Position+1, passed
			}
			return true
		case b.events == 0:
			room = s.batchBytes(t) - envelopeSize(t)
		case events.Len()+len(",")+len(m.Body) > room:
			return false
		default:
			events.WriteByte(',')
		}
		if s.building == nil && events.Len()+len(m.Body) > hugeBody {
			huge = true
			return false
		}
		events.Write(m.Body)
		b.parts = append(b.parts, part{position: m.Position, size: len(m.Body)})
		last, b.events, b.end, b.skipped = m, b.events+1, m.Position+1, passed
		return b.events < maxEvents
	})
	if huge {
		return nil, true
	}
	if b.events > 0 {
		return b.withBody(last, events.Bytes()), false
	}
	if b.skipped > 0 {
		s.ack(&b, 0)
		s.save()
	}
	return nil, false
}

// sampleBatch builds a batch of the one message at a position. It returns nil if that has expired.
func (s *sender) sampleBatch(t *Target, position uint64) (b *batch) {
	s.beginHugeBuild() // Samples are too rare to be worth finding out their size first.
	s.queue.Peek(position, func(m Message) bool {
		if m.Position == position {
			parts := []part{{position: position, size: len(m.Body)}}
			b = batch{target: t, generation: s.Generation, events: 1, parts: parts, sample: refOf(m)}.withBody(m, m.Body)
		}
		return false
	})
	return b
}

// withBody completes a batch from its events, which are joined by commas. The body is a copy, because
// the transport may go on reading it after the answer has come.
func (b batch) withBody(last Message, events []byte) *batch {
	b.kind, b.account, b.record = typeEvents, last.Account, last.Record
	b.body = envelope(b.target, typeEvents, last.At, "", events)
	b.id, b.size = webhookID(b.generation, b.body), len(b.body)
	return &b
}
