package ingest

import (
	"context"
	"encoding/binary"
	"errors"
	"strings"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/hookd/hookd/internal/atproto/jetstream"
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/match"
	"github.com/hookd/hookd/store"
	"github.com/hookd/hookd/subscribe"
)

// A parked item is stored as the time it was read, one of these, and then its bytes.
const (
	parkedFrame = 'f'
	parkedRow   = 'j'
)

// rowCoding keeps a row's time exact, which the default does not.
var rowCoding, _ = cbor.EncOptions{Time: cbor.TimeRFC3339Nano}.EncMode()

// waitingPrefix ends in a space, which sorts below every character of a DID.
func waitingPrefix(did string) string { return did + " " }

func (p *Pipeline) isWaiting(tx *store.Tx, did string) (waiting bool) {
	tx.Scan(store.WaitingIndex, waitingPrefix(did), "", func(string, []byte) bool { waiting = true; return false })
	return waiting
}

func (p *Pipeline) park(tx *store.Tx, it *item) {
	value := binary.BigEndian.AppendUint64(nil, uint64(it.readAt.UnixNano()))
	if it.frame != nil {
		value = append(append(value, parkedFrame), it.frame.Raw...)
	} else {
		row, _ := rowCoding.Marshal(it.row) // plain fields cannot fail
		value = append(append(value, parkedRow), row...)
	}
	key := store.NumberKey(tx.Sequence(store.Waiting))
	tx.Put(store.Waiting, key, value)
	tx.Put(store.WaitingIndex, waitingPrefix(it.did)+key, nil)
}

func parkedAt(value []byte) time.Time { return time.Unix(0, int64(binary.BigEndian.Uint64(value))) }

// loadParked reads back what park wrote, which passed the same parser on its way in.
func loadParked(key string, value []byte) *item {
	it := &item{parked: store.KeyNumber(key), readAt: parkedAt(value)}
	if payload := append([]byte(nil), value[9:]...); value[8] == parkedFrame {
		it.frame = new(subscribe.Frame)
		_ = it.frame.Parse(payload)
		it.did = string(it.frame.DID)
	} else {
		it.row = new(jetstream.Event)
		_ = cbor.Unmarshal(payload, it.row)
		it.did = it.row.DID
	}
	return it
}

func (p *Pipeline) removeParked(tx *store.Tx, it *item) {
	if it.parked != 0 {
		key := store.NumberKey(it.parked)
		tx.Delete(store.Waiting, key)
		tx.Delete(store.WaitingIndex, waitingPrefix(it.did)+key)
	}
}

// unpark loads the events of accounts whose look-ups have ended, up to a batch's worth.
// It also returns the look-ups whose accounts have more.
func (p *Pipeline) unpark() (items []*item, leftOver []*lookup) {
	finished := p.lookups.takeFinished()
	if len(finished) == 0 {
		return nil, nil
	}
	room, probe := p.inbox.limit, new(match.Event)
	p.Store.View(func(tx *store.Tx) {
		for _, l := range finished {
			prefix := waitingPrefix(l.did)
			tx.Scan(store.WaitingIndex, prefix, "", func(key string, _ []byte) bool {
				if room <= 0 {
					leftOver = append(leftOver, l)
					return false
				}
				value := tx.Get(store.Waiting, key[len(prefix):])
				it := loadParked(key[len(prefix):], value)
				it.lookup, it.wanted = l, it.frame != nil && it.frame.Kind == subscribe.Commit && p.wantsCommit(it.frame, probe)
				items, room = append(items, it), room-len(value)
				return true
			})
		}
	})
	return items, leftOver
}

// lookUpWaiting starts look-ups for the accounts that have none: they failed, found no free slot, or predate a restart.
func (p *Pipeline) lookUpWaiting(ctx context.Context) {
	if after, due := p.lookups.scanFrom(); due {
		p.lookups.scannedTo(p.scanWaiting(after, func(did string) bool {
			return !errors.Is(p.lookups.resume(ctx, did, p.Registry.Index.Named([]byte(did))), errNoSlot)
		}))
	}
}

