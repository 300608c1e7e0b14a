package source

import (
	"time"

	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/engine"
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/match"
	"github.com/hookd/hookd/subscribe"
	"github.com/hookd/hookd/verify"
)

// An item is a frame, a Jetstream row, a gap or a labeler's frame, on its way from the inbox to the engine.
type item struct {
	state.WaitingEvent // Number is 0 unless the item has waited on disk.
	gap                *subscribe.Gap
	startsStream       bool // The reader has joined the live end here.
	labelFrame         *labelFrame

	wanted bool    // It is a commit that may match a filter.
	lookup *lookup // This is the look-up that it waited for, if it did.

	identity *identity.Identity // It is verified against this, which is nil if the account is not cached.
	result   verify.Result
	err      error // This is why it was not verified.

	verifiedLater *verifiedCommit // If it has failed, this is its account's next commit in the batch that has not.
}

// isSigned reports whether the item is a #commit or a #sync from a relay.
func (it *item) isSigned() bool {
	return it.Frame != nil && (it.Frame.Kind == subscribe.Commit || it.Frame.Kind == subscribe.Sync)
}

func (it *item) isIdentity() bool {
	return it.Frame != nil && it.Frame.Kind == subscribe.Identity || it.Row != nil && it.Row.Kind == event.KindIdentity
}

// unsignedEvent converts an item that is not signed.
func (it *item) unsignedEvent() *event.Event {
	if it.Row != nil {
		return JetstreamEvent(it.Row, true)
	}
	f := it.Frame
	e := &event.Event{Event: match.Event{Kind: event.KindIdentity, DID: f.DID, Time: f.Time, Live: true, Proof: event.ProofNone}}
	if f.Kind == subscribe.Account {
		e.Kind, e.Active, e.Status = event.KindAccount, f.Active, string(f.Status)
	}
	return e
}

// input makes a verified commit or another event out of the item.
func (it *item) input(commit *engine.Commit, e *event.Event) engine.Input {
	return engine.Input{Commit: commit, Event: e, ReadAt: it.ReadAt, Waited: it.Number != 0, Sets: it.Sets}
}

// loss describes the item as given up, with the events that it would have made if all that it says were true.
func (it *item) loss(reason string) engine.Input {
	loss := &engine.Loss{Reason: reason, Claims: []*event.Event{}}
	switch {
	case it.Damaged():
		return engine.Input{Loss: &engine.Loss{Reason: event.GapDamaged}, ReadAt: time.Now()}
	case it.Member != nil:
		loss.Claims = append(loss.Claims, engine.MemberEvent(it.Member))
	case !it.isSigned():
		loss.Claims = append(loss.Claims, it.unsignedEvent())
	case it.Frame.Kind == subscribe.Sync:
		loss.Claims = append(loss.Claims, engine.SyncEvent(it.Frame))
	default:
		for i := range it.Frame.Ops {
			loss.Claims = append(loss.Claims, &event.Event{Event: engine.Claim(it.Frame, &it.Frame.Ops[i])})
		}
	}
	return engine.Input{Loss: loss, ReadAt: it.ReadAt}
}
