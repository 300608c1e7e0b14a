package identity

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hookd/hookd/internal/atproto/syntax"
)

const (
	firstWait = 250 * time.Millisecond
	maxWait   = 30 * time.Second

	// forgetPaceAfter is how long a DID must go without a paced look-up for its waits to start again at firstWait.
	forgetPaceAfter = 10 * time.Minute
)

// A pace spaces out the look-ups of one DID that a stranger can cause: those of Refresh, and those
// that find no DID. The wait after each is twice the one before.
type pace struct {
	last time.Time     // when the last such look-up ended
	wait time.Duration // the wait that followed it
	next time.Time     // when another may start

	// err is repeated without a request until next. It is ErrNotFound, a 429 from a did:web's host, or nil.
	err error

	removed chan struct{} // closed when the pace leaves Resolver.paces
}

// Refresh fetches the DID's document again, even if the document or ErrNotFound is cached. Until the
// answer comes, and if the look-up fails, Cached goes on returning the old identity. An unchanged
// document gives the same *Identity as before, and an unchanged key the same *verify.Key.
//
// Refresh first waits until NextRefresh, so a caller may loop on it for an event that could be forged.
func (r *Resolver) Refresh(ctx context.Context, did string, urgent bool) (*Identity, error) {
	for {
		r.mu.Lock()
		if r.ctx.Err() != nil {
			r.mu.Unlock()
			return nil, errClosed
		}
		if p, ok := r.paces.Peek(did); ok && time.Now().Before(p.next) {
			wait := time.Until(p.next)
			r.mu.Unlock()
			select {
			case <-time.After(wait):
			case <-p.removed:
			case <-r.ctx.Done():
			case <-ctx.Done():
				return nil, fmt.Errorf("look up %s: %w", syntax.Quote(did), ctx.Err())
			}
			continue
		}
		l := r.joinLocked(did, priorityOf(urgent))
		l.refresh = true
		r.mu.Unlock()
		if id, err := r.await(ctx, l); id != nil || err != nil {
			return id, err
		}
	}
}

// RefreshIfDue is for a caller that cannot wait. It is an urgent Refresh if NextRefresh has come, and otherwise Resolve.
func (r *Resolver) RefreshIfDue(ctx context.Context, did string) (*Identity, error) {
	if time.Now().Before(r.NextRefresh(did)) {
		return r.Resolve(ctx, did, true)
	}
	return r.Refresh(ctx, did, true)
}

// NextRefresh returns when Refresh will stop waiting for this DID. A zero or past time means now.
//
// The wait is 250 ms after a first Refresh or a first ErrNotFound, and doubles with each further one,
// up to 30 s. It starts again after a changed document, after Invalidate, and after ten quiet minutes.
func (r *Resolver) NextRefresh(did string) time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	if p, ok := r.paces.Peek(did); ok {
		return p.next
	}
	return time.Time{}
}

func (r *Resolver) paceLocked(did string) *pace {
	p, ok := r.paces.Get(did)
	if !ok {
		p = &pace{removed: make(chan struct{})}
		r.paces.Add(did, p)
	}
	return p
}

// advance notes a look-up that has just ended, and sets the wait before the next.
func (p *pace) advance(now time.Time) {
	if now.Sub(p.last) >= forgetPaceAfter {
		p.wait = 0
	}
	p.wait = min(max(2*p.wait, firstWait), maxWait)
	p.last, p.next, p.err = now, now.Add(p.wait), nil
}

// cachedErrorLocked returns the error to repeat for did, or nil if there is none.
func (r *Resolver) cachedErrorLocked(did string, now time.Time) error {
	if p, ok := r.paces.Peek(did); ok && now.Before(p.next) {
		return p.err
	}
	return nil
}

// resetPaceLocked lets did be looked up at once, unless its host has asked for a pause.
func (r *Resolver) resetPaceLocked(did string, now time.Time) {
	if err := r.cachedErrorLocked(did, now); err == nil || errors.Is(err, ErrNotFound) {
		r.paces.Remove(did)
	}
}