// lookUpPastCrowd is for the accounts that have slots of their own, which lookUpWaiting may not come to for hours.
func (p *Pipeline) lookUpPastCrowd(ctx context.Context) {
	p.sideScan = p.scanWaiting(p.sideScan, func(did string) bool {
		if named := p.Registry.Index.Named([]byte(did)); classOf(did, named) != classPLC {
			_ = p.lookups.resume(ctx, did, named)
		}
		return true
	})
}

// scanWaiting visits the next few accounts with events waiting. It returns where to go on from, or "" at the end.
func (p *Pipeline) scanWaiting(after string, visit func(did string) bool) string {
	const accountsAtOnce = 4096
	if count, _ := p.Store.Size(store.WaitingIndex); count == 0 {
		return ""
	}
	p.Store.View(func(tx *store.Tx) {
		for range accountsAtOnce {
			var did string
			tx.Scan(store.WaitingIndex, "", after, func(key string, _ []byte) bool {
				did, _, _ = strings.Cut(key, " ")
				return false
			})
			if did == "" {
				after = ""
				return
			}
			if !visit(did) {
				return
			}
			after = did + "!" // past all of its keys
		}
	})
	return after
}

// overdue reports whether the oldest waiting event must go: waiting events get two fifths of the disk.
func (p *Pipeline) overdue(oldest []byte, percent int64) bool {
	_, size := p.Store.Size(store.Waiting)
	limits := p.Store.Limits()
	return size > limits.MaxBytes/100*percent || time.Since(parkedAt(oldest)) > limits.Retention
}

const waitingShare = 40 // percent of --max-disk

func (p *Pipeline) waitingOverdue() (overdue bool) {
	if count, _ := p.Store.Size(store.Waiting); count > 0 {
		p.Store.View(func(tx *store.Tx) { overdue = p.oldestOverdue(tx, waitingShare) != nil })
	}
	return overdue
}

func (p *Pipeline) oldestOverdue(tx *store.Tx, percent int64) (it *item) {
	tx.Scan(store.Waiting, "", "", func(key string, value []byte) bool {
		if p.overdue(value, percent) {
			it = loadParked(key, value)
		}
		return false
	})
	return it
}

// trimWaiting drops the events that have waited too long or take too much room, and tells those who may have been owed them.
func (p *Pipeline) trimWaiting(tx *store.Tx) {
	if count, _ := p.Store.Size(store.Waiting); count == 0 {
		return
	}
	gaps := map[uint64]*event.Gap{}
	// Once over its share it drops a little extra, so that one gap stands for many events.
	it := p.oldestOverdue(tx, waitingShare)
	for dropped := 0; it != nil && dropped < 2000; it, dropped = p.oldestOverdue(tx, waitingShare-2), dropped+1 {
		p.removeParked(tx, it)
		p.Reject(rejectOverdue)
		for _, e := range it.claims() {
			for _, number := range p.Router.Owed(tx, e) {
				if gaps[number] == nil {
					gaps[number] = &event.Gap{Reason: event.GapExpired, From: it.readAt}
				}
				gaps[number].To = it.readAt
				gaps[number].Dropped++
			}
		}
	}
	for number, gap := range gaps {
		p.Router.Send(tx, event.NewGap("", *gap), number)
	}
}

// claims are the events that an item would yield if all that it says were true.
func (it *item) claims() (events []*event.Event) {
	switch {
	case it.frame != nil && it.frame.Kind == subscribe.Sync:
		return append(events, syncEvent(it.frame))
	case it.frame == nil || it.frame.Kind != subscribe.Commit:
		return append(events, it.unsignedEvent())
	}
	for i := range it.frame.Ops {
		events = append(events, &event.Event{Event: claim(it.frame, &it.frame.Ops[i])})
	}
	return events
}
