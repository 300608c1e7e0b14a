package identity

import (
	"context"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/hookd/hookd/internal/backoff"
)

// Anyone can send an #identity event for any DID, so only this many for one DID take effect at once.
const (
	announcementBurst = 5
	announcementEvery = 10 * time.Second

	postponeStep = time.Second
)

// announcements limits the effect of one DID's #identity events.
type announcements struct {
	limiter   *rate.Limiter
	postponed chan struct{} // closed when the events past the limit take effect; nil if there are none
}

// Invalidate forgets all that is known of a DID, because an #identity event says that it changed.
// For a DID of which nothing is known it stores and writes nothing.
//
// Past a few calls for one DID, the rest are merged and take effect about two seconds later. Until then
// Cached returns the old identity, and Resolve waits.
func (r *Resolver) Invalidate(did string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.entryLocked(did) == nil && r.lookups[did] == nil && !r.paces.Contains(did) {
		return
	}
	did = strings.Clone(did)
	a, ok := r.announcements.Get(did)
	if !ok {
		a = &announcements{limiter: rate.NewLimiter(rate.Every(announcementEvery), announcementBurst)}
		r.announcements.Add(did, a)
	}
	switch {
	case a.postponed != nil:
	case a.limiter.Allow() || r.ctx.Err() != nil:
		r.invalidateLocked(did)
	default:
		a.postponed = make(chan struct{})
		r.workers.Go(func() { r.invalidateLater(did, a) })
	}
}

// invalidateLater lets a look-up finish and its answer be used first. A stream of events could otherwise
// discard every answer, and so stop the account's commits. Close only cuts the waits short.
func (r *Resolver) invalidateLater(did string, a *announcements) {
	_ = backoff.Sleep(r.ctx, postponeStep)
	r.mu.Lock()
	l := r.lookups[did]
	sent := l != nil && l.sent
	r.mu.Unlock()
	if sent {
		<-l.done
	}
	_ = backoff.Sleep(r.ctx, postponeStep)

	r.mu.Lock()
	defer r.mu.Unlock()
	r.invalidateLocked(did)
	close(a.postponed)
	a.postponed = nil
}

// awaitPostponed returns once every Invalidate of did that came before it has taken effect.
func (r *Resolver) awaitPostponed(ctx context.Context, did string) error {
	var postponed chan struct{}
	r.mu.Lock()
	if a, ok := r.announcements.Peek(did); ok {
		postponed = a.postponed
	}
	r.mu.Unlock()
	if postponed == nil {
		return nil
	}
	select {
	case <-postponed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *Resolver) invalidateLocked(did string) {
	if cached, ok := r.names.Peek(did); ok {
		r.names.Add(strings.Clone(did), cachedName{Name: cached.Name}) // The next call of CachedName looks it up again.
	}
	r.abandonLocked(did)
	r.resetPaceLocked(did, time.Now())
	r.removeLocked(did)
}
