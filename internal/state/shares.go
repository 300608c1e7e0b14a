package state

import (
	"github.com/hookd/hookd/store"
)

// This file holds what a cluster keeps about its delivery.

const (
	sharesKey     = "cluster shares"
	reportsKey    = "cluster reports"
	rewindsPrefix = "cluster rewinds "
)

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
