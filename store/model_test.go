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

func (q *modelQueue) rewind(since time.Time) (count uint64) {
	for _, m := range q.kept {
		if m.position < q.next && m.at >= since.UnixMilli() {
			count, q.next = q.next-m.position, m.position
		}
	}
	return count
}

func (q *modelQueue) expire(cutoff int64) {
	var gap modelMessage
	for ; len(q.kept) > 0 && q.kept[0].at < cutoff; q.kept = q.kept[1:] {
		m := q.kept[0]
		if m.position < q.next {
			continue
		}
		if m.dropped == 0 {
			m.from, m.to = m.at, m.at
		}
		gap.from, gap.to = min(cmp.Or(gap.from, m.from), m.from), max(gap.to, m.to)
		gap.position, gap.at, gap.dropped = m.position, m.at, gap.dropped+max(m.dropped, 1)
	}
	if gap.dropped > 0 {
		gap.body = string(gapText(gap.dropped, time.UnixMilli(gap.from), time.UnixMilli(gap.to)))
		q.kept, q.next = slices.Insert(q.kept, 0, gap), gap.position
	}
}

func (m modelMessage) matches(got Message) bool {
	return m.body == string(got.Body) && m.account == got.Account && m.record == got.Record
}

func (m modelMessage) is(got Message) bool {
	return m.matches(got) && m.position == got.Position && m.at == got.At.UnixMilli()
}
