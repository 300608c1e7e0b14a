package ingest

import (
	"bytes"
	"errors"
	"time"

	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/chain"
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/subs"
	"github.com/hookd/hookd/match"
	"github.com/hookd/hookd/store"
	"github.com/hookd/hookd/subscribe"
	"github.com/hookd/hookd/verify"
)

// Why the pipeline passes something over, beside the reasons of subscribe, verify and jetstream.
const (
	rejectStale    = "stale_rev"
	rejectRepeat   = "repeated_event"
	rejectNoDID    = "did_not_found"
	rejectUnproved = "unproved_operation"
	rejectOverdue  = "key_wait_expired"
	rejectLabelURI = "bad_label_subject"
)

func (it *item) verify(v *verify.Verifier) {
	f := it.frame
	c := verify.Commit{DID: f.DID, Rev: f.Rev, CID: f.Commit, PrevData: f.PrevData, Blocks: f.Blocks, Ops: make([]verify.Op, len(f.Ops))}
	for i, op := range f.Ops {
		c.Ops[i] = verify.Op{Action: op.Action, Path: op.Path, CID: op.CID, Prev: op.Prev}
	}
	it.result, it.err = v.Commit(&c, it.identity.Key, time.Now())
	it.checked = true
}

// applySigned handles a #commit or a #sync.
func (p *Pipeline) applySigned(tx *store.Tx, it *item) (finished bool) {
	f := it.frame
	named := p.Registry.Index.Named(f.DID)
	if !it.wanted && !named && !p.wantsNow(tx, it) {
		return true
	}
	head := chain.Load(tx, it.did)
	if string(f.Rev) <= head.Rev {
		if f.Kind == subscribe.Commit { // a sync normally repeats the last commit's rev
			p.Reject(rejectStale)
		}
		return true
	}
	if !p.reachVerdict(it) {
		return false
	}
	if it.err != nil {
		p.Reject(reasonOf(it.err))
		return true
	}
	for range it.result.Refused {
		p.Reject(rejectUnproved)
	}

	chain.Save(tx, it.did, chain.Head{Rev: string(f.Rev), At: it.readAt}, it.result.Data)
	if f.Kind == subscribe.Sync && head.HasTree(it.result.Data) {
		return true
	}
	hole, broken := holeBefore(it, head)
	if broken = broken && named; broken {
		p.History.FillIn(tx, hole)
	}
	if f.Kind == subscribe.Sync {
		p.Router.Live(tx, syncEvent(f)) // which also starts afresh those who keep history
		return true
	}
	p.routeOps(tx, f, it.result)
	if broken {
		p.History.Resync(tx, hole)
	}
	return true
}

// wantsNow settles what the reader could not, now that all earlier events are applied.
func (p *Pipeline) wantsNow(tx *store.Tx, it *item) bool {
	if it.frame.Kind == subscribe.Sync {
		return p.VerifyAll || p.Router.Concerns(tx, syncEvent(it.frame))
	}
	return p.undoes(tx, it.frame)
}

// reachVerdict leaves the verdict in it.err and it.result, or returns false if that takes a look-up.
func (p *Pipeline) reachVerdict(it *item) bool {
	if it.checked && !errors.Is(it.err, verify.ErrSignature) {
		return true
	}
	tried := it.identity
	current, err := p.Resolver.Cached(it.did)
	if err == nil && current == nil && it.lookup != nil && errors.Is(it.lookup.err, identity.ErrNotFound) {
		err = it.lookup.err
	}
	if err != nil || current == nil {
		it.err = err
		return err != nil
	}
	if current != tried {
		it.identity = current
		it.verify(&p.verifiers[0])
	}
	return !errors.Is(it.err, verify.ErrSignature) || !p.Resolver.Suspect(it.did)
}

func reasonOf(err error) string {
	if rejection, ok := errors.AsType[verify.Rejection](err); ok {
		return string(rejection)
	}
	return rejectNoDID
}

// holeBefore reports whether commits or operations may be missing between the account's head and this frame.
func holeBefore(it *item, head chain.Head) (hole chain.Hole, found bool) {
	f := it.frame
	hole = chain.Hole{DID: it.did, Through: string(f.Rev), To: it.readAt, Certain: head.Linked()}
	if head.Linked() {
		hole.After, hole.From = head.Rev, head.At
	}
	switch {
	case f.Kind == subscribe.Sync:
		return hole, true
	case f.Withheld || it.result.Hidden || it.result.Refused > 0:
		hole.Certain = true
		return hole, true
	case head.Linked() && (head.HasTree(f.PrevData) || f.PrevData == nil && (f.Since == nil || string(f.Since) == head.Rev)):
		return hole, false
	}
	// Nobody signed `since`, so it counts only where it makes sense.
	if since := string(f.Since); since > hole.After && since < hole.Through {
		hole.Through = since
	} else if !head.Linked() {
		return hole, false
	}
	return hole, true
}

func syncEvent(f *subscribe.Frame) *event.Event {
	return &event.Event{Event: match.Event{Kind: event.KindSync, DID: f.DID, Rev: f.Rev, Time: f.Time, Live: true, Proof: event.ProofSigned}}
}

func (p *Pipeline) routeOps(tx *store.Tx, f *subscribe.Frame, result verify.Result) {
	proof := event.ProofSigned
	if result.Complete && !f.Withheld {
		proof = event.ProofComplete
	}
	for _, op := range result.Ops {
		collection, rkey, _ := bytes.Cut(op.Path, []byte{'/'})
		p.Router.Live(tx, &event.Event{Prev: op.Prev, Event: match.Event{
			Kind: event.KindCommit, Operation: op.Action, DID: f.DID, Rev: f.Rev, Time: f.Time,
			Collection: collection, RKey: rkey, CID: op.CID, Record: op.Record, Live: true, Proof: proof,
		}})
	}
}

// unlinkNewlyNamed keeps the commits that went unread before an account was named from looking like a hole.
func (p *Pipeline) unlinkNewlyNamed(tx *store.Tx, _, after *subs.Subscription) {
	for did := range after.Named() {
		if !p.Registry.Index.Named([]byte(did)) {
			chain.Unlink(tx, did)
		}
	}
}
