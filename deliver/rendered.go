package deliver

import (
	"hash/maphash"
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	// maxRenderingMemory bounds the large batches that Formats are working on or that are in flight.
	// Each speed has the same share of it as of the slots.
	maxRenderingMemory = 32 << 20

	// maxUnsentBytes bounds the rendered bodies that are kept for another attempt.
	maxUnsentBytes = 16 << 20
	bytesPerUnsent = 256 // beside its body
)

// hasRoomToRender reports whether the sender may have a large batch now.
func (s *sender) hasRoomToRender() bool {
	s.d.mu.Lock()
	defer s.d.mu.Unlock()
	return s.d.bodies.rendering.Load() < int64(maxRenderingMemory/8*eighthsAllowed[s.speed])
}

// reserveMemory counts b at its present size, unless it is large and there is no room.
func (s *sender) reserveMemory(b *batch) bool {
	if b.reserved == 0 && (!b.large() || !s.hasRoomToRender()) {
		return !b.large()
	}
	s.d.bodies.rendering.Add(int64(b.size) - b.reserved)
	b.reserved = int64(b.size)
	return true
}

// A renderedKey identifies the input of a Format.
type renderedKey struct {
	target, format string
	generation     uint64
	parts          uint64 // a hash
}

func keyOf(b *batch) renderedKey {
	var h maphash.Hash
	h.SetSeed(hashSeed)
	for _, p := range b.parts {
		maphash.WriteComparable(&h, [2]uint64{p.position, uint64(p.checksum)})
	}
	return renderedKey{b.target.ID, b.target.Format.Key(), b.generation, h.Sum64()}
}

type renderedBody struct {
	id, contentType string
	body            []byte
}

// A renderedCache keeps bodies until they are accepted, because a Format might not make them again.
// When it is full it drops those that were tried longest ago.
type renderedCache struct {
	mu     sync.Mutex
	bodies *simplelru.LRU[renderedKey, renderedBody] // nil until it is needed
	size   int                                       // bytes
}

// restore gives b the body that it had before, and reports whether there was one.
func (c *renderedCache) restore(b *batch) bool {
	key := keyOf(b)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bodies == nil {
		return false
	}
	r, found := c.bodies.Get(key)
	if found {
		b.key, b.id, b.contentType, b.body, b.size = key, r.id, r.contentType, r.body, len(r.body)
	}
	return found
}

func (c *renderedCache) keepOrDrop(b *batch) {
	if b.events == 0 || b.body == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bodies == nil {
		// It fails only for a size below 1.
		c.bodies, _ = simplelru.NewLRU(math.MaxInt, func(_ renderedKey, r renderedBody) { c.size -= len(r.body) + bytesPerUnsent })
	}
	c.bodies.Remove(b.key)
	if b.discarded {
		return
	}
	c.bodies.Add(b.key, renderedBody{b.id, b.contentType, b.body})
	for c.size += len(b.body) + bytesPerUnsent; c.size > maxUnsentBytes; {
		c.bodies.RemoveOldest()
	}
}
