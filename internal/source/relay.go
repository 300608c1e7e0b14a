package source

import (
	"context"
	"sync"
	"time"

	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
	"github.com/hookd/hookd/subscribe"
)

// A relayReader reads the firehose, com.atproto.sync.subscribeRepos.
type relayReader struct {
	Parts
	verifyAll bool
	inbox     *inbox
	stream    *subscribe.Stream
	scratch   match.Event
}

func newRelayReader(parts Parts, o ReposOptions, inbox *inbox, from subscribe.Position) *relayReader {
	r := &relayReader{Parts: parts, verifyAll: o.VerifyAll, inbox: inbox}
	r.stream = &subscribe.Stream{
		URL: o.Relay, From: from, Log: r.Log, OnFrame: r.readFrame, OnReject: r.Reject,
		OnListen: func(position subscribe.Position) error {
			inbox.start(position, nil)
			return nil
		},
		OnGap: func(gap subscribe.Gap) error {
			inbox.add(&item{gap: &gap}, 0, subscribe.Position{})
			return nil
		},
	}
	return r
}

func (r *relayReader) run(ctx context.Context) error { return r.stream.Run(ctx) }

func (r *relayReader) status() wire.Upstream { return describeStream("firehose", r.stream) }

func (r *relayReader) framesRead() uint64 { return r.stream.Status().Frames }

// subscriptionsChanged has nothing to do, because a relay sends everything.
func (r *relayReader) subscriptionsChanged() {}

// readFrame runs for every frame of the network, and nearly always skips it without allocating.
func (r *relayReader) readFrame(f *subscribe.Frame) (err error) {
	var wanted, keep bool
	switch f.Kind {
	case subscribe.Commit:
		for i := range f.Ops {
			r.Context.RecordChanged(f.DID, f.Ops[i].Collection, f.Ops[i].RKey)
		}
		wanted = r.verifyAll || r.Engine.WantsCommit(f, &r.scratch) || r.Engine.PreviewWantsCommit(f, &r.scratch)
		keep = wanted
		if !wanted && r.Engine.MayBeFollowUp(f) {
			keep, err = r.followsEarlierCommit(f)
		}
	case subscribe.Sync, subscribe.Identity, subscribe.Account:
		keep = true // These are rare, and whether anyone wants them depends on the events before them.
	}
	switch {
	case err != nil:
		return err
	case !keep:
		r.inbox.skip(f)
		return nil
	}
	copied := f.CopyTo(spareFrames.Get().(*subscribe.Frame))
	it := &item{WaitingEvent: state.WaitingEvent{Frame: copied, DID: string(f.DID), ReadAt: time.Now()}, wanted: wanted}
	r.inbox.add(it, len(f.Raw), subscribe.Position{Seq: f.Seq, Time: event.SentAt(f.Time, it.ReadAt)})
	return nil
}

// followsEarlierCommit reports whether a commit may change a record that was or will be delivered. The commit that
// made the record moves from the inbox to the waiting events to the marks, so it cannot be missed by looking in that order.
func (r *relayReader) followsEarlierCommit(f *subscribe.Frame) (bool, error) {
	if r.inbox.mayHold(f.DID) {
		return true, nil
	}
	if waiting, err := r.DB.HasWaiting(string(f.DID)); waiting || err != nil {
		return waiting, err
	}
	return r.Engine.IsFollowUp(f)
}

// spareFrames halves the garbage collector's work when many frames are wanted.
var spareFrames = sync.Pool{New: func() any { return new(subscribe.Frame) }}

// recycleFrames takes back the frames of applied items. It drops a large one, or in time all would be as large.
func recycleFrames(items []*item) {
	for _, it := range items {
		if it.Frame != nil && cap(it.Frame.Raw) <= 8<<10 {
			spareFrames.Put(it.Frame)
		}
	}
}
