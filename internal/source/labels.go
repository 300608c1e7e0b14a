package source

import (
	"bytes"
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/engine"
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/wakeup"
	"github.com/hookd/hookd/match"
	"github.com/hookd/hookd/subscribe"
	"github.com/hookd/hookd/verify"
)

// A labeler's frames go through an inbox, as the relay's do, so that many labels share the cores and one commit.
//
// A label whose signature fails is retried much as a commit is. It waits in memory and the cursor stays behind it, so
// after a restart the labeler sends it again.

const (
	// labelBatchBytes bounds the labels that are verified together, at about a thousand.
	labelBatchBytes = 256 << 10
	// minLabelBytes is what even an empty label counts for in a batch, since it takes as much memory.
	minLabelBytes = 256
	// maxFailedBytes bounds one labeler's labels that wait for a retry. Past it, the oldest are given up.
	maxFailedBytes = 256 << 10
)

// A labelCheck is what one labeler's batches and its retries share.
type labelCheck struct {
	mu       sync.Mutex // It is taken before Labelers.mu.
	failed   []*signedLabel
	bytes    int
	key      *verify.Key        // The failed labels have been tried against this.
	position subscribe.Position // The stream has been verified to here.
}

// A signedLabel is a label as it was sent, and the outcome of its last verification.
type signedLabel struct {
	raw    []byte
	readAt time.Time
	label  verify.Label
	err    error
}

// A labelFrame is the labels of a frame, or of several that have been joined.
type labelFrame struct {
	seq    int64
	labels []*signedLabel
	bytes  int
}

func (f *labelFrame) add(raw []byte) {
	f.labels = append(f.labels, &signedLabel{raw: bytes.Clone(raw), readAt: time.Now()})
	f.bytes += max(len(raw), minLabelBytes)
}

func (f *labelFrame) join(next *labelFrame) {
	f.seq, f.labels, f.bytes = next.seq, append(f.labels, next.labels...), f.bytes+next.bytes
}

func (l *signedLabel) badSignature() bool { return errors.Is(l.err, verify.ErrSignature) }

func verifyLabels(labels []*signedLabel, labeler string, key *verify.Key) {
	inParallel(runtime.GOMAXPROCS(0), labels, func(_ int, l *signedLabel) {
		l.label, l.err = verify.CheckLabel(l.raw, labeler, key)
	})
}

func (r *labelReader) readFrame(ctx context.Context, f *subscribe.Frame, inbox *inbox) {
	r.mu.Lock()
	onlyGuests := len(r.nonGuests) == 0
	r.mu.Unlock()
	frame := &labelFrame{seq: f.Seq}
	for _, raw := range f.Labels {
		if onlyGuests {
			_ = r.guestRate.Wait(ctx)
		}
		frame.add(raw)
	}
	inbox.add(&item{labelFrame: frame}, max(frame.bytes, minLabelBytes), subscribe.Position{})
}

// applyBatches empties the inbox as it fills, until ctx ends.
func (r *labelReader) applyBatches(ctx context.Context, inbox *inbox) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-inbox.ready:
		}
		start := time.Now()
		if err := r.applyInbox(ctx, inbox); err != nil {
			return err
		}
		if !inbox.halfFull() {
			_ = backoff.Sleep(ctx, batchEvery-time.Since(start))
		}
	}
}

// applyInbox returns once the engine has every label that was read before it was called.
func (r *labelReader) applyInbox(ctx context.Context, inbox *inbox) error {
	r.check.mu.Lock()
	defer r.check.mu.Unlock()
	items, _ := inbox.take()
	if len(items) == 0 {
		return nil
	}
	id, err := r.resolve(ctx)
	if err != nil {
		return err
	}
	b := &engine.Batch{}
	r.useKey(b, id.LabelKey)
	var all labelFrame
	for _, it := range items {
		all.join(it.labelFrame)
	}
	verifyLabels(all.labels, r.did, r.check.key)
	for _, it := range items {
		r.check.position = subscribe.Position{Seq: it.labelFrame.seq, Time: time.Now()}
		if r.addLabels(b, it.labelFrame.labels); len(r.check.failed) == 0 {
			b.Position = r.check.position
		}
	}
	if r.check.bytes > maxFailedBytes {
		if id, err := r.Resolver.RefreshIfDue(ctx, r.did); err == nil {
			r.useKey(b, id.LabelKey)
		}
	}
	for r.check.bytes > maxFailedBytes {
		r.giveUpLabel(b)
	}
	return r.applyLabels(ctx, b)
}

