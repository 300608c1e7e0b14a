package state

import (
	"errors"
	"io"
	"strings"

	"github.com/hookd/hookd/store"
)

// In a cluster, one database is written to and publishes its commits. The others are copies, which apply them.

// ErrUnavailable is wrapped by the error of a commit that could not be passed on to the cluster.
var ErrUnavailable = errors.New("the cluster cannot store changes just now")

// A Watcher is told of the commits of a database that has copies or is one. Its methods must not wait.
type Watcher interface {
	SubscriptionWritten(number uint64) // It has been stored, deleted or rewound.
	SharesWritten()
}

func tellWatcher(w Watcher) func(store.Table, []byte) {
	if w == nil {
		return nil
	}
	return func(t store.Table, key []byte) {
		switch {
		case t == store.Subscriptions:
			w.SubscriptionWritten(store.KeyNumber(string(key)))
		case t != store.Cursors:
		case string(key) == sharesKey:
			w.SharesWritten()
		case strings.HasPrefix(string(key), rewindsPrefix):
			w.SubscriptionWritten(store.KeyNumber(string(key[len(rewindsPrefix):])))
		}
	}
}

// Position names the last commit that was published or applied. It is empty if there was none.
func (db *DB) Position() string { return db.store.Position() }

// Apply commits the changes that another database has published.
func (db *DB) Apply(position string, changes ...[]byte) error {
	return db.store.Apply(position, changes...)
}

// Replicate makes a copy the database that is written to. Each commit then succeeds only if publish does.
func (db *DB) Replicate(publish func(changes []byte) (position string, err error)) error {
	db.store.Replicate(publish)
	return db.Update(func(c *Change) {
		clear(db.heldBytes)
		c.measureHeld()
	})
}

// OpenCopy opens a copy, in a new folder, of a database that is not in use. The copy has room to lose nothing.
func OpenCopy(dir, copyDir string) (*DB, error) {
	size, err := store.Copy(dir, copyDir)
	if err != nil {
		return nil, err
	}
	return Open(copyDir, Options{MaxBytes: 1<<30 + 2*size})
}

// Snapshot writes the database as it was last committed.
func (db *DB) Snapshot(w io.Writer) error { return db.store.Snapshot(w) }

// IsEmpty reports whether the database has no subscription, key or set.
func (db *DB) IsEmpty() bool {
	for _, t := range []store.Table{store.Subscriptions, store.Keys, store.Sets} {
		if entries, _ := db.store.Size(t); entries > 0 {
			return false
		}
	}
	return true
}
