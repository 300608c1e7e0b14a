package ingest

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
	"github.com/hookd/hookd/store"
	"github.com/hookd/hookd/subscribe"
	"github.com/hookd/hookd/verify"
)

// A firehose reads subscribeRepos.
type firehose struct {
	p      *Pipeline
	stream *subscribe.Stream
	probe  match.Event // reused, so that looking inside a record allocates nothing
}

func newFirehose(p *Pipeline) *firehose {
	f := &firehose{p: p}
	f.stream = &subscribe.Stream{
		URL: p.Relay, From: p.saved, Log: p.Log, OnFrame: f.read, OnReject: p.Reject,
		OnListen: func(position subscribe.Position) error {
			p.inbox.add(&item{}, 0, position) // an empty item makes the position durable at once
			return nil
		},
		OnGap: func(gap subscribe.Gap) error {
			p.inbox.add(&item{gap: &gap}, 0, subscribe.Position{})
			return nil
		},
	}
	return f
}

func (f *firehose) run(ctx context.Context) error { return f.stream.Run(ctx) }

func (f *firehose) status() (wire.Upstream, uint64) {
	status := f.stream.Status()
	return describeStream("firehose", f.stream.URL, status), status.Frames
}

func describeStream(kind, url string, s subscribe.Status) wire.Upstream {
	return wire.Upstream{
		Kind: kind, URL: url, Connected: s.Connected, Cursor: s.Seq,
		LastEvent: s.LastEvent.UTC().Truncate(time.Millisecond), LagMs: s.Lag.Milliseconds(), LastError: s.LastError,
	}
}

// spareFrames saves the collector half of its work when many frames are wanted.
var spareFrames = sync.Pool{New: func() any { return new(subscribe.Frame) }}

// recycle is for items that have been applied. A rare large frame is let go, or in time all would be as large.
func recycle(items []*item) {
	for _, it := range items {
		if it.frame != nil && cap(it.frame.Raw) <= 8<<10 {
			spareFrames.Put(it.frame)
		}
	}
}

// read runs for every frame of the network, and nearly always ends in pass.
func (f *firehose) read(frame *subscribe.Frame) error {
	p := f.p
	var wanted, unsure bool
	switch frame.Kind {
	case subscribe.Commit:
		wanted = p.wantsCommit(frame, &f.probe)
		unsure = !wanted && p.mayUndo(frame)
	case subscribe.Sync, subscribe.Identity, subscribe.Account:
		unsure = true
	}
	if !wanted && !unsure {
		p.inbox.pass(frame)
		return nil
	}
	it := &item{frame: frame.CopyTo(spareFrames.Get().(*subscribe.Frame)), did: string(frame.DID), readAt: time.Now(), wanted: wanted}
	p.inbox.add(it, len(frame.Raw), subscribe.Position{Seq: frame.Seq, Time: sentAt(frame.Time, it.readAt)})
	return nil
}

// wantsCommit judges unverified bytes, so it decides only what gets verified.
func (p *Pipeline) wantsCommit(frame *subscribe.Frame, probe *match.Event) bool {
	index := &p.Registry.Index
	if p.VerifyAll || index.Named(frame.DID) {
		return true
	}
	for i := range frame.Ops {
		op := &frame.Ops[i]
		actions := []string{op.Action}
		if slices.ContainsFunc(frame.Ops[:i], func(earlier subscribe.Op) bool { return bytes.Equal(earlier.Path, op.Path) }) {
			actions = []string{event.Create, event.Update, event.Delete} // it will be folded into one of these
		}
		for _, action := range actions {
			switch index.Wants(frame.DID, op.Collection, action) {
			case match.Yes:
				return true
			case match.Maybe:
				*probe = claim(frame, op)
				if probe.Operation = action; index.WantsRecord(probe) {
					return true
				}
			}
		}
	}
	return false
}

// claim is the event that an operation would be, if it were true.
func claim(frame *subscribe.Frame, op *subscribe.Op) match.Event {
	e := match.Event{
		Kind: event.KindCommit, Operation: op.Action, DID: frame.DID, Rev: frame.Rev, Time: frame.Time,
		Collection: op.Collection, RKey: op.RKey, CID: op.CID, Live: true,
	}
	if op.CID != nil {
		e.Record = verify.FindBlock(frame.Blocks, op.CID)
	}
	return e
}

// mayUndo reports whether a commit may change a record that was delivered for its content. The commit that
// made that record may itself still be on its way, so the places it passes through are tried in that order.
func (p *Pipeline) mayUndo(frame *subscribe.Frame) (may bool) {
	if !slices.ContainsFunc(frame.Ops, changesRecord) || !p.Registry.Index.HasContent() {
		return false
	}
	if p.inbox.mayHold(frame.DID) {
		return true
	}
	p.Store.View(func(tx *store.Tx) { may = p.isWaiting(tx, string(frame.DID)) || p.undoes(tx, frame) })
	return may
}

func changesRecord(op subscribe.Op) bool { return op.Action != event.Create }

func (p *Pipeline) undoes(tx *store.Tx, frame *subscribe.Frame) bool {
	return slices.ContainsFunc(frame.Ops, func(op subscribe.Op) bool {
		return changesRecord(op) && p.Router.Remembers(tx, frame.DID, op.Collection, op.RKey)
	})
}
