package store

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// A model is what a store should hold, kept in the plainest way.
type model struct {
	tables map[slot]string
	queues map[uint64]*modelQueue
	events int // ever appended
}

type modelQueue struct {
	kept      []modelMessage
	next      uint64 // position of the first that is undelivered
	tail      uint64
	delivered uint64
	dead      []modelMessage
	note      string
	attempts  []string
	marks     map[string]string // notes, by MarkKind.key
}

type modelMessage struct {
	position, account, record uint64
	at                        int64
	body                      string
	event                     int // 0 for a gap
	dropped                   uint64
	from, to                  int64
	skipped                   bool // It was redriven or purged.
}

func (m *model) clone() *model {
	c := &model{tables: maps.Clone(m.tables), queues: map[uint64]*modelQueue{}, events: m.events}
	for id, q := range m.queues {
		copied := *q
		copied.kept, copied.dead, copied.attempts = slices.Clone(q.kept), slices.Clone(q.dead), slices.Clone(q.attempts)
		copied.marks = maps.Clone(q.marks)
		c.queues[id] = &copied
	}
	return c
}

func (m *model) ids() []uint64 { return slices.Sorted(maps.Keys(m.queues)) }

func (m *model) append(message modelMessage, ids ...uint64) {
	m.events++
	for _, id := range ids {
		if q := m.queues[id]; q != nil {
			message.position, message.at, message.event = q.tail, time.Now().UnixMilli(), m.events
			if message.dropped > 0 {
				message.event = 0
			}
			q.kept, q.tail = append(q.kept, message), q.tail+1
		}
	}
}

func (q *modelQueue) undelivered() []modelMessage {
	return q.kept[len(q.kept)-int(q.tail-q.next):]
}

func visible(messages []modelMessage) []modelMessage {
	return slices.DeleteFunc(slices.Clone(messages), func(m modelMessage) bool { return m.skipped })
}

func (q *modelQueue) replay(since time.Time) (count uint64) {
	end := q.next
	for _, m := range q.kept {
		if m.position < end && m.at >= since.UnixMilli() {
			if q.next = min(q.next, m.position); !m.skipped {
				count++
			}
		}
	}
	q.dead = slices.DeleteFunc(q.dead, func(m modelMessage) bool { return m.position >= q.next })
	return count
}

func (q *modelQueue) purge() (count uint64) {
	var gap modelMessage
	undelivered := q.undelivered()
	for i, m := range undelivered {
		if !m.skipped {
			if gap.absorb(m); m.dropped == 0 {
				count++
			}
		}
		undelivered[i] = modelMessage{position: m.position, at: m.at, skipped: true}
	}
	if len(undelivered) > 0 {
		undelivered[len(undelivered)-1], q.next = gap, gap.position
	}
	return count
}

// absorb makes a gap stand for a later message too, and take its place.
func (m *modelMessage) absorb(later modelMessage) {
	if later.dropped == 0 {
		later.from, later.to = later.at, later.at
	}
	m.from, m.to = min(cmp.Or(m.from, later.from), later.from), max(m.to, later.to)
	m.position, m.at, m.dropped = later.position, later.at, m.dropped+max(later.dropped, 1)
	m.body = string(gapText(m.dropped, time.UnixMilli(m.from), time.UnixMilli(m.to)))
}

func (q *modelQueue) expire(cutoff int64) {
	var gap modelMessage
	for ; len(q.kept) > 0 && q.kept[0].at < cutoff; q.kept = q.kept[1:] {
		m := q.kept[0]
		if m.position == q.next && m.event == 0 && (len(q.kept) == 1 || q.kept[1].at >= cutoff) {
			break // Dropping it alone would free nothing.
		}
		if m.position >= q.next && m.skipped {
			gap.position, gap.at = m.position, m.at
		} else if m.position >= q.next {
			gap.absorb(m)
		}
	}
	if gap.position > 0 {
		gap.skipped = gap.dropped == 0
		q.kept, q.next = slices.Insert(q.kept, 0, gap), gap.position
	}
}

func (m modelMessage) matches(got Message) bool {
	return m.body == string(got.Body) && m.account == got.Account && m.record == got.Record
}

func (m modelMessage) is(got Message) bool {
	return m.matches(got) && m.position == got.Position && m.at == got.At.UnixMilli()
}
