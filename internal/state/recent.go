package state

import (
	"bytes"
	"time"

	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/store"
)

// This file holds the notes that keep an event from being sent twice, or a job from being made twice.
// They last for --retention, or less if the disk is short of room.

func recentKey(subscription uint64, what string) string { return store.NumberKey(subscription) + what }

func (c *Change) noteOnce(key string) (isNew bool) {
	if c.tx.Get(store.Recent, key) != nil {
		return false
	}
	c.tx.Put(store.Recent, key, nil)
	return true
}

// NoteEvent records that an event was read, and reports whether this is the first time.
func (c *Change) NoteEvent(id string) (isNew bool) { return c.noteOnce(id) }

// NoteChainGap records that a scope was told of a gap that ends at a rev, and reports whether this is the first time.
func (c *Change) NoteChainGap(s Scope, through string) (isNew bool) {
	// The word in the key is part of the format.
	return c.noteOnce(recentKey(s.Subscription, "hole "+s.DID+through))
}

// SetSentVersion records that a subscription was sent this version of a record, live or by a repair.
func (c *Change) SetSentVersion(subscription uint64, e *event.Event) {
	c.tx.Put(store.Recent, recentKey(subscription, e.URI()), bytes.Join([][]byte{e.Rev, e.CID}, []byte{' '}))
}

// SentVersion returns what SetSentVersion recorded last for a record.
func (v *View) SentVersion(subscription uint64, uri string) (rev string, cid []byte) {
	before, cid, _ := bytes.Cut(v.tx.Get(store.Recent, recentKey(subscription, uri)), []byte{' '})
	return string(before), cid
}

// ResendSalt goes into the id of a marker that is sent again, and is also the stored sign that it must be.
const ResendSalt = "overtaken"

// SetHistoryMarker records that history brought a label, or a marker from Jetstream, which the live stream may bring
// too, and whether it must then be sent again.
func (c *Change) SetHistoryMarker(subscription uint64, id string, resend bool) {
	var note []byte
	if resend {
		note = []byte(ResendSalt)
	}
	c.tx.Put(store.Recent, recentKey(subscription, id), note)
}

// HistoryMarker returns what SetHistoryMarker recorded.
func (v *View) HistoryMarker(subscription uint64, id string) (found, resend bool) {
	note := v.tx.Get(store.Recent, recentKey(subscription, id))
	return note != nil, string(note) == ResendSalt
}

// SetHistoryDeletion records the id of the account's last deletion in history from Jetstream. An empty id is none.
func (c *Change) SetHistoryDeletion(s Scope, id string) {
	c.tx.Put(store.Recent, recentKey(s.Subscription, "deleted "+s.DID), []byte(id))
}

// HistoryDeletion returns what SetHistoryDeletion recorded.
func (v *View) HistoryDeletion(s Scope) (id string) {
	return string(v.tx.Get(store.Recent, recentKey(s.Subscription, "deleted "+s.DID)))
}

// SetHistorySync records the rev of the account's last sync event in history from Jetstream.
func (c *Change) SetHistorySync(s Scope, rev string) {
	c.tx.Put(store.Recent, recentKey(s.Subscription, "sync "+s.DID), []byte(rev))
}

// HistorySync returns what SetHistorySync recorded.
func (v *View) HistorySync(s Scope) (rev string) {
	return string(v.tx.Get(store.Recent, recentKey(s.Subscription, "sync "+s.DID)))
}

// SetStatusTime records the time of the latest account event that a scope has had from Jetstream's history.
// The subscription 0 stands for the live stream.
func (c *Change) SetStatusTime(s Scope, t time.Time) {
	c.tx.Put(store.Recent, recentKey(s.Subscription, "status "+s.DID), []byte(store.NumberKey(uint64(t.UnixMilli()))))
}

// StatusTime returns what SetStatusTime recorded, or the zero time.
func (v *View) StatusTime(s Scope) time.Time {
	if b := v.tx.Get(store.Recent, recentKey(s.Subscription, "status "+s.DID)); b != nil {
		return time.UnixMilli(int64(store.KeyNumber(string(b))))
	}
	return time.Time{}
}

// SetPlannedEarly records that an account was given its job before a plan reached it.
func (c *Change) SetPlannedEarly(plan SetPlan, did string) { c.noteOnce(plannedKey(plan, did)) }

// PlannedEarly returns what SetPlannedEarly recorded.
func (v *View) PlannedEarly(plan SetPlan, did string) bool {
	return v.tx.Get(store.Recent, plannedKey(plan, did)) != nil
}

func plannedKey(plan SetPlan, did string) string {
	return "planned " + store.NumberKey(plan.Serial) + did
}
