package source

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/engine"
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/match"
	"github.com/hookd/hookd/subscribe"
	"github.com/hookd/hookd/verify"
)

// A label whose signature fails is retried much as a commit is. It waits in memory and the cursor stays behind it, so
// after a restart the labeler sends it again.

// maxFailedBytes bounds one labeler's labels that wait for a retry. Past it, the oldest are given up.
const maxFailedBytes = 256 << 10

// A labelCheck is what one labeler's reader and its retries share.
type labelCheck struct {
	mu       sync.Mutex // It is taken before Labelers.mu.
	failed   []failedLabel
	bytes    int
	key      *verify.Key        // The failed labels have been tried against this.
	position subscribe.Position // The stream has been read to here.
}

type failedLabel struct {
	raw    []byte
	readAt time.Time
}

func (r *labelReader) readFrame(ctx context.Context, f *subscribe.Frame) error {
	r.mu.Lock()
	onlyGuests := len(r.nonGuests) == 0
	r.mu.Unlock()
	for i := 0; onlyGuests && i < len(f.Labels); i++ {
		_ = r.guestRate.Wait(ctx)
	}
	id, err := r.resolve(ctx)
	if err != nil {
		return err
	}
	r.check.mu.Lock()
	defer r.check.mu.Unlock()
	b := &engine.Batch{}
	r.useKey(b, id.LabelKey)
	r.check.position = subscribe.Position{Seq: f.Seq, Time: time.Now()}
	for _, raw := range f.Labels {
		r.addLabel(b, failedLabel{raw: raw, readAt: time.Now()})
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

// addLabel adds a label to the batch, drops it, or keeps it for a retry. The caller holds r.check.mu.
func (r *labelReader) addLabel(b *engine.Batch, l failedLabel) {
	label, err := verify.CheckLabel(l.raw, r.did, r.check.key)
	if errors.Is(err, verify.ErrSignature) {
		l.raw = bytes.Clone(l.raw)
		r.check.failed, r.check.bytes = append(r.check.failed, l), r.check.bytes+len(l.raw)
		return
	}
	if rejection, ok := errors.AsType[verify.Rejection](err); ok {
		r.Reject(string(rejection))
		return
	}
	for len(r.check.failed) > 0 {
		r.giveUpLabel(b)
	}
	r.check.position.Time = event.SentAt([]byte(label.Cts), r.check.position.Time)
	if e, err := labelEvent(label); err != nil {
		r.Reject(rejectLabelURI)
	} else if r.Engine.WantsLabel(e) {
		b.Inputs = append(b.Inputs, engine.Input{Event: e})
	}
}

// useKey tries the failed labels again if the key is a new one. The caller holds r.check.mu.
func (r *labelReader) useKey(b *engine.Batch, key *verify.Key) {
	if key == nil || r.check.key != nil && *key == *r.check.key {
		return
	}
	failed := r.check.failed
	r.check.key, r.check.failed, r.check.bytes = key, nil, 0
	for _, l := range failed {
		r.addLabel(b, l)
	}
}

// giveUpLabel drops the oldest failed label, with a gap, since an earlier key may have signed it.
// The caller holds r.check.mu.
func (r *labelReader) giveUpLabel(b *engine.Batch) {
	l := r.check.failed[0]
	r.check.failed, r.check.bytes = slices.Delete(r.check.failed, 0, 1), r.check.bytes-len(l.raw)
	r.Reject(string(verify.ErrSignature))
	b.Inputs = append(b.Inputs, engine.Input{Loss: &engine.Loss{Reason: event.GapUnverified, Labeler: r.did}, ReadAt: l.readAt})
}

func (r *labelReader) applyLabels(ctx context.Context, b *engine.Batch) error {
	if len(r.check.failed) == 0 {
		b.Position = r.check.position
	} else {
		r.requestRetry()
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
			r.requestRetry() // Refresh spaces out the attempts.
		} else if err := r.retryWith(ctx, id.LabelKey); err != nil {
			return err
		}
	}
}

func (r *labelReader) requestRetry() {
	select {
	case r.retryDue <- struct{}{}:
	default:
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