// addLabels adds each verified label to the batch, drops it, or keeps it for a retry. The caller holds r.check.mu.
func (r *labelReader) addLabels(b *engine.Batch, labels []*signedLabel) {
	for _, l := range labels {
		if l.badSignature() {
			r.check.failed, r.check.bytes = append(r.check.failed, l), r.check.bytes+len(l.raw)
			continue
		}
		if l.err == nil {
			for len(r.check.failed) > 0 {
				r.giveUpLabel(b)
			}
			r.check.position.Time = event.SentAt([]byte(l.label.Cts), r.check.position.Time)
		}
		if e := r.eventOrReject(l); e != nil && r.Engine.WantsLabel(e) {
			b.Inputs = append(b.Inputs, engine.Input{Event: e})
		}
	}
}

// eventOrReject returns the event of a label that has been verified. If it has none, it counts why and returns nil.
func (l *Labelers) eventOrReject(signed *signedLabel) *event.Event {
	if rejection, ok := errors.AsType[verify.Rejection](signed.err); ok {
		l.Reject(string(rejection))
		return nil
	}
	e, err := labelEvent(signed.label)
	if err != nil {
		l.Reject(rejectLabelURI)
	}
	return e
}

// useKey tries the failed labels again if the key is a new one. The caller holds r.check.mu.
func (r *labelReader) useKey(b *engine.Batch, key *verify.Key) {
	if key == nil || r.check.key != nil && *key == *r.check.key {
		return
	}
	failed := r.check.failed
	r.check.key, r.check.failed, r.check.bytes = key, nil, 0
	verifyLabels(failed, r.did, key)
	r.addLabels(b, failed)
}

// giveUpLabel drops the oldest failed label, with a gap, since an earlier key may have signed it.
// The caller holds r.check.mu.
func (r *labelReader) giveUpLabel(b *engine.Batch) {
	l := r.check.failed[0]
	r.check.failed, r.check.bytes = r.check.failed[1:], r.check.bytes-len(l.raw)
	r.Reject(string(verify.ErrSignature))
	b.Inputs = append(b.Inputs, engine.Input{Loss: &engine.Loss{Reason: event.GapUnverified, Labeler: r.did}, ReadAt: l.readAt})
}

func (r *labelReader) applyLabels(ctx context.Context, b *engine.Batch) error {
	if len(r.check.failed) == 0 {
		b.Position = r.check.position
	} else {
		wakeup.Send(r.retryDue)
	}
	return r.apply(ctx, b)
}

// retryLabels asks the directory for a newer key while any label has failed, until ctx ends.
func (r *labelReader) retryLabels(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-r.retryDue:
		}
		id, err := r.Resolver.Refresh(ctx, r.did, true)
		if err != nil {
			wakeup.Send(r.retryDue) // Refresh spaces out the attempts.
		} else if err := r.retryWith(ctx, id.LabelKey); err != nil {
			return err
		}
	}
}

func (r *labelReader) retryWith(ctx context.Context, key *verify.Key) error {
	r.check.mu.Lock()
	defer r.check.mu.Unlock()
	b := &engine.Batch{}
	r.useKey(b, key)
	for len(r.check.failed) > 0 && time.Since(r.check.failed[0].readAt) >= retryFor {
		r.giveUpLabel(b)
	}
	return r.applyLabels(ctx, b)
}

func labelEvent(label verify.Label) (*event.Event, error) {
	subject := syntax.URI{Authority: label.URI}
	if !syntax.IsDID(label.URI) {
		var err error
		if subject, err = syntax.ParseURI(label.URI); err != nil {
			return nil, err
		}
		if !syntax.IsDID(subject.Authority) {
			return nil, errors.New("the subject names no DID")
		}
	}
	content := match.Label(label)
	return &event.Event{Event: match.Event{
		Kind: event.KindLabel, DID: []byte(subject.Authority), Collection: []byte(subject.Collection), RKey: []byte(subject.RKey),
		Time: []byte(label.Cts), Live: true, Proof: event.ProofSigned, Label: &content,
	}}, nil
}
