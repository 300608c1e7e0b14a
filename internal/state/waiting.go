package state

import (
	"bytes"
	"encoding/binary"
	"strings"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/hookd/hookd/internal/atproto/jetstream"
	"github.com/hookd/hookd/store"
	"github.com/hookd/hookd/subscribe"
)

// A waiting event is stored as the time at which it was read, one of these bytes, and then its content.
const (
	waitingFrame  = 'f'
	waitingRow    = 'j'
	waitingMember = 'm'
	waitingSets   = 's' // The content is the ids of sets as CBOR, and then another of these bytes with its own content.

	waitingContentAt = 9
)

// A WaitingEvent is an unverified frame or Jetstream row that waits for a look-up of its account,
// or a change of membership that waits behind one.
type WaitingEvent struct {
	Number uint64 // ascends in order of arrival; 0 until it is stored
	DID    string
	ReadAt time.Time
	Sets   []uint32 // The account was in these sets at the event's place in the stream. It is nil if there were no sets.

	// One of these is set, or none if the stored event is damaged.
	Frame  *subscribe.Frame
	Row    *jetstream.Event
	Member *MemberChange
}

// Damaged reports whether the event could not be read back.
func (w *WaitingEvent) Damaged() bool { return w.Frame == nil && w.Row == nil && w.Member == nil }

// waitingPrefix ends in a space, which sorts below every character of a DID.
func waitingPrefix(did string) string { return did + " " }

// AddWaiting puts an event behind its account's other waiting events.
func (c *Change) AddWaiting(w *WaitingEvent) {
	value := binary.BigEndian.AppendUint64(nil, uint64(w.ReadAt.UnixNano()))
	if w.Sets != nil {
		value = append(append(value, waitingSets), encode(&w.Sets)...)
	}
	switch {
	case w.Frame != nil:
		value = append(append(value, waitingFrame), w.Frame.Raw...)
	case w.Member != nil:
		value = append(append(value, waitingMember), encode(w.Member)...)
	default:
		value = append(append(value, waitingRow), encode(w.Row)...)
	}
	key := store.NumberKey(c.tx.Sequence(store.Waiting))
	c.tx.Put(store.Waiting, key, value)
	c.tx.Put(store.WaitingIndex, waitingPrefix(w.DID)+key, nil)
}

// RemoveWaiting deletes an event that was read from the database.
func (c *Change) RemoveWaiting(w *WaitingEvent) {
	key := store.NumberKey(w.Number)
	c.tx.Delete(store.Waiting, key)
	c.tx.Delete(store.WaitingIndex, waitingPrefix(w.DID)+key)
}

func decodeWaiting(key string, value []byte) WaitingEvent {
	w := WaitingEvent{Number: store.KeyNumber(key)}
	if len(value) < waitingContentAt {
		return w
	}
	w.ReadAt = time.Unix(0, int64(binary.BigEndian.Uint64(value)))
	kind, content := value[waitingContentAt-1], bytes.Clone(value[waitingContentAt:])
	if kind == waitingSets {
		rest, err := cbor.UnmarshalFirst(content, &w.Sets)
		if err != nil || len(rest) == 0 {
			return w
		}
		kind, content = rest[0], rest[1:]
	}
	switch kind {
	case waitingFrame:
		if f := new(subscribe.Frame); f.Parse(content) == nil {
			w.Frame, w.DID = f, string(f.DID)
		}
	case waitingRow:
		if row := new(jetstream.Event); cbor.Unmarshal(content, row) == nil {
			w.Row, w.DID = row, row.DID
		}
	case waitingMember:
		if change := new(MemberChange); cbor.Unmarshal(content, change) == nil {
			w.Member, w.DID = change, change.DID
		}
	}
	return w
}

// WaitingSize returns how many events are waiting, and their bytes.
func (db *DB) WaitingSize() (count, size int64) { return db.store.Size(store.Waiting) }

// HasWaiting reports whether any event of an account is waiting.
func (db *DB) HasWaiting(did string) (bool, error) {
	if count, _ := db.store.Size(store.WaitingIndex); count == 0 {
		return false, nil
	}
	return get(db, func(v *View) bool { return v.HasWaiting(did) })
}

// HasWaiting reports whether any event of an account is waiting.
func (v *View) HasWaiting(did string) bool {
	return v.firstKey(store.WaitingIndex, waitingPrefix(did), "") != ""
}

// VisitWaitingOf visits an account's waiting events whose numbers are above after, and their stored sizes. It goes
// from the oldest, until visit returns false.
func (db *DB) VisitWaitingOf(did string, after uint64, visit func(w WaitingEvent, size int) bool) error {
	prefix := waitingPrefix(did)
	return db.Read(func(v *View) {
		v.tx.Scan(store.WaitingIndex, prefix, prefix+store.NumberKey(after), func(indexKey string, _ []byte) bool {
			key := indexKey[len(prefix):]
			value := v.tx.Get(store.Waiting, key)
			w := decodeWaiting(key, value)
			w.DID = did
			return visit(w, len(value))
		})
	})
}

// VisitWaiting is like VisitWaitingOf, for all accounts.
func (db *DB) VisitWaiting(visit func(w WaitingEvent, size int) bool) error {
	return db.Read(func(v *View) {
		v.tx.Scan(store.Waiting, "", "", func(key string, value []byte) bool { return visit(decodeWaiting(key, value), len(value)) })
	})
}

// VisitWaitingAccounts visits the accounts that have waiting events and sort after a DID, until visit returns false.
func (db *DB) VisitWaitingAccounts(after string, visit func(did string) bool) error {
	return db.Read(func(v *View) {
		for did := after; ; {
			// "!" sorts just above the space, so this passes over all of the account's keys.
			did, _, _ = strings.Cut(v.firstKey(store.WaitingIndex, "", did+"!"), " ")
			if did == "" || !visit(did) {
				return
			}
		}
	})
}
