package engine

import (
	"bytes"
	"slices"
	"time"

	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/match"
	"github.com/hookd/hookd/subscribe"
	"github.com/hookd/hookd/verify"
)

// applyCommit makes a commit its account's head, routes its operations, and starts a repair if it does not follow
// the last commit of a named account.
func (e *Engine) applyCommit(c *state.Change, in *Input) {
	commit, readAt := in.Commit, in.ReadAt
	f, did := commit.Frame, string(commit.Frame.DID)
	head := c.Head(did)
	if e.rejectIfStale(f, head) {
		return
	}
	for range commit.Result.Refused {
		e.reject(rejectUnproved)
	}
	c.SetHead(did, state.Head{Rev: string(f.Rev), At: readAt, Tree: commit.Result.Data})
	if f.Kind == subscribe.Sync && head.HasTree(commit.Result.Data) {
		return // The repository has not changed.
	}

	gap, found := chainGapBefore(commit, head, readAt)
	found = found && e.registry.Named(f.DID)
	if found {
		gap.sets = e.setsAtPlace(f.DID, in)
		e.repair(c, gap, ClockSkew)
	}
	if f.Kind == subscribe.Sync {
		e.routeLive(c, SyncEvent(f), in) // This also starts a resync for each subscription with a backfill.
		return
	}
	e.reportUnproved(c, commit, readAt)
	proof := event.ProofSigned
	if commit.Result.Complete && !f.Withheld {
		proof = event.ProofComplete
	}
	for _, op := range commit.Result.Ops {
		ev := operationEvent(f, op, proof)
		e.updateSets(c, ev, in)
		e.routeLive(c, ev, in)
	}
	if found {
		e.resync(c, gap, ClockSkew)
	}
}

func operationEvent(f *subscribe.Frame, op verify.Op, proof string) *event.Event {
	collection, rkey, _ := bytes.Cut(op.Path, []byte{'/'})
	return &event.Event{Prev: op.Prev, Event: match.Event{
		Kind: event.KindCommit, Operation: op.Action, DID: f.DID, Rev: f.Rev, Time: f.Time,
		Collection: collection, RKey: rkey, CID: op.CID, Record: op.Record, Live: true, Proof: proof,
	}}
}

// reportUnproved sends a gap for the operations of a signed commit that cannot be delivered, to the subscriptions
// that may have wanted them. Those that name the account are left out, because they get a repair.
func (e *Engine) reportUnproved(c *state.Change, commit *Commit, readAt time.Time) {
	f, result := commit.Frame, commit.Result
	if len(result.Unproved) == 0 && !result.Hidden && !f.Withheld {
		return
	}
	repaired := e.registry.Index.Naming(f.DID)
	note := func(number, dropped uint64) {
		if !slices.Contains(repaired, number) {
			gap := event.Gap{Reason: event.GapUnverified, From: event.SentAt(f.Time, readAt), To: readAt, Dropped: dropped}
			e.noteLoss(c, state.Scope{Subscription: number, DID: string(f.DID)}, gap)
		}
	}
	noteRecipients := func(ops []verify.Op, dropped uint64) {
		for _, op := range ops {
			for _, r := range e.recipients(&c.View, operationEvent(f, op, event.ProofSigned)) {
				note(r.ID, dropped)
			}
		}
	}
	noteRecipients(result.Unproved, 1)
	switch {
	case f.Withheld:
		for _, number := range e.registry.ReadingUnnamedAccounts() {
			note(number, 0)
		}
	case result.Hidden: // What was left out is unknown, so the rest of the commit says who is concerned.
		noteRecipients(result.Ops, 0)
	}
	e.sendGaps(c)
}

// RejectIfStale reports whether a #commit or #sync frame is no newer than its account's head, and if so counts it.
// Such a frame is not worth a look-up.
func (e *Engine) RejectIfStale(f *subscribe.Frame) (bool, error) {
	head, err := e.db.Head(string(f.DID))
	return err == nil && e.rejectIfStale(f, head), err
}

func (e *Engine) rejectIfStale(f *subscribe.Frame, head state.Head) bool {
	stale := string(f.Rev) <= head.Rev
	if stale && f.Kind == subscribe.Commit { // It is normal for a #sync to repeat the last commit's rev.
		e.reject(rejectStale)
	}
	return stale
}

// SyncEvent returns the event that a #sync frame makes.
func SyncEvent(f *subscribe.Frame) *event.Event {
	return &event.Event{Event: match.Event{Kind: event.KindSync, DID: f.DID, Rev: f.Rev, Time: f.Time, Live: true, Proof: event.ProofSigned}}
}

// chainGapBefore reports whether commits or operations may be missing between an account's head and its next commit.
func chainGapBefore(commit *Commit, head state.Head, readAt time.Time) (gap chainGap, found bool) {
	f, treeKnown := commit.Frame, head.Tree != nil
	gap = chainGap{did: string(f.DID), through: string(f.Rev), to: readAt, certain: treeKnown}
	if treeKnown {
		gap.after, gap.from = head.Rev, head.At
	}
	followsByRev := f.PrevData == nil && (f.Since == nil || string(f.Since) == head.Rev)
	switch {
	case f.Kind == subscribe.Sync:
		return gap, true
	case f.Withheld || commit.Result.Hidden || commit.Result.Refused > 0:
		gap.certain, gap.inCommit = true, true
		return gap, true
	case treeKnown && (head.HasTree(f.PrevData) || followsByRev):
		return gap, false
	}
	// Nobody signs `since`, so it is believed only if it lies between the two commits.
	if since := string(f.Since); since > gap.after && since < gap.through {
		gap.through = since
		return gap, true
	}
	return gap, treeKnown
}
