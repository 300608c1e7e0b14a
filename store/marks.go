package store

import (
	"cmp"
	"slices"
)

// maxMarks is how many marks of each kind a queue keeps, unless room is short.
const maxMarks = 100_000

// A MarkKind is one of the things that a queue can remember about a key.
type MarkKind uint8

// Each queue keeps its newest 100,000 marks of each kind, however old they are.
const (
	MatchedRecord MarkKind = iota // the queue was sent this record because of its content
	SentAccount                   // the queue was sent a record of this account
	HistoryEnd                    // the queue's history covers this account up to the rev in the note
	markKinds
)

// A Mark is one queue's memory of a key. All marks on a key are stored together, so one look-up serves every queue.
type Mark struct {
	Queue  uint64
	Note   string
	serial uint64
}

func (k MarkKind) key(key string) string { return string(rune(k)) + key }

// Marks returns the marks on a key, in order of queue.
func (tx *Tx) Marks(kind MarkKind, key string) []Mark {
	marks, _ := tx.s.decodeMarks(kind, tx.Get(markTable, kind.key(key)))
	return marks
}

// decodeMarks leaves out marks that have been pushed out by newer ones, or whose queue is gone.
func (s *Store) decodeMarks(kind MarkKind, b []byte) (marks []Mark, pruned bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(b) > 0 {
		var m Mark
		var size uint64
		b = readNumbers(b, &m.Queue, &m.serial, &size)
		m.Note, b = string(b[:size]), b[size:]
		q := s.liveQueueLocked(m.Queue)
		if q != nil && m.serial+s.markLimit > q.marks[kind] {
			marks = append(marks, m)
			continue
		}
		pruned = true
		if q != nil {
			q.flagLostMarksLocked(kind)
		}
	}
	return marks, pruned
}

func encodeMarks(marks []Mark) (b []byte) {
	for _, m := range marks {
		b = append(appendNumbers(b, m.Queue, m.serial, uint64(len(m.Note))), m.Note...)
	}
	return b
}

// Mark adds marks to a key. If a queue already has a mark there, only its note changes.
func (tx *Tx) Mark(kind MarkKind, key string, added ...Mark) {
	marks := tx.Marks(kind, key)
	known, changed := len(marks), false
	for _, m := range added {
		i, found := slices.BinarySearchFunc(marks[:known], m, compareMarks)
		if found {
			changed = changed || marks[i].Note != m.Note
			marks[i].Note = m.Note
		} else if q := tx.s.Queue(m.Queue); q != nil {
			q.change(func() {
				q.marks[kind]++
				m.serial = q.marks[kind]
				q.flagLostMarksLocked(kind)
			})
			marks, changed = append(marks, m), true
		}
	}
	if changed {
		slices.SortFunc(marks, compareMarks)
		tx.Put(markTable, kind.key(key), encodeMarks(marks))
	}
}

func compareMarks(a, b Mark) int { return cmp.Compare(a.Queue, b.Queue) }

// Unmark removes every mark of a kind from a key.
func (tx *Tx) Unmark(kind MarkKind, key string) { tx.Delete(markTable, kind.key(key)) }

// Forgetful is the old name of HasLostMarks.
//
// Deprecated: Use [Queue.HasLostMarks].
func (q *Queue) Forgetful(kind MarkKind) bool { return q.HasLostMarks(kind) }

// HasLostMarks reports whether the queue has made more marks of a kind than it could keep.
func (q *Queue) HasLostMarks(kind MarkKind) bool {
	q.s.mu.Lock()
	defer q.s.mu.Unlock()
	q.flagLostMarksLocked(kind)
	return q.flags&kind.lost() != 0
}

func (k MarkKind) lost() uint64 { return flagMarkLost << k }

// flagLostMarksLocked sets the flag if the queue is past the limit. The flag is never cleared, because lost marks
// do not come back when the limit rises again.
func (q *Queue) flagLostMarksLocked(kind MarkKind) {
	if q.flags&(kind.lost()|flagRemoved) == 0 && q.marks[kind] > q.s.markLimit {
		q.flags |= kind.lost()
		q.setDirtyLocked()
	}
}

// Forgetful is the old name of QueuesWithLostMarks.
//
// Deprecated: Use [Store.QueuesWithLostMarks].
func (s *Store) Forgetful(kind MarkKind) (queues []uint64) { return s.QueuesWithLostMarks(kind) }

// QueuesWithLostMarks lists the queues that have lost a mark of a kind.
func (s *Store) QueuesWithLostMarks(kind MarkKind) (queues []uint64) {
	for _, q := range s.selectQueues(s.index.lostMarks, -1, func(q *Queue) bool { return q.flags&kind.lost() != 0 }) {
		queues = append(queues, q.id)
	}
	return queues
}
