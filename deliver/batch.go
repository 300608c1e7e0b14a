package deliver

import (
	"bytes"
	"cmp"
	"context"
	"hash/crc32"
	"math"
	"net/http"
	"strings"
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

	rendering // used only if the target has a Format

	header  http.Header // set by prepare
	signErr error

	// These are set by admit.
	ctx    context.Context
	cancel context.CancelCauseFunc
	slot   *slot

	generation      uint64     // savedState.Generation when it was built
	end             uint64     // the position after its last message
	skipped         int        // messages before end that are left out, because they were delivered early
	scattered       bool       // some of the messages before end may be neither in it nor finished
	concurrent      bool       // other batches may be in flight with it
	account, record uint64     // of its last message
	sample          messageRef // set only if the batch is a sample
}

// A part is one event of a body.
type part struct {
	id       string
	position uint64
	account  uint64
	size     int
	checksum uint32 // as in a messageRef; set only if the batch is scattered or has a Format
	hash     uint64 // of the event; set only in a stream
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
	for s.End != 0 || s.search != nil || len(s.FailedBatches) > 0 {
		if b := s.resume(t); b != nil {
			return b, pause{}
		}
		s.forgetBatch() // Its messages have been delivered or have expired.
		if len(s.FailedBatches) > 0 {
			s.FailedBatches = s.FailedBatches[1:]
		}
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
		return s.oldestBatch(t, cmp.Or(s.End, math.MaxUint64), s.batchEvents(t))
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

// oldestBatch builds a batch from the head of the first failed batch, or else of the queue, stopping
// before the position end. It returns nil if there is nothing to send there.
func (s *sender) oldestBatch(t *Target, end uint64, maxEvents int) *batch {
	if len(s.FailedBatches) > 0 {
		return s.buildBatch(t, s.FailedBatches[0], end, maxEvents)
	}
	return s.buildBatch(t, nil, end, maxEvents)
}

// buildBatch takes the oldest of the messages at some positions, or of all if positions is nil.
func (s *sender) buildBatch(t *Target, positions []uint64, end uint64, maxEvents int) *batch {
	b, huge := s.readBatch(t, positions, end, maxEvents)
	if huge {
		s.beginHugeBuild()
		b, _ = s.readBatch(t, positions, end, maxEvents)
	}
	return b
}

// peekAt visits the messages at ascending positions that have not expired, or all if positions is nil.
func (s *sender) peekAt(positions []uint64, visit func(Message) bool) {
	if positions == nil {
		s.queue.Peek(0, visit)
	}
	for more := true; more && len(positions) > 0; {
		from := positions[0]
		positions = positions[1:]
		s.queue.Peek(from, func(m Message) bool {
			if m.Position != from {
				return false
			}
			if more = visit(m); !more || len(positions) == 0 || positions[0] != from+1 {
				return false
			}
			from, positions = positions[0], positions[1:]
			return true
		})
	}
}

// readBatch does the work of buildBatch. It gives up on a huge batch unless beginHugeBuild came first.
func (s *sender) readBatch(t *Target, positions []uint64, end uint64, maxEvents int) (_ *batch, huge bool) {
	events := scratch.Get().(*bytes.Buffer)
	defer scratch.Put(events)
	events.Reset()

	b := &batch{target: t, generation: s.Generation, scattered: positions != nil}
	maxBytes := s.batchBytes(t)
	if t.Format != nil && s.End == 0 && len(s.FailedBatches) == 0 && !s.hasRoomToRender() {
		maxBytes = min(maxBytes, smallBody)
	}
	var room, passed int
	var last Message
	s.peekAt(positions, func(m Message) bool {
		ref, finished := s.finishedEarly(m)
		switch {
		case m.Position >= end:
			return false
		case finished:
			if passed += ref.delivered(); b.events == 0 {
				b.end, b.skipped = m.Position+1, passed
			}
			return true
		case b.events == 0:
			room = maxBytes - envelopeSize(t)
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
		b.add(m)
		last, b.end, b.skipped = m, m.Position+1, passed
		return b.events < maxEvents
	})
	if huge {
		return nil, true
	}
	if b.events > 0 {
		b.setBody(last, events.Bytes())
		return b, false
	}
	if b.end > 0 && !b.scattered {
		s.ack(b, 0)
		s.save()
	}
	return nil, false
}

// sampleBatch builds a batch of the one message at a position. It returns nil if that has expired.
func (s *sender) sampleBatch(t *Target, position uint64) (b *batch) {
	s.beginHugeBuild() // Samples are too rare to be worth finding out their size first.
	s.queue.Peek(position, func(m Message) bool {
		if m.Position == position {
			b = &batch{target: t, generation: s.Generation, sample: refOf(m)}
			b.add(m)
			b.setBody(m, m.Body)
		}
		return false
	})
	return b
}

// eventBytes is the size that MaxBytes limits: the body's, or for a Format's own body that of its events.
func (b *batch) eventBytes() (size int) {
	if b.contentType == "" {
		return b.size
	}
	for _, p := range b.parts {
		size += p.size
	}
	return size + envelopeSize(b.target)
}

// add counts a message in. setBody must follow the last.
func (b *batch) add(m Message) {
	p := part{id: idOf(m.Body), position: m.Position, account: m.Account, size: len(m.Body)}
	if b.scattered || b.target.Format != nil {
		p.checksum = crc32.ChecksumIEEE(m.Body)
	}
	if b.target.Format != nil {
		b.messages = append(b.messages, m)
	}
	b.parts, b.events = append(b.parts, p), b.events+1
}

// setBody completes a batch from its events, which are joined by commas. The body is a copy, because
// the transport may go on reading it after the answer has come.
func (b *batch) setBody(last Message, events []byte) {
	b.kind, b.account, b.record = typeEvents, last.Account, last.Record
	if b.messages != nil {
		b.size, events = len(events), bytes.Clone(events)
		for i, p := range b.parts {
			b.messages[i].Body, events = events[:p.size:p.size], events[min(p.size+len(","), len(events)):]
		}
		return
	}
	b.body = envelope(b.target, typeEvents, last.At, "", events)
	b.id, b.size = webhookID(b.generation, b.body), len(b.body)
}

// idOf returns "" unless the event's first field is a short "id".
func idOf(event []byte) string {
	const maxIDBytes = 64
	rest, found := bytes.CutPrefix(event, []byte(`{"id":"`))
	if end := bytes.IndexByte(rest[:min(len(rest), maxIDBytes)], '"'); found && end > 0 {
		return string(rest[:end])
	}
	return ""
}

// withEvents returns a with the ids and the end of some parts.
func (a Attempt) withEvents(parts []part) Attempt {
	ids := make([]string, 0, len(parts))
	for _, p := range parts {
		if a.End = p.position + 1; p.id != "" {
			ids = append(ids, p.id)
		}
	}
	a.EventIDs = strings.Join(ids, " ")
	return a
}
