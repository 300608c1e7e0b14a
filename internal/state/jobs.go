package state

import (
	"time"

	"github.com/hookd/hookd/store"
)

// A Scope is one subscription's share of one account, or of all accounts if DID is empty.
// [Deferred] and [LabelsOf] make the scopes that are not an account's.
type Scope struct {
	Subscription uint64
	DID          string
}

// Deferred is the DID of the Scope whose held events wait only to be matched.
const Deferred = "deferred"

// LabelsOf and a labeler's DID make the DID of the Scope that holds that labeler's labels.
const LabelsOf = "labels:"

func (s Scope) key() string { return store.NumberKey(s.Subscription) + s.DID }

// A Phase says what happens to the live events in a Scope.
type Phase uint8

// These are the phases. docs/architecture.md has a diagram of them.
const (
	Passing   Phase = iota // They are queued.
	Holding                // They are held until history has been queued.
	Releasing              // They are held, behind the earlier ones that are now being queued.
	Skipping               // They are dropped, because history from Jetstream will bring them.
)

// A Task is what a Job must still download.
type Task uint8

// These are the tasks.
const (
	NoTask     Task = iota
	Backfill        // The whole repository is to be sent.
	Resync          // A sync event is to be sent, and then the whole repository.
	Repair          // The records that were written since a rev are to be sent.
	PastLabels      // A labeler's labels are to be sent, from the sequence number in After.
)

// A Job is what one subscription still needs from one account's PDS, or from one labeler.
// A scope with nothing to do has a zero Job.
type Job struct {
	Scope `cbor:"-"`

	Phase Phase
	Task  Task
	// Serial changes when the task starts over or is cancelled, which makes the work of earlier downloads stale.
	Serial  uint64
	AskedAt time.Time // A download that began before this will not do.
	Since   string    // For a Repair, this is the last rev that is not missing.
	Through string    // The repository must have reached this rev.
	Salt    string    // For a Resync, this goes into the ids of the records that are sent again.

	FirstHistory bool `cbor:"History"` // The subscription has not yet had this account's history.
	Unnamed      bool // The subscription does not name the account.
	// HadLive says that the receiver may have records of the account from before this Backfill. Through is then the
	// last commit that it was sent.
	HadLive    bool
	ToldStatus string // The receiver has been told that the account is inactive for this reason.

	Rev        string // This is the repository's rev when sending began, and empty before that.
	After      string // This is the last path that was sent.
	Overflowed bool   // Live events were dropped because the hold space was full.

	Failures int
	NextAt   time.Time // The next download starts no earlier than this.
	Error    string    // This is why the last one failed.
}

// NewSerial returns a number that has not been used before.
func (c *Change) NewSerial() uint64 { return c.tx.Sequence(store.Jobs) }

// JobsSize returns how many jobs there are, and their bytes.
func (db *DB) JobsSize() (count, size int64) { return db.store.Size(store.Jobs) }

// Job returns the job of a scope.
func (db *DB) Job(s Scope) (*Job, error) { return get(db, func(v *View) *Job { return v.Job(s) }) }

// Job returns the job of a scope.
func (v *View) Job(s Scope) *Job { return v.decodeJob(s, v.tx.Get(store.Jobs, s.key())) }

// HasJob reports whether a scope's job is stored, without the cost of decoding it.
func (v *View) HasJob(s Scope) bool { return v.tx.Get(store.Jobs, s.key()) != nil }

func (v *View) decodeJob(s Scope, b []byte) *Job {
	j := decode[Job](v, "a job", b)
	j.Scope = s
	return j
}

// SetJob stores a job, or deletes it if it has nothing left to do or to report.
func (c *Change) SetJob(j *Job) {
	if j.Phase == Passing && j.Task == NoTask && j.Error == "" {
		c.tx.Delete(store.Jobs, j.key())
	} else {
		c.tx.Put(store.Jobs, j.key(), encode(j))
	}
}

// VisitJobs visits a subscription's jobs for the accounts that sort after the scope's, until visit returns false.
func (db *DB) VisitJobs(after Scope, visit func(*Job) bool) error {
	return db.Read(func(v *View) { v.VisitJobs(after, visit) })
}

// VisitJobs is like [DB.VisitJobs]. visit must not write a job.
func (v *View) VisitJobs(after Scope, visit func(*Job) bool) {
	prefix := store.NumberKey(after.Subscription)
	v.tx.Scan(store.Jobs, prefix, after.key(), func(key string, value []byte) bool {
		return visit(v.decodeJob(Scope{after.Subscription, key[len(prefix):]}, value))
	})
}

// SubscriptionsWithWork lists the subscriptions that have a job or a held event, deleted ones too, some perhaps twice.
func (db *DB) SubscriptionsWithWork() ([]uint64, error) {
	return get(db, func(v *View) (numbers []uint64) {
		for _, table := range []store.Table{store.Jobs, store.Held} {
			for key := v.firstKey(table, "", ""); key != ""; key = v.firstKey(table, "", store.NumberKey(store.KeyNumber(key)+1)) {
				numbers = append(numbers, store.KeyNumber(key))
			}
		}
		return numbers
	})
}
