package store

import (
	"context"
	"encoding/binary"
	"slices"
	"time"
)

// sweepAll expires entries in the tables that need it. Each call looks at about a sixtieth of a large table.
func (s *Store) sweepAll(ctx context.Context) {
	s.mu.Lock()
	s.journal.foldNow = len(s.journal.active) > 0
	if s.summary.tables[markTable].bytes < s.opts.MaxBytes/32 {
		s.markLimit = min(2*s.markLimit+1, maxMarks) // there is room to remember more again
	}
	s.mu.Unlock()
	for t := range tableCount {
		entries, _ := s.Size(t)
		if entries == 0 || tables[t].ttl == 0 && t != markTable {
			continue
		}
		left := entries / 60
		s.repeat(ctx, func(tx *Tx) bool {
			tx.sweep(t, false)
			left -= int64(s.workLimit())
			return left > 0 && s.sweptTo[t] != ""
		})
	}
}

// evict drops older entries from the largest of the evictable tables and the marks, if together those take more
// than share bytes. It reports whether it dropped any, or lowered the limit on marks so that the next call will.
func (tx *Tx) evict(share int64) bool {
	s := tx.s
	var total int64
	var candidates []Table
	s.mu.Lock()
	sizes := s.summary.tables
	s.mu.Unlock()
	for t := range tableCount {
		if (tables[t].evictable || t == markTable) && sizes[t].bytes > 0 {
			total += sizes[t].bytes
			candidates = append(candidates, t)
		}
	}
	if total <= share {
		return false
	}
	slices.SortFunc(candidates, func(a, b Table) int { return int(sizes[b].bytes - sizes[a].bytes) })
	return slices.ContainsFunc(candidates, func(t Table) bool {
		if tx.sweep(t, true) > 0 {
			return true
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if t != markTable || s.markLimit == 0 {
			return false
		}
		s.markLimit = s.markLimit * 3 / 4
		return true
	})
}

// sweep looks at the next few entries of a table, starting over at its end, and returns how many it dropped.
// It drops those that have expired, and if evicting is set the older half as well.
func (tx *Tx) sweep(t Table, evicting bool) (dropped int) {
	type row struct {
		key    string
		stored []byte
	}
	s := tx.s
	var rows []row
	var stamps []int64
	tx.scanStored(t, "", s.sweptTo[t], func(key string, stored []byte) bool {
		rows, stamps = append(rows, row{key, stored}), append(stamps, writtenAt(stored))
		return len(rows) < s.workLimit()
	})
	s.sweptTo[t] = ""
	if len(rows) == s.workLimit() {
		s.sweptTo[t] = rows[len(rows)-1].key
	}
	ttl := tables[t].ttl
	if ttl == byRetention {
		ttl = s.opts.Retention
	}
	cutoff := tx.now.Add(-ttl - time.Second).Unix()
	if evicting && len(stamps) > 0 {
		slices.Sort(stamps)
		cutoff = max(cutoff, stamps[len(stamps)/2])
	}
	expired := expiredLetters{}
	for _, r := range rows {
		s.mu.Lock()
		rewritten := s.journal.holds(slot{t, r.key})
		s.mu.Unlock()
		var gone bool
		switch {
		case rewritten:
		case t == deadTable:
			gone = tx.dropDeadLetter(r.key, writtenAt(r.stored) <= cutoff, r.stored == nil, expired)
		case r.stored == nil: // It is damaged, and already reads as absent.
			tx.erase(t, r.key)
			gone = true
		case t == markTable:
			gone = tx.pruneMarks(r.key, tx.whole(t, r.key, r.stored))
		default:
			gone = tx.dropIfOld(t, r.key, writtenAt(r.stored) <= cutoff)
		}
		if gone {
			dropped++
		}
	}
	tx.appendGaps(expired)
	return dropped
}

// writtenAt returns the Unix time at the start of a journaled value, or 0 for a damaged value, which is nil.
func writtenAt(value []byte) int64 {
	if value == nil {
		return 0
	}
	return int64(binary.BigEndian.Uint32(value))
}

func (tx *Tx) pruneMarks(key string, value []byte) bool {
	if value == nil { // One of its pieces is damaged.
		tx.erase(markTable, key)
		return true
	}
	marks, pruned := tx.s.decodeMarks(MarkKind(key[0]), value[stampSize:])
	if len(marks) == 0 {
		tx.erase(markTable, key)
	} else if pruned {
		tx.write(markTable, key, slices.Concat(value[:stampSize], encodeMarks(marks)))
	}
	return pruned
}

func (tx *Tx) dropIfOld(t Table, key string, old bool) bool {
	switch t {
	case Accounts:
		tx.s.mu.Lock()
		pinned := tx.s.pinned
		tx.s.mu.Unlock()
		old = old && pinned != nil && !pinned(key)
	case attemptTable:
		old = old || tx.s.Queue(KeyNumber(key)) == nil
	}
	if old {
		tx.erase(t, key)
	}
	return old
}
