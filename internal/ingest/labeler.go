package ingest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
	"github.com/hookd/hookd/store"
	"github.com/hookd/hookd/subscribe"
	"github.com/hookd/hookd/verify"
)

// guestLabelRate is the labels a second that are read from a labeler which only guests name, and so may be a guest's own.
const guestLabelRate = 200

var errLabelerMoved = errors.New("the labeler's endpoint changed")

// A labeler is one label stream. It has a goroutine to itself, so it may wait for its key without holding up anything else.
type labeler struct {
	*Labelers
	did  string
	pace *rate.Limiter

	// Guarded by Labelers.mu.
	subscribers map[uint64]bool
	vouchers    map[uint64]bool // the subscribers that are not guests'
	stop        context.CancelFunc
	stream      *subscribe.Stream // nil until the labeler's endpoint is known
	problem     string            // why its DID document is of no use just now
}

func (l *labeler) cursorKey() string { return "labeler " + l.did }

func (l *labeler) statusLocked() wire.Upstream {
	u := wire.Upstream{Kind: "labeler"}
	if l.stream != nil {
		u = describeStream("labeler", l.stream.URL, l.stream.Status())
	}
	if u.DID = l.did; l.problem != "" {
		u.LastError = l.problem
	}
	return u
}

func (l *labeler) run(ctx context.Context) {
	for ctx.Err() == nil {
		id, err := l.resolve(ctx)
		if err != nil {
			return
		}
		if err := l.read(ctx, id.Labeler); ctx.Err() == nil && !errors.Is(err, errLabelerMoved) {
			l.setProblem(err)
			_ = backoff.Sleep(ctx, time.Minute)
		}
	}
}

// resolve tries until the labeler has an endpoint and a key, or ctx ends.
func (l *labeler) resolve(ctx context.Context) (*identity.Identity, error) {
	for failures := 1; ; failures++ {
		id, err := l.Resolver.Resolve(ctx, l.did, true)
		if err == nil && (id.Labeler == "" || id.LabelKey == nil) {
			err = errors.New("its DID document has no labeler service and #atproto_label key")
			l.Resolver.Invalidate(l.did)
		}
		if l.setProblem(err); err == nil {
			return id, nil
		}
		if err := backoff.Sleep(ctx, backoff.Wait(failures, time.Second, time.Minute)); err != nil {
			return nil, err
		}
	}
}

func (l *labeler) setProblem(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.problem = ""; err != nil {
		l.problem = fmt.Sprintf("find the labeler: %v", err)
	}
}

// read follows one endpoint. The cursor goes with the labeler if it moves; if its numbers do not, the stream reports a gap.
func (l *labeler) read(ctx context.Context, endpoint string) error {
	ctx, cancel := context.WithCancelCause(ctx)
	stream := &subscribe.Stream{
		URL: endpoint, Labels: true, Client: l.client, From: loadPosition(l.Store, l.cursorKey()),
		Log: l.Log.With("labeler", l.did), OnReject: l.Reject,
		OnFrame:  func(f *subscribe.Frame) error { return l.applyFrame(ctx, f) },
		OnListen: func(at subscribe.Position) error { return l.commit(at, nil) },
		OnGap: func(gap subscribe.Gap) error {
			l.mu.Lock()
			numbers := slices.Collect(maps.Keys(l.subscribers))
			l.mu.Unlock()
			e := upstreamGap(&gap)
			return l.Store.Update(func(tx *store.Tx) { l.Router.Send(tx, e, numbers...) })
		},
	}
	l.mu.Lock()
	l.stream = stream
	l.mu.Unlock()

	watched := make(chan struct{})
	go func() {
		defer close(watched)
		for backoff.Sleep(ctx, 30*time.Second) == nil {
			if id, err := l.Resolver.Resolve(ctx, l.did, true); err == nil && id.Labeler != endpoint {
				cancel(errLabelerMoved)
			}
		}
	}()
	cancel(stream.Run(ctx))
	<-watched
	return context.Cause(ctx)
}

func (l *labeler) applyFrame(ctx context.Context, f *subscribe.Frame) error {
	l.mu.Lock()
	paced := len(l.vouchers) == 0
	l.mu.Unlock()
	var events []*event.Event
	at := subscribe.Position{Seq: f.Seq, Time: time.Now()}
	for _, raw := range f.Labels {
		if paced {
			_ = l.pace.Wait(ctx)
		}
		label, err := l.check(ctx, raw)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if at.Time = sentAt([]byte(label.Cts), at.Time); err != nil {
			l.Reject(reasonOf(err))
		} else if e, err := labelEvent(label); err != nil {
			l.Reject(rejectLabelURI)
		} else if len(l.Registry.Index.Match(&e.Event, nil)) > 0 {
			events = append(events, e)
		}
	}
	if len(events) == 0 {
		l.stage(at)
		return nil
	}
	return l.commit(at, events)
}

func (l *labeler) check(ctx context.Context, raw []byte) (verify.Label, error) {
	for {
		id, err := l.resolve(ctx)
		if err != nil {
			return verify.Label{}, err
		}
		label, err := verify.CheckLabel(raw, l.did, id.LabelKey)
		if !errors.Is(err, verify.ErrSignature) || !l.Resolver.Suspect(l.did) {
			return label, err
		}
	}
}

func labelEvent(label verify.Label) (*event.Event, error) {
	subject, err := syntax.URI{Authority: label.URI}, error(nil)
	if !syntax.IsDID(label.URI) {
		if subject, err = syntax.ParseURI(label.URI); err == nil && !syntax.IsDID(subject.Authority) {
			err = errors.New("the subject names no DID")
		}
	}
	content := match.Label(label)
	return &event.Event{Event: match.Event{
		Kind: event.KindLabel, DID: []byte(subject.Authority), Collection: []byte(subject.Collection), RKey: []byte(subject.RKey),
		Time: []byte(label.Cts), Live: true, Proof: event.ProofSigned, Label: &content,
	}}, err
}

func (l *labeler) commit(at subscribe.Position, events []*event.Event) error {
	return l.Store.Update(func(tx *store.Tx) {
		for _, e := range events {
			if !l.isRepeat(tx, e) {
				l.Router.Live(tx, e)
			}
		}
		l.stage(at)
	})
}

// stage saves the cursor, unless the last subscriber has just gone and taken it along.
func (l *labeler) stage(at subscribe.Position) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.subscribers) > 0 {
		stagePosition(l.Store, l.cursorKey(), at)
	}
}
