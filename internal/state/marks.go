package state

import (
	"crypto/sha256"
	"slices"
	"strings"
	"time"

	"github.com/hookd/hookd/store"
)

// A RecordMark says that a subscription was sent a record because of its content, and so gets later changes to it.
type RecordMark struct {
	Subscription     uint64
	Updates, Deletes bool     // which changes it gets; neither, if the record was deferred and may not have matched
	Matched          []string // the subjects and keywords that the record matched
}

// A RecordMark is stored as a byte of these flags, and then each of Matched after a separator.
const (
	flagUpdates = 1 << iota
	flagDeletes

	matchedSeparator = "\xff" // Valid UTF-8 never contains it.
)

func recordKey(did, collection, rkey []byte) string {
	b := append(append(make([]byte, 0, 128), did...), '/')
	sum := sha256.Sum256(append(append(append(b, collection...), '/'), rkey...))
	return string(sum[:16])
}

// RecordMarks returns the marks on a record.
func (v *View) RecordMarks(did, collection, rkey []byte) (marks []RecordMark) {
	for _, m := range v.tx.Marks(store.MatchedRecord, recordKey(did, collection, rkey)) {
		marks = append(marks, RecordMark{
			Subscription: m.Queue, Updates: m.Note[0]&flagUpdates != 0, Deletes: m.Note[0]&flagDeletes != 0,
			Matched: strings.Split(m.Note, matchedSeparator)[1:],
		})
	}
	return marks
}

// MarkRecord adds marks to a record, in place of any that the same subscriptions have there.
func (c *Change) MarkRecord(did, collection, rkey []byte, marks []RecordMark) {
	stored := make([]store.Mark, len(marks))
	for i, m := range marks {
		var flags byte
		if m.Updates {
			flags |= flagUpdates
		}
		if m.Deletes {
			flags |= flagDeletes
		}
		stored[i] = store.Mark{Queue: m.Subscription, Note: strings.Join(append([]string{string(flags)}, m.Matched...), matchedSeparator)}
	}
	c.tx.Mark(store.MatchedRecord, recordKey(did, collection, rkey), stored...)
}

// UnmarkRecord removes every mark from a record.
func (c *Change) UnmarkRecord(did, collection, rkey []byte) {
	c.tx.Unmark(store.MatchedRecord, recordKey(did, collection, rkey))
}

// MarkAccount records that the subscriptions were sent one of an account's records.
func (c *Change) MarkAccount(did []byte, subscriptions []uint64) {
	var marks []store.Mark
	for _, number := range subscriptions {
		if !c.db.hasLostAccountMarks(number) {
			marks = append(marks, store.Mark{Queue: number})
		}
	}
	if len(marks) > 0 {
		c.tx.Mark(store.SentAccount, string(did), marks...)
	}
}

// SubscriptionsSentAccount lists the subscriptions that may have been sent one of an account's records: those with
// a mark on it, and those that were sent too many accounts to keep a mark on each.
func (v *View) SubscriptionsSentAccount(did []byte) []uint64 {
	numbers := slices.Clone(v.db.withLostAccountMarks())
	for _, mark := range v.tx.Marks(store.SentAccount, string(did)) {
		numbers = append(numbers, mark.Queue)
	}
	return numbers
}

// withLostAccountMarks is called for every marker on the network, so it lists the queues afresh only now and then.
func (db *DB) withLostAccountMarks() []uint64 {
	db.mu.Lock()
	defer db.mu.Unlock()
	if time.Since(db.lostMarksAt) > 5*time.Second {
		db.lostMarks, db.lostMarksAt = db.store.QueuesWithLostMarks(store.SentAccount), time.Now()
		slices.Sort(db.lostMarks)
	}
	return db.lostMarks
}

// hasLostAccountMarks also makes sure that withLostAccountMarks lists the subscription from now on.
func (db *DB) hasLostAccountMarks(subscription uint64) bool {
	q := db.store.Queue(subscription)
	if q == nil || !q.HasLostMarks(store.SentAccount) {
		return false
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	if _, listed := slices.BinarySearch(db.lostMarks, subscription); !listed {
		db.lostMarksAt = time.Time{}
	}
	return true
}
