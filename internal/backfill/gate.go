package backfill

import (
	"bytes"
	"time"

	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/subs"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/store"
)

const (
	// holdFor is how long live events are held behind Jetstream's history before it is left to bring them itself.
	holdFor = 5 * time.Minute
	// chunkBytes and chunkEvents bound one transaction, so that live events never wait long for theirs.
	chunkBytes  = 256 << 10
	chunkEvents = 1000
)

// gate decides whether a live event goes into a subscription's queue now.
func (b *Backfiller) gate(tx *store.Tx, s *subs.Subscription, e *event.Event) bool {
	if jobs, _ := b.Store.Size(store.Jobs); s.Backfill == nil && jobs == 0 && !b.Registry.Index.Named(e.DID) {
		return true
	}
	if h := loadHistory(tx, s.Number()); h.Phase != flowing {
		b.holdBehindHistory(tx, s, h, e)
		return false
	}
	return b.gateAccount(tx, s, e)
}

func (b *Backfiller) holdBehindHistory(tx *store.Tx, s *subs.Subscription, h *history, e *event.Event) {
	full := b.heldFull(s.Number())
	switch {
	case h.Phase == skipping:
	case h.Phase == holding && reachesPresent(s.Backfill) && (full || time.Since(h.HeldFrom) > holdFor):
		h.Phase = skipping
		saveHistory(tx, s.Number(), h)
	case !full:
		b.hold(tx, pair{number: s.Number()}, e)
	case !h.Overflowed:
		h.Overflowed = true
		saveHistory(tx, s.Number(), h)
		b.Router.Send(tx, overflowGap(""), s.Number())
	}
}

// reachesPresent reports whether history goes on past the archive, up to the live events.
func reachesPresent(b *wire.Backfill) bool { return b != nil && !b.Snapshot && b.BeforeSeq == 0 }

func (b *Backfiller) gateAccount(tx *store.Tx, s *subs.Subscription, e *event.Event) bool {
	p := pair{s.Number(), string(e.DID)}
	j := loadJob(tx, p)
	switch {
	case j.Phase == flowing:
		return b.admit(tx, s, e)
	case !b.heldFull(p.number):
		b.hold(tx, p, e)
	case !j.Overflowed:
		j.Overflowed = true
		saveJob(tx, p, j)
		b.Router.Send(tx, overflowGap(p.did), p.number)
	}
	return false
}

func overflowGap(did string) *event.Event {
	return event.NewGap(did, event.Gap{Reason: event.GapExpired, To: time.Now()})
}

// admit judges a live event that nothing holds back: it may be covered by history, or call for the repository again.
func (b *Backfiller) admit(tx *store.Tx, s *subs.Subscription, e *event.Event) bool {
	p := pair{s.Number(), string(e.DID)}
	f, rev := b.floor(tx, p), string(e.Rev)
	if s.Backfill == nil {
		return e.Kind != event.KindCommit || b.admitBesideRepair(tx, p, f, e)
	}
	if s.Backfill.Source == wire.FromJetstream && b.settleAtSeam(tx, s, f, e) {
		return false
	}
	switch {
	case isDeletion(e):
		b.setFloor(tx, p, floor{f.rev, true})
		if j := loadJob(tx, p); j.Task != nothing {
			j.Task, j.Error = nothing, ""
			saveJob(tx, p, j)
		}
	case f.wiped && (e.Active || rev != ""):
		// History may have run ahead of the deletion, so what follows it cannot be told from what history covered.
		b.setFloor(tx, p, floor{rev: f.rev})
		b.askResync(tx, p, rev, e.ID())
		return e.Kind == event.KindAccount
	case e.Active:
		b.hasten(tx, p)
	case e.Kind == event.KindSync:
		if rev > f.rev {
			b.askResync(tx, p, rev, rev) // the job sends the sync, so that the records follow it directly
		}
		return false
	}
	return rev == "" || rev > f.rev
}

// settleAtSeam deals with a marker that Jetstream's history has already brought, and reports whether e is one.
// Compaction hides the commits before an account's deletion from history. If one of them goes out live after all,
// the deletion must follow it again.
func (b *Backfiller) settleAtSeam(tx *store.Tx, s *subs.Subscription, f floor, e *event.Event) bool {
	const overtaken = "overtaken"
	if len(e.Rev) > 0 {
		key := deletionKey(pair{s.Number(), string(e.DID)})
		if id := tx.Get(store.Recent, key); id != nil && string(e.Rev) > f.rev {
			tx.Put(store.Recent, recentKey(s.Number(), string(id)), []byte(overtaken))
			tx.Delete(store.Recent, key)
		}
		return false
	}
	key := recentKey(s.Number(), e.ID())
	note := tx.Get(store.Recent, key)
	if string(note) == overtaken {
		tx.Put(store.Recent, key, nil)
		again := *e
		if again.Salt = overtaken; b.admit(tx, s, &again) {
			b.Router.Only(tx, s, &again)
		}
	}
	return note != nil
}

// deletionKey holds the id of the account's last deletion in Jetstream's history.
func deletionKey(p pair) string { return recentKey(p.number, "deleted "+p.did) }

func isDeletion(e *event.Event) bool {
	return e.Kind == event.KindAccount && !e.Active && e.Status == "deleted"
}

// admitBesideRepair keeps a record from being sent both live and by a repair, whichever comes first.
func (b *Backfiller) admitBesideRepair(tx *store.Tx, p pair, f floor, e *event.Event) bool {
	if string(e.Rev) > f.rev && tx.Get(store.Jobs, p.key()) == nil {
		return true
	}
	if rev, cid := lastSent(tx, p, e); string(e.Rev) <= rev && len(cid) > 0 && bytes.Equal(cid, e.CID) {
		return false
	}
	noteSent(tx, p, e)
	return true
}

func noteSent(tx *store.Tx, p pair, e *event.Event) {
	tx.Put(store.Recent, recentKey(p.number, e.URI()), bytes.Join([][]byte{e.Rev, e.CID}, []byte{' '}))
}

// lastSent returns the version of e's record that noteSent saw last.
func lastSent(tx *store.Tx, p pair, e *event.Event) (rev string, cid []byte) {
	before, cid, _ := bytes.Cut(tx.Get(store.Recent, recentKey(p.number, e.URI())), []byte{' '})
	return string(before), cid
}
