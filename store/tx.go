package store

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/hookd/hookd/internal/wakeup"
)

var errInterrupted = errors.New("a write to the database was interrupted by a panic; everything committed before is intact")

// A Tx reads the store and, inside Update, writes it. Bytes that it returns are valid until it ends.
type Tx struct {
	s       *Store
	bolt    *bolt.Tx // a reader's is opened when first needed
	buckets [tableCount]*bolt.Bucket
	// The overlays as they were at the start, so that a fold which ends meanwhile hides nothing.
	active, frozen overlay

	now      time.Time
	released map[uint64]uint64 // references given up, by event
	saved    []*Queue
	after    []func()
	err      error

	// These are used only in a store that has copies, or is one.
	writes    []byte   // those to publish
	folding   bool     // What is being written has been published already.
	position  string   // what the commit is to be called; empty if it keeps the last one's name
	announced [][]byte // the changes for Options.OnWritten
}

// Read runs fn with a transaction that only reads. It returns an error if the store is closed or what fn
// read is damaged, and otherwise what fn returns.
func (s *Store) Read(fn func(*Tx) error) error {
	if errors.Is(s.Err(), errClosed) {
		return errClosed
	}
	return s.read(fn)
}

// View runs fn with a transaction that only reads. A closed store reads as empty.
//
// Deprecated: Use [Store.Read], which reports errors.
func (s *Store) View(fn func(*Tx)) { s.view(fn) }

// view is how the store's own methods read. They return no error, so one stops the store.
func (s *Store) view(fn func(*Tx)) {
	if err := s.read(func(tx *Tx) error { fn(tx); return nil }); err != nil {
		s.fail(err)
	}
}

func (s *Store) read(fn func(*Tx) error) (err error) {
	tx := s.begin()
	defer func() {
		if tx.bolt != nil {
			_ = tx.bolt.Rollback()
		}
	}()
	tx.run(func() { err = fn(tx) })
	return cmp.Or(tx.err, err)
}

// Fail reports that the caller cannot decode something that it has read, which means that the file is damaged.
// Read then returns an error that names the file, wraps err and says what to do. Update returns the same,
// commits nothing, and stops the store as a failed write does. A nil err is ignored.
func (tx *Tx) Fail(err error) {
	if err != nil {
		tx.check(&damageError{path: tx.s.path, cause: err})
	}
}

// Update runs fn and commits its writes as one. They are durable when it returns nil.
func (s *Store) Update(fn func(*Tx)) error {
	grown, err := s.commitWithinLimit(fn)
	s.notify(grown)
	if s.usedOver(softLimit) {
		wakeup.Send(s.roomShort)
	}
	return err
}

func (s *Store) commitWithinLimit(fn func(*Tx)) ([]*Queue, error) {
	s.writer.Lock()
	defer s.writer.Unlock()
	grown, err := s.commit(fn)
	// A writer that is faster than Maintain makes room itself, and one that is faster than folding finishes the fold.
	for canTrim := true; err == nil; {
		step := func(*Tx) {}
		if canTrim && s.usedOver(hardLimit) {
			step = func(tx *Tx) { canTrim = tx.makeRoom() }
		} else if !s.journalBehind() {
			break
		}
		var trimmed []*Queue
		trimmed, err = s.commit(step)
		grown = append(grown, trimmed...)
	}
	return grown, err
}

func (s *Store) begin() *Tx {
	s.mu.Lock()
	defer s.mu.Unlock()
	return &Tx{s: s, active: s.journal.active, frozen: s.journal.frozen}
}

// commit returns the queues that have more to deliver. The caller holds s.writer.
func (s *Store) commit(fn func(*Tx)) ([]*Queue, error) {
	if err := s.Err(); err != nil {
		return nil, err
	}
	tx := s.begin()
	tx.now = time.Now()
	tx.beginBolt(true)
	if tx.err != nil {
		return nil, s.failWriting(tx.err)
	}
	returned, foldDone := false, false
	defer func() {
		_ = tx.bolt.Rollback() // It does nothing after Commit.
		if !returned {
			s.fail(errInterrupted) // What fn has staged must never be committed, even if the panic is recovered.
		}
	}()
	tx.run(func() {
		fn(tx)
		tx.applyReleases()
		foldDone = tx.writeJournal()
		tx.publishChanges()
		tx.guard(tx.saveSummary)
		tx.guard(func() { tx.check(tx.bolt.Commit()) })
	})
	returned = true
	if tx.err != nil {
		return nil, s.failWriting(tx.err)
	}

	for _, fn := range tx.after {
		fn()
	}
	tx.announce()
	used := s.measure()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used, s.position = used, cmp.Or(tx.position, s.position)
	if foldDone {
		s.journal.frozen, s.journal.frozenOrder = nil, nil
	}
	grown := tx.saved[:0]
	for _, q := range tx.saved {
		if q.changed {
			q.durable, q.changed = q.tail, false
			grown = append(grown, q)
		}
	}
	return grown, nil
}

