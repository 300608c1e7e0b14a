package source

import (
	"cmp"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/wakeup"
	"github.com/hookd/hookd/subscribe"
)

// An inbox holds the items of the next batch, and the position in the stream that applying them will reach.
type inbox struct {
	maxBytes int
	ready    chan struct{} // It holds a value when there is work for a batch.

	mu       sync.Mutex
	hasRoom  sync.Cond
	items    []*item
	bytes    int
	closed   bool
	position subscribe.Position
	// If timeUnparsed is set, position.Time is out of date, and skippedTime is the datetime of the last skipped frame.
	timeUnparsed bool
	skippedTime  []byte
	// The first items of the next batch, and of the one being applied, were read then. Each is zero if there is none.
	fillingSince, applyingSince time.Time

	// Batches are numbered from 1. lastBatch says, by a hash of the DID, which was the last with an item of an account.
	filling, lastApplied uint64
	lastBatch            [1024]uint64
}

func newInbox(from subscribe.Position, maxBytes int) *inbox {
	b := &inbox{maxBytes: maxBytes, ready: make(chan struct{}, 1), position: from, filling: 1}
	b.hasRoom.L = &b.mu
	return b
}

// skip moves the position past a frame that nobody wants. Its time is parsed only if the position is saved there.
func (b *inbox) skip(f *subscribe.Frame) {
	b.mu.Lock()
	b.position.Seq, b.timeUnparsed, b.skippedTime = f.Seq, true, append(b.skippedTime[:0], f.Time...)
	b.mu.Unlock()
}

// moveTo sets the position.
func (b *inbox) moveTo(position subscribe.Position) {
	b.mu.Lock()
	b.position, b.timeUnparsed = position, false
	b.mu.Unlock()
}

// add puts in an item and moves the position to it, unless position is zero. It waits while the inbox is full,
// which slows the upstream down to the pace of the batches.
func (b *inbox) add(it *item, size int, position subscribe.Position) {
	b.mu.Lock()
	for b.bytes >= b.maxBytes && !b.closed {
		b.hasRoom.Wait()
	}
	b.items, b.bytes = append(b.items, it), b.bytes+size
	b.fillingSince = cmp.Or(b.fillingSince, it.ReadAt)
	b.lastBatch[xxh3.HashString(it.DID)%uint64(len(b.lastBatch))] = b.filling
	if position != (subscribe.Position{}) {
		b.position, b.timeUnparsed = position, false
	}
	b.mu.Unlock()
	b.wake()
}

// start records where a reader has joined the live end of the stream. The gap, which may be nil, comes before that.
// Both are made durable at once, so that a restart goes on from here.
func (b *inbox) start(position subscribe.Position, gap *subscribe.Gap) {
	b.add(&item{gap: gap, startsStream: true}, 0, position)
}

func (b *inbox) wake() { wakeup.Send(b.ready) }

// mayHold reports whether an item of the account may have been read and not yet applied.
func (b *inbox) mayHold(did []byte) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.lastBatch[xxh3.Hash(did)%uint64(len(b.lastBatch))] > b.lastApplied
}

// delay returns how long ago the oldest item that has not been applied was read.
func (b *inbox) delay() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	return now.Sub(cmp.Or(b.applyingSince, b.fillingSince, now))
}

func (b *inbox) halfFull() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.bytes >= b.maxBytes/2
}

// take empties the inbox. The caller calls applied once the engine has the batch.
func (b *inbox) take() ([]*item, subscribe.Position) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.timeUnparsed {
		b.position.Time, b.timeUnparsed = event.SentAt(b.skippedTime, time.Now()), false
	}
	items := b.items
	b.items, b.bytes = nil, 0
	b.filling++
	b.applyingSince, b.fillingSince = b.fillingSince, time.Time{}
	b.hasRoom.Signal()
	return items, b.position
}

func (b *inbox) applied() {
	b.mu.Lock()
	b.lastApplied, b.applyingSince = b.filling-1, time.Time{}
	b.mu.Unlock()
}

// close stops add from waiting.
func (b *inbox) close() {
	b.mu.Lock()
	b.closed = true
	b.hasRoom.Broadcast()
	b.mu.Unlock()
}
