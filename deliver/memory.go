package deliver

import "sync/atomic"

const (
	// maxBodyMemory bounds the bodies that requests in flight keep in memory.
	maxBodyMemory = 16 << 20

	// maxCachedBytes bounds the events that streams share.
	maxCachedBytes = 8 << 20

	// smallBody is the size up to which a body is always kept, as a part of the cost of its connection.
	smallBody = 4 << 10

	// hugeBody is a size that only a very large event or a raised MaxBytes can exceed.
	hugeBody = defaultMaxBytes

	// maxBuilding is how many senders of each speed may build a huge batch at once.
	maxBuilding = 2
)

// bodyMemory bounds the memory of request bodies without making a request wait for another's answer.
// A body that does not fit is dropped once it is signed, and streamed from the queue as fast as the
// receiver reads it.
type bodyMemory struct {
	kept  atomic.Int64 // bytes
	cache eventCache

	rendering atomic.Int64 // bytes of the large batches of targets with a Format, which cannot be streamed
	unsent    renderedCache

	// building has semaphores for the goroutines that build a huge batch, since each has a whole body
	// in memory. Each speed has its own, so that a healthy endpoint does not wait behind hanging ones.
	building [speeds]chan struct{}
}

func newBodyMemory() *bodyMemory {
	m := &bodyMemory{}
	for i := range m.building {
		m.building[i] = make(chan struct{}, maxBuilding)
	}
	return m
}

// beginHugeBuild waits until the sender may build a batch of any size.
func (s *sender) beginHugeBuild() {
	if s.building != nil {
		return
	}
	s.d.mu.Lock()
	s.building = s.d.bodies.building[s.speed]
	s.d.mu.Unlock()
	s.building <- struct{}{}
}

func (s *sender) endHugeBuild() {
	if s.building != nil {
		<-s.building
		s.building = nil
	}
}

func (b *batch) large() bool { return b.size > smallBody && b.events > 0 }

// keepOrStream counts the body of b, or replaces it with a stream. A call to release must follow.
func (m *bodyMemory) keepOrStream(b *batch, q Queue) {
	if b.target.Format == nil && b.large() && m.kept.Add(int64(b.size)) > maxBodyMemory {
		m.kept.Add(-int64(b.size))
		b.stream, b.body = newStream(b, q, &m.cache), nil
	}
}

// release is called when the request for b has ended, or will not be made.
func (m *bodyMemory) release(b *batch) {
	switch {
	case b.target.Format != nil:
		m.rendering.Add(-b.reserved)
		b.reserved = 0
		m.unsent.keepOrDrop(b)
	case b.stream != nil:
		b.stream.end()
	case b.large():
		m.kept.Add(-int64(b.size))
	}
}