func (tx *Tx) saveSummary() {
	s := tx.s
	s.mu.Lock()
	current := s.summary
	s.mu.Unlock()
	current.uptime = s.uptime()
	meta := tx.bolt.Bucket([]byte(metaTable.name()))
	tx.check(meta.Put([]byte(summaryKey), current.encode()))
	if tx.position != "" {
		tx.check(meta.Put([]byte(positionKey), appendChecksum(metaTable, []byte(positionKey), []byte(tx.position))))
	}
}

func (s *Store) measure() (used int64) {
	_ = s.db.View(func(tx *bolt.Tx) error {
		used = tx.Size() - int64(s.db.Stats().FreeAlloc)
		return nil
	})
	return used
}

func (s *Store) failWriting(err error) error {
	if _, damaged := errors.AsType[*damageError](err); !damaged {
		err = fmt.Errorf("write %s: %w (%s; everything committed before is intact)", s.path, err, diskHint(err))
	}
	s.fail(err)
	return s.Err()
}

// diskHint goes by the error's text, which is all that bbolt keeps of a failure to grow the file.
func diskHint(err error) string {
	says := func(cause syscall.Errno) bool { return strings.Contains(err.Error(), cause.Error()) }
	if slices.ContainsFunc([]syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG}, says) {
		return "the disk is full: free some room or enlarge the volume, and keep --max-disk well below its size"
	}
	return "check the disk"
}

func (tx *Tx) check(err error) {
	if tx.err == nil {
		tx.err = err
	}
}

// Get returns nil if the key is absent.
//
// A damaged value in Held, Waiting or WaitingIndex is returned as an empty slice that is not nil. One in
// Subscriptions, Keys, Jobs, Cursors, Gaps or Sets fails the transaction and stops the store. Any other reads
// as absent.
func (tx *Tx) Get(t Table, key string) []byte {
	if !tables[t].journaled {
		value, damaged := tx.read(t, key)
		if damaged && tables[t].onDamage == readAsEmpty {
			return []byte{}
		}
		return value
	}
	if value := tx.getStamped(t, key); value != nil {
		return value[stampSize:]
	}
	return nil
}

// getStamped returns a value of a journaled table together with the time of its writing.
func (tx *Tx) getStamped(t Table, key string) []byte {
	tx.s.mu.Lock()
	value, ok := tx.active[slot{t, key}]
	tx.s.mu.Unlock()
	if !ok {
		value, ok = tx.frozen[slot{t, key}]
	}
	if !ok {
		value, _ = tx.read(t, key)
	}
	return slices.Clip(value)
}

// Put sets a key. The caller leaves value alone until the transaction ends.
func (tx *Tx) Put(t Table, key string, value []byte) {
	if value == nil {
		value = []byte{}
	}
	if tables[t].journaled {
		tx.s.Stage(t, key, value)
	} else {
		tx.write(t, key, slices.Clip(value))
	}
}

// Delete removes a key, if it is there.
func (tx *Tx) Delete(t Table, key string) {
	tx.s.mu.Lock()
	inJournal := tx.s.journal.holds(slot{t, key})
	if inJournal {
		tx.s.stageLocked(t, key, nil)
	}
	tx.s.mu.Unlock()
	if !inJournal {
		tx.erase(t, key)
	}
}

// Scan visits the keys that start with prefix and sort after `after`, until visit returns false.
// visit must not write to the same table. Damaged values are treated as Get treats them.
func (tx *Tx) Scan(t Table, prefix, after string, visit func(key string, value []byte) bool) {
	tx.scanStored(t, prefix, after, func(key string, stored []byte) bool {
		value := tx.whole(t, key, stored)
		if value == nil && tables[t].onDamage == readAsEmpty {
			value = []byte{}
		}
		return tx.err == nil && (value == nil || visit(key, value))
	})
}

// AfterCommit runs fn once the writes can be read by others. fn must not call Update.
func (tx *Tx) AfterCommit(fn func()) { tx.after = append(tx.after, fn) }

// Sequence returns a number that this table has never given before, counting from 1.
func (tx *Tx) Sequence(t Table) uint64 {
	tx.s.mu.Lock()
	defer tx.s.mu.Unlock()
	tx.s.summary.tables[t].sequence++
	return tx.s.summary.tables[t].sequence
}
