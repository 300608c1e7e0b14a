package ingest

import (
	"github.com/hookd/hookd/internal/chain"
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/source"
	"github.com/hookd/hookd/match"
	"github.com/hookd/hookd/store"
	"github.com/hookd/hookd/subscribe"
)

func (it *item) isIdentity() bool {
	return it.frame != nil && it.frame.Kind == subscribe.Identity || it.row != nil && it.row.Kind == event.KindIdentity
}

// unsignedEvent is for an #identity, an #account or anything from Jetstream.
func (it *item) unsignedEvent() *event.Event {
	if it.row != nil {
		return source.JetstreamEvent(it.row, true)
	}
	f := it.frame
	e := &event.Event{Event: match.Event{Kind: event.KindIdentity, DID: f.DID, Time: f.Time, Live: true, Proof: event.ProofNone}}
	if f.Kind == subscribe.Account {
		e.Kind, e.Active, e.Status = event.KindAccount, f.Active, string(f.Status)
	}
	return e
}

// applyUnsigned handles what comes on the upstream's word alone.
func (p *Pipeline) applyUnsigned(tx *store.Tx, it *item) (finished bool) {
	e := it.unsignedEvent()
	named := p.Registry.Index.Named(e.DID)
	if len(e.Rev) > 0 && !p.followRev(tx, it, e, named) {
		return true
	}
	if !p.concerns(tx, e, named) {
		return true
	}
	if e.Kind == event.KindIdentity {
		if it.lookup == nil || it.lookup.handle == "" || it.lookup.started.Before(it.readAt) {
			return false
		}
		e.Handle = it.lookup.handle
	}
	if p.isRepeat(tx, e) {
		return true
	}
	p.Router.Live(tx, e)
	return true
}

func (p *Pipeline) concerns(tx *store.Tx, e *event.Event, named bool) bool {
	if e.Kind == event.KindIdentity {
		// A `where` may ask about the handle, which is not known yet.
		return p.Registry.Index.WantsRecord(&e.Event) || p.Router.Concerns(tx, e) || named && p.Registry.Index.HasContent()
	}
	return named || p.Router.Concerns(tx, e)
}

// isRepeat recognises an event that has no rev to give it away when it comes again under a new number.
func (s *Services) isRepeat(tx *store.Tx, e *event.Event) bool {
	id := e.ID()
	if tx.Get(store.Recent, id) != nil {
		s.Reject(rejectRepeat)
		return true
	}
	tx.Put(store.Recent, id, nil)
	return false
}

// followRev keeps the account's head for Jetstream's commits and syncs, and reports whether the event is news.
// After a sync Jetstream sends the whole repository again, as creates under the sync's rev. Those must not
// reach a bot, and subscriptions that keep history fetch the repository for themselves.
func (p *Pipeline) followRev(tx *store.Tx, it *item, e *event.Event, named bool) (news bool) {
	head, rev, reset := chain.Load(tx, it.did), string(e.Rev), e.Kind == event.KindSync
	if rev < head.Rev || rev == head.Rev && head.Reset {
		return false
	}
	if reset || named && rev > head.Rev {
		chain.Save(tx, it.did, chain.Head{Rev: rev, At: it.readAt, Reset: reset}, nil)
	}
	if reset && named && rev > head.Rev {
		p.History.FillIn(tx, chain.Hole{
			DID: it.did, After: head.Rev, Through: rev, From: head.At, To: it.readAt, Certain: head.Rev != "", Unread: true,
		})
	}
	return !reset || rev > head.Rev
}
