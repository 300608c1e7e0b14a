package deliver

import (
	"errors"
	"hash/crc32"
	"io"
	"sync"
)

var (
	errEventChanged = errors.New("an event expired while it was being sent")
	errRequestEnded = errors.New("the request has ended")
)

// A part is one event of a body.
type part struct {
	position uint64
	size     int
}

// A stream can produce a batch's body again from the queue.
type stream struct {
	queue    Queue
	start    string // the body before its first event
	parts    []part
	checksum uint32 // of the body that was signed

	// mu keeps the transport, which may go on reading after the request, from using the queue then.
	mu    sync.Mutex
	ended bool
}

func newStream(b *batch, q Queue) *stream {
	start := b.body[:envelopeSize(b.target)-len(envelopeEnd)]
	return &stream{queue: q, start: string(start), parts: b.parts, checksum: crc32.ChecksumIEEE(b.body)}
}

func (s *stream) end() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = true
}

func (s *stream) open() (io.ReadCloser, error) {
	return io.NopCloser(&streamReader{stream: s, text: s.start, left: s.parts}), nil
}

// A streamReader reads a stream once. It withholds the last bytes of a body that is not the one that
// was signed, so the receiver never has a whole request in which the id names another body.
type streamReader struct {
	stream   *stream
	text     string // what comes before the next event, or after the last
	left     []part
	offset   int    // within left[0]
	checksum uint32 // of what has been read
}

func (r *streamReader) Read(into []byte) (int, error) {
	r.stream.mu.Lock()
	defer r.stream.mu.Unlock()
	if r.stream.ended {
		return 0, errRequestEnded
	}
	n := r.readText(into)
	if n < len(into) && len(r.left) > 0 {
		if n += r.readEvents(into[n:]); n < len(into) && len(r.left) > 0 {
			return 0, errEventChanged
		}
	}
	r.checksum = crc32.Update(r.checksum, crc32.IEEETable, into[:n])
	switch {
	case len(r.left) > 0 || r.text != "":
		return n, nil
	case r.checksum != r.stream.checksum:
		return 0, errEventChanged
	}
	return n, io.EOF
}

func (r *streamReader) readText(into []byte) int {
	n := copy(into, r.text)
	r.text = r.text[n:]
	return n
}

// readEvents fills into with one visit to the queue. It stops early at the end of the body, or at an
// event that has expired.
func (r *streamReader) readEvents(into []byte) (n int) {
	r.stream.queue.Peek(r.left[0].position, func(m Message) bool {
		p := r.left[0]
		if m.Position < p.position {
			return true // It was delivered as a sample, and is not in this body.
		}
		if m.Position > p.position || len(m.Body) != p.size {
			return false
		}
		copied := copy(into[n:], m.Body[r.offset:])
		n, r.offset = n+copied, r.offset+copied
		if r.offset == p.size {
			r.text, r.left, r.offset = ",", r.left[1:], 0
			if len(r.left) == 0 {
				r.text = envelopeEnd
			}
			n += r.readText(into[n:])
		}
		return n < len(into) && len(r.left) > 0
	})
	return n
}
