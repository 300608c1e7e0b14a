package state

import (
	"time"

	"github.com/hookd/hookd/store"
)

// Progress is how far a subscription's backfill has come. All but Records and Plans is about history from
// Jetstream, which holds the live events of all accounts at once.
type Progress struct {
	Records int64     // This counts the records that were queued.
	Plans   []SetPlan // These sets have members that have not been given their jobs yet.

	Phase       Phase
	Serial      uint64    // This changes when the backfill starts over or is cancelled.
	HeldFrom    time.Time // Live events from before this are not among those held.
	SkippedFrom time.Time // If this is set, live events since then were dropped for history to bring.

	Planned bool  // First has been worked out.
	First   int64 // History starts after this sequence number.
	Cursor  int64 // It has been queued through this one.
	Tip     int64 // The archive ends at this one.
}

// A SetPlan is how far a set's members have been given their jobs.
type SetPlan struct {
	Set     uint32
	Serial  uint64
	After   string // The members up to this DID have theirs.
	Done    int64  // There are this many of them.
	WasLive bool   // The subscription took the members' live events before it asked for their history.
}

func progressKey(subscription uint64) string { return "history " + store.NumberKey(subscription) }

// Progress returns a subscription's progress.
func (db *DB) Progress(subscription uint64) (*Progress, error) {
	return get(db, func(v *View) *Progress { return v.Progress(subscription) })
}

// Progress returns a subscription's progress.
func (v *View) Progress(subscription uint64) *Progress {
	return decode[Progress](v, "a backfill's progress", v.tx.Get(store.Cursors, progressKey(subscription)))
}

// SetProgress stores a subscription's progress.
func (c *Change) SetProgress(subscription uint64, p *Progress) {
	c.tx.Put(store.Cursors, progressKey(subscription), encode(p))
}
