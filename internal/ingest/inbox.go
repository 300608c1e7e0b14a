package ingest

import (
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/hookd/hookd/subscribe"
)

// An inbox is the next batch, and the position in the stream that committing it will reach.
type inbox struct {
	limit int           // bytes
	ready chan struct{} // there is work

	mu       sync.Mutex
	room     sync.Cond
	items    []*item
	bytes    int
	position subscribe.Position
	stamped  bool   // position.Time belongs to position.Seq
	passedAt []byte // else, the time in the frame that was passed last
	closed   bool

	// Batches are numbered from 1. lastBatch says, by hash, which one last held an event of an account.
	filling, applied uint64
	lastBatch        [1024]uint64
}

func newInbox(from subscribe.Position, limit int) *inbox {
	b := &inbox{limit: limit, ready: make(chan struct{}, 1), position: from, stamped: true, filling: 1}
	b.room.L = &b.mu
	return b
}

// pass moves the position over a frame that nobody wants, and leaves its time to be parsed later.
func (b *inbox) pass(f *subscribe.Frame) {
	b.mu.Lock()
	b.position.Seq, b.stamped, b.passedAt = f.Seq, false, append(b.passedAt[:0], f.Time...)
	b.mu.Unlock()
}

func (b *inbox) moveTo(position subscribe.Position) {
	b.mu.Lock()
	b.position, b.stamped = position, true
	b.mu.Unlock()
}

// add waits for room, which slows the upstream down to the pipeline's pace. A zero position stays as it is.
func (b *inbox) add(it *item, size int, position subscribe.Position) {
	b.mu.Lock()
	for b.bytes >= b.limit && !b.closed {
		b.room.Wait()
	}
	b.items, b.bytes = append(b.items, it), b.bytes+size
	b.lastBatch[xxh3.HashString(it.did)%uint64(len(b.lastBatch))] = b.filling
	if position != (subscribe.Position{}) {
		b.position, b.stamped = position, true
	}
	b.mu.Unlock()
	b.nudge()
}

func (b *inbox) nudge() {
	select {
	case b.ready <- struct{}{}:
	default:
	}
}

// mayHold reports whether an event of the account may have been read and not yet applied.
func (b *inbox) mayHold(did []byte) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.lastBatch[xxh3.Hash(did)%uint64(len(b.lastBatch))] > b.applied
}

func (b *inbox) halfFull() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.bytes >= b.limit/2
}

// take empties the inbox. The caller calls done when it has applied the batch.
func (b *inbox) take() ([]*item, subscribe.Position) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.stamped {
		b.position.Time, b.stamped = sentAt(b.passedAt, time.Now()), true
	}
	items := b.items
	b.items, b.bytes = nil, 0
	b.filling++
	b.room.Signal()
	return items, b.position
}

func (b *inbox) done() {
	b.mu.Lock()
	b.applied = b.filling - 1
	b.mu.Unlock()
}

// close stops add from waiting.
func (b *inbox) close() {
	b.mu.Lock()
	b.closed = true
	b.room.Broadcast()
	b.mu.Unlock()
}
