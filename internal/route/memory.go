package route

import (
	"crypto/sha256"
	"slices"
	"strings"
	"time"

	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/match"
	"github.com/hookd/hookd/store"
)

// The note on a matched record is a byte of these flags, and then what it matched, each after a separator.
const (
	owesUpdates = 1 << iota
	owesDeletes
	separator = "\xff" // in no valid UTF-8
)

func recordKey(did, collection, rkey []byte) string {
	b := append(append(make([]byte, 0, 128), did...), '/')
	sum := sha256.Sum256(append(append(append(b, collection...), '/'), rkey...))
	return string(sum[:16])
}

// remember notes what the targets will be owed because they are sent this event.
func (r *Router) remember(tx *store.Tx, e *event.Event, targets []target) {
	if e.Kind != event.KindCommit {
		return
	}
	var records, accounts []store.Mark
	for _, t := range targets {
		if (t.Updates || t.Deletes) && e.Operation != event.Delete {
			records = append(records, store.Mark{Queue: t.ID, Note: noteOf(t.Hit)})
		}
		if t.Markers && !r.isForgetful(t.ID) {
			accounts = append(accounts, store.Mark{Queue: t.ID})
		}
	}
	if len(records) > 0 {
		tx.Mark(store.MatchedRecord, recordKey(e.DID, e.Collection, e.RKey), records...)
	}
	if len(accounts) > 0 {
		tx.Mark(store.SentAccount, string(e.DID), accounts...)
	}
}

func noteOf(hit match.Hit) string {
	var flags byte
	if hit.Updates {
		flags |= owesUpdates
	}
	if hit.Deletes {
		flags |= owesDeletes
	}
	return strings.Join(append([]string{string(flags)}, hit.Matched...), separator)
}

// Remembers reports whether anyone is owed changes to a record.
func (r *Router) Remembers(tx *store.Tx, did, collection, rkey []byte) bool {
	return len(tx.Marks(store.MatchedRecord, recordKey(did, collection, rkey))) > 0
}

// recall finds the subscriptions that are owed an event because of an earlier one.
func (r *Router) recall(tx *store.Tx, e *event.Event, records bool) (targets []target) {
	if e.IsMarker() {
		numbers := slices.Clone(r.allForgetful())
		for _, mark := range tx.Marks(store.SentAccount, string(e.DID)) {
			numbers = append(numbers, mark.Queue)
		}
		for _, number := range numbers {
			if s := r.registry.ByNumber(number); s != nil && s.ImpliesMarkers() {
				targets = append(targets, target{Hit: match.Hit{ID: number}})
			}
		}
	}
	if !records || e.Kind != event.KindCommit || e.Operation == event.Create {
		return targets
	}
	for _, mark := range tx.Marks(store.MatchedRecord, recordKey(e.DID, e.Collection, e.RKey)) {
		t := target{Hit: match.Hit{ID: mark.Queue}}
		if e.Operation == event.Delete && mark.Note[0]&owesDeletes != 0 {
			t.recalled = strings.Split(mark.Note, separator)[1:]
		} else if e.Operation == event.Delete || mark.Note[0]&owesUpdates == 0 {
			continue
		}
		targets = append(targets, t)
	}
	return targets
}

// allForgetful is asked for every marker on the network, so it lists them afresh only now and then.
func (r *Router) allForgetful() []uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.forgetfulAt) > 5*time.Second {
		r.forgetful, r.forgetfulAt = r.store.Forgetful(store.SentAccount), time.Now()
		slices.Sort(r.forgetful)
	}
	return r.forgetful
}

func (r *Router) isForgetful(number uint64) bool {
	q := r.store.Queue(number)
	if q == nil || !q.Forgetful(store.SentAccount) {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, listed := slices.BinarySearch(r.forgetful, number); !listed {
		r.forgetfulAt = time.Time{}
	}
	return true
}
