package deliver

import (
	"bytes"
	"errors"
	"hash/maphash"
	"io"
	"sync"
)

var (
	errEventChanged = errors.New("an event expired while it was being sent")
	errRequestEnded = errors.New("the request has ended")
)

// A stream can produce a batch's body again from the queue. It fails at an event that is not the one
// that was signed, so the receiver never has a whole request in which the id names another body.
type stream struct {
	queue Queue
	cache *eventCache
	start string // the body before its first event
	parts []part

	// mu keeps the transport, which may go on reading after the request, from using the queue then.
	mu    sync.Mutex
	ended bool
}

func newStream(b *batch, q Queue, cache *eventCache) *stream {
	at := envelopeSize(b.target) - len(envelopeEnd)
	s := &stream{queue: q, cache: cache, start: string(b.body[:at]), parts: b.parts}
	for i, p := range s.parts {
		s.parts[i].hash = hashEvent(b.body[at : at+p.size])
		at += p.size + len(",")
	}
	return s
}

func (s *stream) end() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = true
}

func (s *stream) open() (io.ReadCloser, error) {
	return io.NopCloser(&streamReader{stream: s, text: s.start, left: s.parts}), nil
}

func (s *stream) event(p part) ([]byte, error) {
	event := s.cache.get(p.hash)
	if event != nil {
		return event, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return nil, errRequestEnded
	}
	s.queue.Peek(p.position, func(m Message) bool {
		event = bytes.Clone(m.Body)
		return false
	})
	if hashEvent(event) != p.hash {
		return nil, errEventChanged
	}
	s.cache.put(p.hash, event)
	return event, nil
}

// A streamReader reads a stream once. It holds no event between reads, since the next may never come.
type streamReader struct {
	stream *stream
	text   string // what comes before the next event, or after the last
	left   []part
	offset int // within left[0]
}

func (r *streamReader) Read(into []byte) (n int, err error) {
	for n < len(into) {
		switch {
		case r.text != "":
			copied := copy(into[n:], r.text)
			n, r.text = n+copied, r.text[copied:]
		case len(r.left) == 0:
			return n, io.EOF
		default:
			event, err := r.stream.event(r.left[0])
			if err != nil {
				return n, err
			}
			copied := copy(into[n:], event[r.offset:])
			n, r.offset = n+copied, r.offset+copied
			if r.offset == len(event) {
				r.nextPart()
			}
		}
	}
	return n, nil
}

func (r *streamReader) nextPart() {
	r.text, r.left, r.offset = ",", r.left[1:], 0
	if len(r.left) == 0 {
		r.text = envelopeEnd
	}
}

// The seed is random, so nobody can write a record that has the hash of another.
var hashSeed = maphash.MakeSeed()

func hashEvent(event []byte) uint64 { return maphash.Bytes(hashSeed, event) }

// An eventCache holds the events that streams have read lately. A queue reads an event whole, while
// the transport asks for a little at a time, and many streams often send the same event.
type eventCache struct {
	mu     sync.Mutex
	events map[uint64][]byte // by hash
	size   int               // bytes
}

func (c *eventCache) get(hash uint64) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.events[hash]
}

// put empties the cache first if it is full.
func (c *eventCache) put(hash uint64, event []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.size += len(event); c.events == nil || c.size > maxCachedBytes {
		c.events, c.size = map[uint64][]byte{}, len(event)
	}
	c.events[hash] = event
}
