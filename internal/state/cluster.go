package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/store"
)

const (
	sharesKey     = "cluster shares"
	reportsKey    = "cluster reports"
	rewindsPrefix = "cluster rewinds "
)

// ErrUnavailable is wrapped by the error of a commit that could not be passed on to the cluster.
var ErrUnavailable = errors.New("the cluster cannot store changes just now")

// ErrDamaged is wrapped by the error for a file that is too damaged to use.
var ErrDamaged = store.ErrDamaged

// Partitions is how many groups a cluster's subscriptions fall into. Most small numbers of nodes divide it evenly.
const Partitions = 240

// Shares say which node of a cluster delivers what.
type Shares struct {
	Reader     string // the node that wrote them
	Nodes      []Node // in the order in which they joined
	Partitions [Partitions]Partition
	Rewinding  uint64            // Nobody delivers this subscription, because its queue is being moved. 0 is none.
	Kept       map[uint64]string // These subscriptions stay with a former node until its requests for them have ended.
}

// A Node is one run of a hookd in a cluster.
type Node struct {
	ID      string
	Leaving bool
}

// A Partition is given to one node at a time.
type Partition struct {
	Node string // empty while there is none
	Turn uint64 // how often it has been given
}

// ReportsRead says which of the nodes' reports are in the database.
type ReportsRead struct {
	Seq    uint64            // the last one's number in its stream
	ByNode map[string]uint64 // the number that each node gave to its last one
}

// Shares returns the zero value for a database that has not been in a cluster.
func (db *DB) Shares() (*Shares, error) {
	return get(db, func(v *View) *Shares { return decode[Shares](v, "the shares", v.tx.Get(store.Cursors, sharesKey)) })
}

// PutShares replaces the shares.
func (c *Change) PutShares(s *Shares) { c.tx.Put(store.Cursors, sharesKey, encode(s)) }

// ReportsRead returns what PutReportsRead stored.
func (db *DB) ReportsRead() (*ReportsRead, error) {
	return get(db, func(v *View) *ReportsRead {
		return decode[ReportsRead](v, "the reports read", v.tx.Get(store.Cursors, reportsKey))
	})
}

// PutReportsRead belongs in the Change that applies those reports.
func (c *Change) PutReportsRead(r *ReportsRead) { c.tx.Put(store.Cursors, reportsKey, encode(r)) }

func rewindsKey(number uint64) string { return rewindsPrefix + store.NumberKey(number) }

// Rewinds counts how often a subscription's queue has been moved under the node that delivers it.
func (v *View) Rewinds(subscription uint64) uint64 {
	return *decode[uint64](v, "a count of rewinds", v.tx.Get(store.Cursors, rewindsKey(subscription)))
}

// CountRewind adds one to Rewinds, unless the subscription has been deleted.
func (c *Change) CountRewind(subscription uint64) {
	if c.db.store.Queue(subscription) != nil {
		c.tx.Put(store.Cursors, rewindsKey(subscription), encode(new(c.Rewinds(subscription)+1)))
	}
}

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

// Subscription returns one that is not compiled, or nil if there is none with that number.
func (v *View) Subscription(number uint64) *subscription.Subscription {
	return v.decodeSubscription(number, v.tx.Get(store.Subscriptions, store.NumberKey(number)))
}

// VisitStoredSubscriptions visits them uncompiled. Unlike the engine's loading, it may run while commits are applied.
func (db *DB) VisitStoredSubscriptions(visit func(*subscription.Subscription)) error {
	return db.Read(func(v *View) {
		v.tx.Scan(store.Subscriptions, "", "", func(key string, stored []byte) bool {
			s := v.decodeSubscription(store.KeyNumber(key), stored)
			if s != nil {
				visit(s)
			}
			return s != nil
		})
	})
}

func (v *View) decodeSubscription(number uint64, stored []byte) *subscription.Subscription {
	if stored == nil {
		return nil
	}
	s := &subscription.Subscription{Number: number}
	if err := json.Unmarshal(stored, s); err != nil {
		v.tx.Fail(fmt.Errorf("read subscription number %d: %w", number, err))
		return nil
	}
	return s
}
