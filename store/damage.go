package store

import (
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
)

// ErrDamaged is wrapped by the errors that say that the file is too damaged to go on with.
var ErrDamaged = errors.New("the database is damaged")

// A damageError says that hookd cannot go on with the file.
type damageError struct {
	path  string
	cause error
}

func (e *damageError) Error() string {
	return fmt.Sprintf("%s is damaged: %v: restore a backup over it, or delete it to start afresh", e.path, e.cause)
}

func (e *damageError) Unwrap() []error { return []error{e.cause, ErrDamaged} }

// A damagePolicy says what becomes of a table's value whose checksum is wrong.
type damagePolicy uint8

const (
	readAsAbsent damagePolicy = iota // a queue shows a gap where a message is absent
	readAsEmpty                      // the caller must tell someone of the loss, so it has to find the key
	stopStore
)

// maxLoggedDamage bounds the log lines, and the memory used to report each value only once.
const maxLoggedDamage = 1000

// A damageLog counts and logs the damage that the store carries on after.
type damageLog struct {
	path string
	log  *slog.Logger

	mu     sync.Mutex
	logged map[slot]bool
	count  uint64
}

func newDamageLog(path string, log *slog.Logger) *damageLog {
	return &damageLog{path: path, log: log, logged: map[slot]bool{}}
}

// add reports a problem with one value. The key is not logged, since it may be a token's.
func (d *damageLog) add(t Table, key, problem string) {
	d.mu.Lock()
	known, full := d.logged[slot{t, key}], len(d.logged) >= maxLoggedDamage
	if !known {
		d.count++
	}
	if !full {
		d.logged[slot{t, key}] = true
	}
	d.mu.Unlock()
	if !known && !full {
		d.log.Error("the database is damaged: check the disk", "file", d.path, "table", t.name(), "problem", problem)
	}
}

func (d *damageLog) total() uint64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.count
}

const lostValue = "a value is missing or fails its checksum"

func errLostValue(t Table) error { return fmt.Errorf("in the table %q, %s", t.name(), lostValue) }

// reportDamage handles a value that is damaged, or is absent when it must be there.
func (tx *Tx) reportDamage(t Table, key string) {
	switch {
	case tx.err != nil: // After an error everything reads as absent.
	case tables[t].onDamage == stopStore:
		tx.stop(errLostValue(t))
	default:
		tx.s.damage.add(t, key, lostValue)
	}
}

// stop fails the transaction and the store because the file is damaged.
func (tx *Tx) stop(cause error) {
	tx.Fail(cause)
	tx.s.fail(tx.err)
}

// guard runs a call into bbolt, which panics on a garbled page, unless the transaction has already failed.
func (tx *Tx) guard(call func()) {
	if tx.err != nil {
		return
	}
	defer func() {
		if cause := recover(); cause != nil {
			tx.stop(fmt.Errorf("a page is garbled (%v)", cause))
		}
	}()
	call()
}

// run calls fn so that touching a part of the mapped file that cannot be read is an error, and not a SIGBUS.
func (tx *Tx) run(fn func()) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		cause := recover()
		if _, isFault := cause.(interface{ Addr() uintptr }); isFault {
			tx.stop(errors.New("a page cannot be read"))
		} else if cause != nil {
			panic(cause)
		}
	}()
	fn()
}
