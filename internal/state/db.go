// Package state is everything that hookd keeps, as plain Go values: subscriptions, queues, cursors, jobs and so on.
//
// It is the only package that opens a store transaction or knows a table, a key or an encoding. It decides nothing.
// The engine, and the reader of a cluster, make their decisions inside a [Change], whose writes become durable together.
// Every other package calls a method of [DB].
//
// Keys, field names and numbers in this package are part of the database's format.
package state

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/store"
)

// ErrDamaged is wrapped by the error for a file that is too damaged to use.
var ErrDamaged = store.ErrDamaged

// Options configure a DB.
type Options struct {
	MaxBytes  int64                     // 0 is 1 GiB
	Retention time.Duration             // 0 is 72 hours
	OnQueued  func(subscription uint64) // is called after a commit that gives a queue more to deliver; may be nil
	Watcher   Watcher                   // may be nil
	Log       *slog.Logger              // is told of damage that the database carries on after; may be nil
}

// A DB is an open database. It is safe for concurrent use.
type DB struct {
	store *store.Store

	// heldBytes is the size of each subscription's held events. Only a Change uses it, and there is one at a time.
	heldBytes map[uint64]int64

	mu          sync.Mutex
	lostMarks   []uint64  // the subscriptions that were sent more accounts than they can remember, ascending
	lostMarksAt time.Time // when they were listed
}

// Open opens the database in dir, and creates both if need be.
func Open(dir string, o Options) (*DB, error) {
	s, err := store.Open(dir, store.Options{
		MaxBytes: o.MaxBytes, Retention: o.Retention, Gap: gapFor(event.GapExpired), DamagedGap: gapFor(event.GapDamaged), PurgedGap: gapFor(event.GapPurged),
		Log: o.Log, OnQueued: o.OnQueued, OnWritten: tellWatcher(o.Watcher),
	})
	if err != nil {
		return nil, err
	}
	db := &DB{store: s, heldBytes: map[uint64]int64{}}
	if err := db.Read(func(v *View) { v.measureHeld() }); err != nil {
		_ = s.Close()
		return nil, err
	}
	return db, nil
}

func gapFor(reason string) func(dropped uint64, from, to time.Time) []byte {
	return func(dropped uint64, from, to time.Time) []byte {
		return event.NewGap("", event.Gap{Reason: reason, From: from, To: to, Dropped: dropped}).JSON(nil)
	}
}

// Compact shrinks the database in dir, which must not be open, and returns its size before and after.
func Compact(dir string) (before, after int64, err error) { return store.Compact(dir) }

// Close makes all writes durable and releases the file.
func (db *DB) Close() error { return db.store.Close() }

// Err returns nil while the database can be written to.
func (db *DB) Err() error { return db.store.Err() }

// Maintain keeps the database within its limits, until ctx ends or the database fails.
// The head of an account for which isNamed is true never expires.
func (db *DB) Maintain(ctx context.Context, isNamed func(did string) bool) error {
	return db.store.Maintain(ctx, isNamed)
}

// Backup writes a consistent copy of the database.
func (db *DB) Backup(w io.Writer) error { return db.store.Backup(w) }

// Usage measures the whole database.
func (db *DB) Usage() store.Usage { return db.store.Usage() }

// MaxBytes is --max-disk.
func (db *DB) MaxBytes() int64 { return db.store.Limits().MaxBytes }

// Retention is --retention.
func (db *DB) Retention() time.Duration { return db.store.Limits().Retention }

// A View reads the database. Its methods return no errors: what cannot be read comes back as a zero value, and the
// Read or Update that made the View then returns the cause and commits nothing.
type View struct {
	db *DB
	tx *store.Tx

	// These are the coverage marks that were read last. Each subscription that an event concerns asks for the same.
	coverageDID   string
	coverageMarks []store.Mark
}

// A Change reads and writes the database. It sees its own writes.
type Change struct {
	View
	json []byte // Enqueue reuses it, since the store copies each event.
}

// Read calls read with a View.
func (db *DB) Read(read func(*View)) error {
	return db.store.Read(func(tx *store.Tx) error {
		read(&View{db: db, tx: tx})
		return nil
	})
}

// Update calls change, and makes its writes durable together. Only one Update runs at a time, so change must not
// wait for anything.
func (db *DB) Update(change func(*Change)) error {
	return db.store.Update(func(tx *store.Tx) { change(&Change{View: View{db: db, tx: tx}}) })
}

// AfterCommit calls fn once the writes can be read by others. fn must not call Update.
func (c *Change) AfterCommit(fn func()) { c.tx.AfterCommit(fn) }

// get reads one value through a View.
func get[T any](db *DB, read func(*View) T) (value T, err error) {
	err = db.Read(func(v *View) { value = read(v) })
	return value, err
}

// exactTimes keeps the fractions of a second, which the default encoding drops.
var exactTimes, _ = cbor.EncOptions{Time: cbor.TimeRFC3339Nano}.EncMode()

func encode[T any](row *T) []byte {
	b, _ := exactTimes.Marshal(row) // Rows have only plain fields, which cannot fail.
	return b
}

// decode reads what encode wrote, and returns the zero value for a row that is absent.
func decode[T any](v *View, what string, b []byte) *T {
	row := new(T)
	if b != nil {
		if err := cbor.Unmarshal(b, row); err != nil {
			v.tx.Fail(fmt.Errorf("decode %s: %w", what, err))
		}
	}
	return row
}

// firstKey returns the first key that has a prefix and sorts after another key, or "" if there is none.
func (v *View) firstKey(t store.Table, prefix, after string) (first string) {
	v.tx.Scan(t, prefix, after, func(key string, _ []byte) bool {
		first = key
		return false
	})
	return first
}
