package backfill

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/hookd/hookd/store"
)

// Rows are stored as CBOR under their field names, so those names and the numbers below are part of the file's format.

// A phase says what happens to live events.
type phase uint8

const (
	flowing   phase = iota // they pass
	holding                // they are held
	releasing              // they are held, behind those that are being passed on
	skipping               // they are dropped, since Jetstream will bring them
)

// A task is what a job must still fetch.
type task uint8

const (
	nothing task = iota
	first        // the repository, as history
	resync       // the repository again, after a sync event
	fillIn       // the records written since a rev
)

// A job is what a subscription is owed from one account's PDS.
type job struct {
	Phase   phase
	Task    task
	Serial  uint64    // changes when the task starts over, which stops a worker that is still at the old one
	AskedAt time.Time // a download that began earlier will not do
	Since   string    // fillIn: the last rev that is not missing
	Through string    // the repository must have reached this rev
	Salt    string    // resync: for the ids of what is restated
	History bool      // the subscription has yet to be given this account's history
	Unnamed bool      // no filter names the account

	Rev, After string // the rev at which sending began, and the last path sent
	Overflowed bool   // live events were dropped for want of room

	Failures int
	NextAt   time.Time
	Error    string
}

// A history is a subscription's progress. All but Records is for the source jetstream.
type history struct {
	Records int64

	Phase      phase
	Serial     uint64
	HeldFrom   time.Time // live events from before this are not among those held
	Overflowed bool
	Planned    bool  // First has been worked out
	First      int64 // the seq after which history starts
	Cursor     int64
	Tip        int64
}

var coding, _ = cbor.EncOptions{Time: cbor.TimeRFC3339Nano}.EncMode()

func encode[T any](row *T) []byte {
	b, _ := coding.Marshal(row) // plain fields cannot fail
	return b
}

// decode reads what encode wrote. No bytes give the zero value.
func decode[T any](b []byte) *T {
	row := new(T)
	if b != nil {
		_ = cbor.Unmarshal(b, row)
	}
	return row
}

// A pair is a subscription and an account. An empty did stands for all accounts.
type pair struct {
	number uint64
	did    string
}

func (p pair) key() string { return store.NumberKey(p.number) + p.did }

// heldPrefix ends in a space, which no DID contains.
func (p pair) heldPrefix() string { return p.key() + " " }

func loadJob(tx *store.Tx, p pair) *job { return decode[job](tx.Get(store.Jobs, p.key())) }

func saveJob(tx *store.Tx, p pair, j *job) {
	if j.Phase == flowing && j.Task == nothing && j.Error == "" {
		tx.Delete(store.Jobs, p.key())
	} else {
		tx.Put(store.Jobs, p.key(), encode(j))
	}
}

// scanJobs visits a subscription's jobs for the accounts that sort after one.
func scanJobs(tx *store.Tx, after pair, visit func(pair, *job) bool) {
	prefix := store.NumberKey(after.number)
	tx.Scan(store.Jobs, prefix, after.key(), func(key string, value []byte) bool {
		return visit(pair{after.number, key[len(prefix):]}, decode[job](value))
	})
}

func historyKey(number uint64) string { return "history " + store.NumberKey(number) }

func loadHistory(tx *store.Tx, number uint64) *history {
	return decode[history](tx.Get(store.Cursors, historyKey(number)))
}

func saveHistory(tx *store.Tx, number uint64, h *history) {
	tx.Put(store.Cursors, historyKey(number), encode(h))
}

// A floor is the rev through which a subscription has had an account's records by other means than live events.
type floor struct {
	rev   string
	wiped bool // it has since been told that the account was deleted
}

// seenMarks spares each subscription that an event concerns from decoding the marks of all the others.
type seenMarks struct {
	tx    *store.Tx
	did   string
	marks []store.Mark
}

func (b *Backfiller) floor(tx *store.Tx, p pair) (f floor) {
	if b.seen.tx != tx || b.seen.did != p.did {
		b.seen = seenMarks{tx, p.did, tx.Marks(store.HistoryEnd, p.did)}
	}
	if i, found := slices.BinarySearchFunc(b.seen.marks, p.number, func(m store.Mark, n uint64) int { return cmp.Compare(m.Queue, n) }); found {
		f.rev, f.wiped = strings.CutSuffix(b.seen.marks[i].Note, "!")
	}
	return f
}

func (b *Backfiller) setFloor(tx *store.Tx, p pair, f floor) {
	note := f.rev
	if f.wiped {
		note += "!"
	}
	tx.Mark(store.HistoryEnd, p.did, store.Mark{Queue: p.number, Note: note})
	b.seen = seenMarks{}
}

// recentKey names something that a subscription was lately sent.
func recentKey(number uint64, what string) string { return store.NumberKey(number) + what }
