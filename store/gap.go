package store

import (
	"fmt"
	"slices"
	"time"
)

// A gap stands for messages that will not be delivered.
type gap struct {
	dropped  uint64
	from, to uint64 // when they were queued, in Unix ms
	cause    uint64
}

// These are the causes of a gap. The numbers are part of the file's format.
const (
	causeTrimmed = iota
	causeDamaged
	causeCaller // it was given to AppendGap, and has a body of its own
	causePurged
)

func defaultGap(dropped uint64, from, to time.Time) []byte {
	return fmt.Appendf(nil, `{"dropped":%d,"from":%q,"to":%q}`,
		dropped, from.UTC().Format(time.RFC3339Nano), to.UTC().Format(time.RFC3339Nano))
}

func (s *Store) gapBody(g gap) []byte {
	write := s.opts.Gap
	switch g.cause {
	case causeDamaged:
		write = s.opts.DamagedGap
	case causePurged:
		write = s.opts.PurgedGap
	}
	return write(g.dropped, time.UnixMilli(int64(g.from)), time.UnixMilli(int64(g.to)))
}

// orMessage returns g, unless g is zero. Then it returns a gap for one message that was queued at a time.
func (g gap) orMessage(at uint64) gap {
	if g.dropped == 0 {
		return gap{dropped: 1, from: at, to: at}
	}
	return g
}

// add makes g stand for the messages of another gap as well.
func (g *gap) add(other gap) {
	if g.dropped == 0 {
		g.from = other.from
	}
	g.dropped, g.from, g.to = g.dropped+other.dropped, min(g.from, other.from), max(g.to, other.to)
}

// A headGap is the gap that trimming has put at the head of a queue, until it is acknowledged.
//
// Some of the messages that it replaced may be in a request that goes on to succeed. The gap then stops counting
// them. No request outlasts the process, so what that takes is kept only in memory.
type headGap struct {
	entry
	first, position uint64 // it replaced the messages from first up to and including its own position
	extras          []extra
}

// An extra is a number of messages that a position stands for, beyond the usual one. It is -1 for a skipped entry.
type extra struct {
	position uint64
	messages int64
}

// countAfter returns how many of the dropped messages lay after a position.
func (g *headGap) countAfter(position uint64) uint64 {
	count := int64(g.position - position)
	for _, e := range g.extras {
		if e.position > position {
			count += e.messages
		}
	}
	return uint64(count)
}

func (g *headGap) replaced(position uint64) bool {
	return g != nil && g.first <= position && position < g.position
}

// setHeadGapLocked stores a new gap, which has absorbed the previous one if that was still undelivered.
func (q *Queue) setHeadGapLocked(g *headGap) {
	if previous := q.headGap; previous != nil {
		g.first, g.extras = previous.first, append(previous.extras, g.extras...)
	}
	q.headGap = g
	q.stageHeadGapLocked()
	q.recountHeadGapLocked()
}

func (q *Queue) stageHeadGapLocked() {
	e := q.headGap.entry
	if e.dropped == 0 {
		e.fate = fateSkipped // There is nothing to tell the receiver.
	}
	q.s.stageLocked(entryTable, NumberKey(q.id, q.headGap.position), e.encode())
}

// recountHeadGapLocked takes the messages that have been acknowledged out of the gap's count.
func (q *Queue) recountHeadGapLocked() {
	switch g := q.headGap; {
	case g.replaced(q.acked):
		g.extras = slices.DeleteFunc(g.extras, func(e extra) bool { return e.position <= q.acked })
		g.first, g.dropped = q.acked, g.countAfter(q.acked)
		q.stageHeadGapLocked()
	case g != nil && q.acked >= g.position:
		q.headGap = nil
	}
}

// keepInHeadGapLocked makes the gap go on counting the messages up to a position after they are acknowledged.
func (q *Queue) keepInHeadGapLocked(position uint64) {
	if g := q.headGap; g.replaced(position) {
		g.extras = append(g.extras, extra{g.position, int64(g.dropped - g.countAfter(position))})
	}
}
