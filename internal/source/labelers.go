package source

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/wire"
)

// connectWait bounds how long an API call waits for a stream that its subscription needs.
const connectWait = 3 * time.Second

// Labelers keeps one stream open to each labeler for as long as a subscription names it.
type Labelers struct {
	Parts
	client  *http.Client
	running sync.WaitGroup

	mu      sync.Mutex
	ctx     context.Context // It is nil unless Run is running.
	readers map[string]*labelReader
}

// NewLabelers prepares to read the labelers of the subscriptions in the registry.
// Labelers' hosts are strangers', so the client must apply the address guard.
func NewLabelers(parts Parts, guarded *http.Client) *Labelers {
	l := &Labelers{Parts: parts, client: guarded, readers: map[string]*labelReader{}}
	for _, s := range parts.Registry.WithLabelers() {
		l.Update(nil, s)
	}
	return l
}

// Run reads until ctx ends.
func (l *Labelers) Run(ctx context.Context) {
	l.mu.Lock()
	l.ctx = ctx
	for _, r := range l.readers {
		l.startLocked(r)
	}
	l.mu.Unlock()
	<-ctx.Done()
	l.mu.Lock()
	l.ctx = nil
	l.mu.Unlock()
	l.running.Wait()
}

func (l *Labelers) startLocked(r *labelReader) {
	ctx, stop := context.WithCancel(l.ctx)
	r.stop = stop
	l.running.Go(func() { r.run(ctx) })
}

// Update opens and closes streams for a subscription that has changed. before is nil for a new subscription, and
// after is nil for a deleted one.
func (l *Labelers) Update(before, after *subscription.Subscription) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for did := range before.Labelers() {
		if r := l.readers[did]; r != nil {
			delete(r.subscribers, before.Number)
			delete(r.nonGuests, before.Number)
		}
	}
	for did := range after.Labelers() {
		if after.Live() || slices.Contains(slices.Collect(after.SetLabelers()), did) { // A set may be shared with live ones.
			l.subscribeLocked(did, after)
		}
	}
	for did := range before.Labelers() {
		if r := l.readers[did]; r != nil && len(r.subscribers) == 0 {
			r.stop()
			delete(l.readers, did)
			l.DB.DeleteCursor(state.Labeler(did)) // The next subscriber starts at the live end.
		}
	}
}

func (l *Labelers) subscribeLocked(did string, s *subscription.Subscription) {
	r := l.readers[did]
	if r == nil {
		r = newLabelReader(l, did)
		l.readers[did] = r
		if l.ctx != nil {
			l.DB.DeleteCursor(state.Labeler(did)) // An earlier reader may have saved it while it was stopping.
			l.startLocked(r)
		}
	}
	r.subscribers[s.Number] = true
	if !s.Guest {
		r.nonGuests[s.Number] = true
	}
}

// WaitUntilConnected waits a moment for a subscription's streams, so that they are open when its owner gets an answer.
func (l *Labelers) WaitUntilConnected(s *subscription.Subscription) {
	connecting := func() bool {
		l.mu.Lock()
		running := l.ctx != nil
		l.mu.Unlock()
		return running && slices.ContainsFunc(l.StatusFor(s), func(u wire.Upstream) bool { return !u.Connected && u.LastError == "" })
	}
	for deadline := time.Now().Add(connectWait); connecting() && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
}

// StatusOf describes one labeler's live stream. It returns the zero value if there is none.
func (l *Labelers) StatusOf(labeler string) wire.Upstream {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r := l.readers[labeler]; r != nil {
		return r.statusLocked()
	}
	return wire.Upstream{}
}

// StatusFor describes the streams of a subscription's labelers.
func (l *Labelers) StatusFor(s *subscription.Subscription) (streams []wire.Upstream) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, did := range slices.Compact(slices.Sorted(s.Labelers())) {
		if r := l.readers[did]; r != nil {
			streams = append(streams, r.statusLocked())
		}
	}
	return streams
}

// Status describes every labeler's stream.
func (l *Labelers) Status() (streams []wire.Upstream) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range l.readers {
		streams = append(streams, r.statusLocked())
	}
	slices.SortFunc(streams, func(a, b wire.Upstream) int { return cmp.Compare(a.DID, b.DID) })
	return streams
}
