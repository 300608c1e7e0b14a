package store

import (
	"errors"
	"io"
	"slices"
	"time"
)

// This file lets other stores be copies of one. What is passed on is what callers and maintenance have written,
// and not where it lies in the file: each copy keeps a journal and cuts large values by itself.

// positionKey is where the bucket "meta" keeps what Position returns.
const positionKey = "position"

var errBadChanges = errors.New("the changes to apply are malformed")

// Replicate makes every later commit pass its changes to publish, and succeed only if that does. publish returns a
// name for the state that results, and must not keep changes. An error from it stops the store.
func (s *Store) Replicate(publish func(changes []byte) (position string, err error)) {
	s.writer.Lock()
	defer s.writer.Unlock()
	s.publish = publish
}

// Position returns the name that the last commit was given by [Store.Replicate]'s function or by [Store.Apply].
func (s *Store) Position() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.position
}

// Apply commits changes that another store has published, and names the state that results. The store must be
// a copy of the other as it was before them. Until Replicate is called, nothing else may write to it or maintain it.
func (s *Store) Apply(position string, changes ...[]byte) error {
	s.writer.Lock()
	grown, err := s.commit(func(tx *Tx) {
		for _, c := range changes {
			tx.apply(c)
		}
		tx.position, tx.announced = position, changes
	})
	for err == nil && s.journalBehind() {
		_, err = s.commit(func(*Tx) {})
	}
	s.writer.Unlock()
	s.notify(grown)
	return err
}

// Snapshot is like [Store.Backup], but leaves out what is staged, and so never waits for a commit.
func (s *Store) Snapshot(w io.Writer) error { return s.copyFile(w) }

// The changes of a commit are the store's uptime, the number of tables, the sequence of each, and then the writes.
// A write is its table, the sizes of its key and value, the key and the value. A size of 0 is a deletion. Each
// value of a table that is not journaled has one byte before it, because it may be empty.

// record notes a write that does not go through the journal. A nil value is a deletion.
func (tx *Tx) record(t Table, key string, value []byte) {
	if tx.s.publish == nil || tx.folding || isLocal(t) {
		return
	}
	var prefix []byte
	if value != nil && !tables[t].journaled {
		prefix = []byte{0}
	}
	tx.writes = appendNumbers(tx.writes, uint64(t), uint64(len(key)), uint64(len(prefix)+len(value)))
	tx.writes = append(append(append(tx.writes, key...), prefix...), value...)
}

// recordJournal must follow the commit's other writes. Those touch a journaled key only while the journal lacks it.
func (tx *Tx) recordJournal(records [][]byte) {
	for i := 0; tx.s.publish != nil && i < len(records); i++ {
		tx.writes = append(tx.writes, records[i]...)
	}
}

// isLocal reports whether each copy fills a table in its own way.
func isLocal(t Table) bool { return t == journalTable || t == pieceTable }

// publishChanges comes before bbolt's commit, so that the file never holds what the copies cannot get.
func (tx *Tx) publishChanges() {
	s := tx.s
	if len(tx.writes) == 0 || tx.err != nil {
		return
	}
	s.mu.Lock()
	changes := appendNumbers(make([]byte, 0, 128+len(tx.writes)), s.uptime(), uint64(tableCount))
	for _, t := range s.summary.tables {
		changes = appendNumbers(changes, t.sequence)
	}
	s.mu.Unlock()
	changes = append(changes, tx.writes...)
	if tx.position, tx.err = s.publish(changes); tx.err != nil {
		s.fail(tx.err)
	}
	tx.announced = [][]byte{changes}
}

// changeSet is a commit's changes, with its writes still encoded.
type changeSet struct {
	uptime    uint64
	sequences [tableCount]uint64
	writes    []byte
}

func decodeChanges(b []byte) (c changeSet, ok bool) {
	var count uint64
	if b = readNumbers(b, &c.uptime, &count); count > uint64(tableCount) {
		return c, false
	}
	for t := range count {
		b = readNumbers(b, &c.sequences[t])
	}
	c.writes = b
	return c, c.visit(func(Table, []byte, []byte) {})
}

// visit gives a deletion as a nil value. It reports false if a write is malformed.
func (c *changeSet) visit(write func(t Table, key, value []byte)) bool {
	for b := c.writes; len(b) > 0; {
		var number, keySize, valueSize uint64
		b = readNumbers(b, &number, &keySize, &valueSize)
		t := Table(number)
		if number >= uint64(tableCount) || isLocal(t) || keySize == 0 || keySize > uint64(len(b)) || valueSize > uint64(len(b))-keySize ||
			tables[t].journaled && (!foldable(t, keySize) || valueSize > 0 && valueSize < stampSize) {
			return false
		}
		key, value := b[:keySize], b[keySize:keySize+valueSize]
		switch b = b[keySize+valueSize:]; {
		case valueSize == 0:
			value = nil
		case !tables[t].journaled:
			value = value[1:]
		}
		write(t, key, slices.Clip(value))
	}
	return true
}

func (tx *Tx) apply(changes []byte) {
	c, ok := decodeChanges(changes)
	if !ok {
		tx.s.fail(errBadChanges)
		tx.check(errBadChanges)
		return
	}
	c.visit(func(t Table, key, value []byte) {
		if !tables[t].journaled {
			tx.write(t, string(key), value)
		}
	})

	// Readers see the journal at once. So it changes together with the queues, or a trimmed message would look damaged.
	s := tx.s
	s.mu.Lock()
	defer s.mu.Unlock()
	s.uptimeBefore, s.opened = c.uptime, time.Now()
	for t := range tableCount {
		if !isLocal(t) {
			s.summary.tables[t].sequence = c.sequences[t]
		}
	}
	c.visit(func(t Table, key, value []byte) {
		switch {
		case t == queueTable:
			s.applyQueueLocked(KeyNumber(string(key)), value)
		case tables[t].journaled && value == nil:
			s.stageStampedLocked(t, string(key), nil)
		case tables[t].journaled:
			s.stageStampedLocked(t, string(key), append(make([]byte, 0, len(value)+checksumSize), value...))
		}
	})
}

// applyQueueLocked gives a queue the state that another store has saved, or deletes it if that is nil.
func (s *Store) applyQueueLocked(id uint64, saved []byte) {
	q := s.queues[id]
	if q == nil {
		q = &Queue{s: s, id: id, durable: 1}
		s.queues[id] = q
	}
	if saved == nil {
		q.flags, q.head, q.next = q.flags|flagRemoved, q.tail, q.tail
		s.index.update(q)
		delete(s.index.removed, q)
		delete(s.queues, id)
		s.stageLocked(queueTable, NumberKey(id), nil)
		return
	}
	before := q.queueState
	readNumbers(saved[stampSize:], q.fields()...)
	if q.gaps != before.gaps {
		q.trims++
	}
	q.changed = q.changed || q.tail != before.tail || q.next < before.next || q.gaps != before.gaps
	q.setDirtyLocked()
}

// announce calls Options.OnWritten for what a commit has published or applied.
func (tx *Tx) announce() {
	onWritten := tx.s.opts.OnWritten
	for i := 0; onWritten != nil && i < len(tx.announced); i++ {
		c, _ := decodeChanges(tx.announced[i]) // The commit has checked them.
		c.visit(func(t Table, key, _ []byte) {
			if t < queueTable || t >= Gaps {
				onWritten(t, key)
			}
		})
	}
}
