package cluster

import (
	"sync/atomic"
	"time"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/internal/state"
)

// A queue is a [deliver.Queue] that reads the node's copy of the database, and reports what it would write.
type queue struct {
	copy     *state.Queue
	sender   *sender
	id       string
	number   uint64
	rewinds  uint64
	stopWait time.Duration // Only the sender's goroutine uses it.
	next     atomic.Uint64 // The copy learns of an Ack only later.
}

func (q *queue) Peek(from uint64, visit func(deliver.Message) bool) {
	q.copy.Peek(max(from, q.next.Load()), visit)
}

func (q *queue) Ack(through uint64, delivered int) {
	q.next.Store(max(q.next.Load(), through+1)) // The dispatcher makes one Ack at a time.
	q.report(progress{Method: methodAck, Position: through, Delivered: delivered})
}

func (q *queue) Bury(position uint64, last deliver.Attempt) {
	q.report(progress{Method: methodBury, Position: position, Attempt: reportAttempt(last)})
}

func (q *queue) Log(a deliver.Attempt) {
	if !a.OK {
		q.sender.watch(q.number)
	}
	q.report(progress{Method: methodLog, Attempt: reportAttempt(a)})
}

func (q *queue) Save(state []byte) { q.report(progress{Method: methodSave, Text: state}) }

func (q *queue) Disable(reason string) {
	q.report(progress{Method: methodDisable, Text: []byte(reason)})
}

func (q *queue) report(p progress) {
	p.Subscription, p.Rewinds = q.number, q.rewinds
	q.sender.outbox.addProgress(p)
}
