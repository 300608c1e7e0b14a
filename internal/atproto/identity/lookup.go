package identity

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hookd/hookd/internal/atproto/syntax"
)

var errClosed = errors.New("the resolver is closed")

// A lookup is one fetch of a DID document, shared by every caller that wants it. One that is removed
// from Resolver.lookups before it ends is abandoned: it has no result, and its callers start another.
type lookup struct {
	did    string
	cancel context.CancelFunc
	raised chan priority
	done   chan struct{}

	// Guarded by Resolver.mu.
	priority priority
	waiters  int
	refresh  bool // Refresh is among the callers
	sent     bool // the request may have been sent

	// Set before done is closed.
	id  *Identity
	err error
}

// Resolve returns the cached identity, or fetches it once. It waits its turn under the rate limit,
// ahead of the rest if urgent. It is for the caller to try again after an error. ErrNotFound is
// repeated without a request until NextRefresh.
func (r *Resolver) Resolve(ctx context.Context, did string, urgent bool) (*Identity, error) {
	return r.resolve(ctx, did, priorityOf(urgent), time.Time{})
}

// ResolveInBackground is Resolve for a caller that must not hold up the verifying of events: its turn comes only when
// no other look-up is waiting. It ignores a cached identity that was fetched before notBefore.
func (r *Resolver) ResolveInBackground(ctx context.Context, did string, notBefore time.Time) (*Identity, error) {
	return r.resolve(ctx, did, priorityBackground, notBefore)
}

// resolve ignores a cached identity that was fetched before notBefore.
func (r *Resolver) resolve(ctx context.Context, did string, p priority, notBefore time.Time) (*Identity, error) {
	if err := r.awaitPostponed(ctx, did); err != nil {
		return nil, fmt.Errorf("look up %s: %w", syntax.Quote(did), err)
	}
	for {
		r.mu.Lock()
		id, err := r.cachedLocked(did, time.Now())
		if id != nil && !r.entryLocked(did).fetched.Before(notBefore) || err != nil {
			r.mu.Unlock()
			return id, err
		}
		if r.ctx.Err() != nil {
			r.mu.Unlock()
			return nil, errClosed
		}
		l := r.joinLocked(did, p)
		r.mu.Unlock()
		if id, err := r.await(ctx, l); id != nil || err != nil {
			return id, err
		}
	}
}

// await returns the result of a look-up that the caller has joined, or two nils if it was abandoned.
func (r *Resolver) await(ctx context.Context, l *lookup) (*Identity, error) {
	select {
	case <-l.done:
		return l.id, l.err
	case <-ctx.Done():
		r.leave(l)
		return nil, fmt.Errorf("look up %s: %w", syntax.Quote(l.did), ctx.Err())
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

// leave abandons a queued look-up once no caller wants it. One that has been sent runs to its end.
func (r *Resolver) leave(l *lookup) {
	r.mu.Lock()
	defer r.mu.Unlock()
	l.waiters--
	if l.waiters == 0 && !l.sent && r.lookups[l.did] == l {
		delete(r.lookups, l.did)
		l.cancel()
	}
}

// abandonLocked abandons a request that has been sent, because its answer may be out of date.
func (r *Resolver) abandonLocked(did string) {
	if l := r.lookups[did]; l != nil && l.sent {
		delete(r.lookups, did)
		l.cancel()
	}
}

func (r *Resolver) startLocked(did string, p priority) *lookup {
	ctx, cancel := context.WithCancel(r.ctx)
	// raised has room for every rise in priority, so sending on it never blocks.
	l := &lookup{did: did, cancel: cancel, priority: p, raised: make(chan priority, priorityUrgent), done: make(chan struct{})}
	r.lookups[did] = l
	if p == priorityBackground {
		r.backgroundLookups++
	}
	r.workers.Go(func() {
		defer close(l.done)
		defer cancel()
		id, err := r.perform(ctx, l, p)

		r.mu.Lock()
		defer r.mu.Unlock()
		if p == priorityBackground {
			r.backgroundLookups--
		}
		if r.lookups[did] != l {
			return
		}
		delete(r.lookups, did)
		switch {
		case ctx.Err() != nil:
		case err != nil:
			l.err = r.recordErrorLocked(l, err)
		default:
			l.id = r.recordFoundLocked(l, id)
		}
	})
	return l
}

func (r *Resolver) perform(ctx context.Context, l *lookup, p priority) (*Identity, error) {
	from, err := r.locate(l.did)
	if err != nil {
		return nil, err
	}
	if err := from.queue.wait(ctx, p, l.raised); err != nil {
		return nil, err
	}
	fetch := func() (*Identity, error) {
		r.mu.Lock()
		l.sent = true
		r.stats.Lookups++
		r.mu.Unlock()
		return from.fetch(ctx, l.did)
	}
	if from.queue == r.plcQueue {
		return r.directory.call(l.did, fetch)
	}
	return fetch()
}

// recordFoundLocked caches a document that l fetched, and returns the identity to give its callers.
func (r *Resolver) recordFoundLocked(l *lookup, id *Identity) *Identity {
	old := r.entryLocked(l.did)
	e := r.addLocked(id)
	r.noteDocumentLocked(id)
	if encoded, err := id.encode(); err == nil {
		r.disk.Put(l.did, encoded)
	}
	if old != nil && old.id.sameAs(id) {
		e.id = old.id
	} else {
		r.paces.Remove(l.did)
		if old != nil && old.id.Key != nil && id.Key != nil && *old.id.Key == *id.Key {
			id.Key = old.id.Key
		}
	}
	// A changed document is followed by firstWait too, because a did:web's host can change it for every request.
	if l.refresh {
		r.paceLocked(l.did).advance(time.Now())
	}
	return e.id
}

// recordErrorLocked notes that l gave no document, and returns the error to give its callers.
func (r *Resolver) recordErrorLocked(l *lookup, err error) error {
	did, now := l.did, time.Now()
	err = fmt.Errorf("look up %s: %w", syntax.Quote(did), err)
	if errors.Is(err, ErrNotFound) {
		r.removeLocked(did)
		p := r.paceLocked(did)
		p.advance(now)
		p.err = err
		return err
	}
	if l.sent {
		r.stats.Failures++
	}
	r.log.Debug("identity look-up failed", "error", err)
	if l.refresh {
		r.paceLocked(did).advance(now)
	}
	if refused, ok := errors.AsType[*statusError](err); ok && refused.retryAfter > 0 {
		if !strings.HasPrefix(did, "did:plc:") {
			p := r.paceLocked(did)
			p.next, p.err = now.Add(max(refused.retryAfter, p.next.Sub(now))), err
		} else if r.plcQueue.pause(refused.retryAfter) {
			r.log.Warn("the PLC directory asked for a pause; if this recurs, lower --plc-rate", "pause", refused.retryAfter)
		}
	}
	return err
}
