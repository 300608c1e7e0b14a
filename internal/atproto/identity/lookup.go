package identity

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/backoff"
)

var errClosed = errors.New("the resolver is closed")

// A lookup is one fetch of a DID document, shared by everyone who wants it. It is current for as
// long as it is in Resolver.lookups; one that was taken out early is abandoned, and has no result.
type lookup struct {
	did    string
	cancel context.CancelFunc
	raised chan priority
	done   chan struct{}

	// Guarded by Resolver.mu.
	priority priority
	waiters  int
	begun    bool // the request may have left

	// Set before done is closed.
	id  *Identity
	err error
}

// Resolve returns the cached identity, or fetches it once. It waits its turn under the rate limit,
// ahead of the rest if urgent. It is for the caller to try again after any error but ErrNotFound.
func (r *Resolver) Resolve(ctx context.Context, did string, urgent bool) (*Identity, error) {
	p := ordinary
	if urgent {
		p = pressing
	}
	return r.resolve(ctx, did, p, time.Time{})
}

// resolve passes over a cached identity that was fetched before notBefore.
func (r *Resolver) resolve(ctx context.Context, did string, p priority, notBefore time.Time) (*Identity, error) {
	for {
		r.mu.Lock()
		id, err := r.knownLocked(did, time.Now())
		if id != nil && !id.Fetched.Before(notBefore) || err != nil {
			r.mu.Unlock()
			return id, err
		}
		if r.ctx.Err() != nil {
			r.mu.Unlock()
			return nil, errClosed
		}
		l := r.joinLocked(did, p)
		r.mu.Unlock()

		select {
		case <-l.done:
			if l.id != nil || l.err != nil {
				return l.id, l.err
			}
		case <-ctx.Done():
			r.leave(l)
			return nil, fmt.Errorf("look up %s: %w", syntax.Quote(did), ctx.Err())
		}
	}
}

func (r *Resolver) joinLocked(did string, p priority) *lookup {
	l := r.lookups[did]
	if l == nil {
		l = r.startLocked(strings.Clone(did), p)
	}
	if p > l.priority {
		l.priority = p
		l.raised <- p
	}
	l.waiters++
	return l
}

// leave abandons a look-up that is still queued once nobody wants it. One that has used its turn runs on.
func (r *Resolver) leave(l *lookup) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if l.waiters--; l.waiters == 0 && !l.begun && r.lookups[l.did] == l {
		delete(r.lookups, l.did)
		l.cancel()
	}
}

// abandonLocked disowns a request that has already left, as its answer may predate what is now known.
func (r *Resolver) abandonLocked(did string) {
	if l := r.lookups[did]; l != nil && l.begun {
		delete(r.lookups, did)
		l.cancel()
	}
}

func (r *Resolver) startLocked(did string, p priority) *lookup {
	ctx, cancel := context.WithCancel(r.ctx)
	// A priority can rise only so often, so sending on raised never blocks.
	l := &lookup{did: did, cancel: cancel, priority: p, raised: make(chan priority, pressing), done: make(chan struct{})}
	r.lookups[did] = l
	if p == refreshing {
		r.refreshes++
	}
	var delay time.Duration
	if d, ok := r.doubts.Peek(did); ok {
		delay = time.Until(d.fetchAt)
	}
	r.workers.Go(func() {
		defer close(l.done)
		defer cancel()
		id, err := r.perform(ctx, l, p, delay)

		r.mu.Lock()
		defer r.mu.Unlock()
		if p == refreshing {
			r.refreshes--
		}
		if r.lookups[did] != l {
			return
		}
		delete(r.lookups, did)
		if ctx.Err() == nil {
			l.id, l.err = r.settleLocked(did, id, err)
		}
	})
	return l
}

func (r *Resolver) perform(ctx context.Context, l *lookup, p priority, delay time.Duration) (*Identity, error) {
	from, err := r.locate(l.did)
	if err != nil {
		return nil, err
	}
	if err := backoff.Sleep(ctx, delay); err != nil {
		return nil, err
	}
	if err := from.gate.wait(ctx, p, l.raised); err != nil {
		return nil, err
	}
	r.mu.Lock()
	l.begun = true
	r.stats.Lookups++
	r.mu.Unlock()
	return from.fetch(ctx, l.did)
}

// settleLocked records the outcome of a look-up, and returns what to tell those who waited.
func (r *Resolver) settleLocked(did string, id *Identity, err error) (*Identity, error) {
	if err == nil {
		r.holdLocked(id)
		if encoded, err := id.encode(); err == nil {
			r.disk.Put(did, encoded)
		}
		r.confirmLocked(id)
		return id, nil
	}
	now := time.Now()
	err = fmt.Errorf("look up %s: %w", syntax.Quote(did), err)
	if errors.Is(err, ErrNotFound) {
		r.dropLocked(did)
		r.doubts.Remove(did)
		r.refusals.Add(did, refusal{err, now.Add(rememberMissing)})
		return nil, err
	}
	r.stats.Failures++
	r.log.Debug("identity look-up failed", "error", err)
	if refused, ok := errors.AsType[*statusError](err); ok && refused.retryAfter > 0 {
		if !strings.HasPrefix(did, "did:plc:") {
			r.refusals.Add(did, refusal{err, now.Add(refused.retryAfter)})
		} else if r.plcGate.pause(refused.retryAfter) {
			r.log.Warn("the PLC directory asked for a pause; if this recurs, lower --plc-rate", "pause", refused.retryAfter)
		}
	}
	if r.reinstateLocked(did, now) {
		if old, _ := r.knownLocked(did, now); old != nil {
			return old, nil
		}
	}
	return nil, err
}
