package identity

import (
	"errors"
	"time"
)

const (
	suspectEvery = 5 * time.Minute

	// maxSuspension is how long look-ups may fail before a suspended identity is served again.
	maxSuspension = time.Minute

	// mirrorLag is how long after an #identity event a directory mirror may still serve the old document.
	mirrorLag    = time.Minute
	firstLagWait = 2 * time.Second
)

// A suspicion is a reason to think that a DID's document has changed.
type suspicion struct {
	suspended    bool      // the cached identity is not served until it has been fetched again
	suspected    time.Time // when Suspect last granted its one look-up in suspectEvery
	failingSince time.Time // the first failed look-up of this suspension; zero if none has failed

	announced time.Time     // when the last #identity event came
	previous  *Identity     // the identity before that event; nil once a look-up finds a different one
	lagWait   time.Duration // the last pause given to a lagging mirror
	fetchAt   time.Time     // when that pause ends
}

func (r *Resolver) suspicionLocked(did string) *suspicion {
	s, ok := r.suspicions.Get(did)
	if !ok {
		s = &suspicion{}
		r.suspicions.Add(did, s)
	}
	return s
}

func (r *Resolver) invalidateLocked(did string) {
	r.abandonLocked(did)
	r.resetPaceLocked(did, time.Now())
	if old := r.removeLocked(did); old != nil {
		s := r.suspicionLocked(old.DID)
		*s = suspicion{suspected: s.suspected, announced: time.Now(), previous: old}
	}
}

// Suspect reports that a signature failed against the DID's key. If it returns true, the caller should
// call Resolve and check again: Cached has nothing for the DID until then. It returns true once in five
// minutes, and more often just after an #identity event that seemed to change nothing.
//
// False means that the identity cached now is final, so the caller must have tried that one.
func (r *Resolver) Suspect(did string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	cached := r.entryLocked(did)
	if cached == nil {
		return !errors.Is(r.cachedErrorLocked(did, now), ErrNotFound)
	}
	s := r.suspicionLocked(cached.id.DID)
	switch {
	case s.suspended:
		return true
	case s.previous != nil && now.Sub(s.announced) < mirrorLag:
		s.lagWait = max(2*s.lagWait, firstLagWait)
		s.fetchAt = now.Add(s.lagWait)
	case now.Sub(s.suspected) >= suspectEvery:
		s.suspected = now
	default:
		return false
	}
	s.suspended, s.failingSince = true, time.Time{}
	r.abandonLocked(did)
	return true
}

func (r *Resolver) suspendedLocked(did string) bool {
	s, ok := r.suspicions.Peek(did)
	return ok && s.suspended
}

// noteFetchedLocked ends the suspension of an identity that has just been fetched.
func (r *Resolver) noteFetchedLocked(id *Identity) {
	s, ok := r.suspicions.Peek(id.DID)
	if !ok {
		return
	}
	s.suspended = false
	if s.previous != nil && !s.previous.sameAs(id) {
		s.previous = nil
	}
}

// noteFailedLocked notes a failed look-up, and reports whether that ended a suspension. Suspensions
// must end, or one forged event would stop an account for a whole outage.
func (r *Resolver) noteFailedLocked(did string, now time.Time) bool {
	s, ok := r.suspicions.Peek(did)
	if !ok || !s.suspended {
		return false
	}
	if s.failingSince.IsZero() {
		s.failingSince = now
	}
	if now.Sub(s.failingSince) < maxSuspension {
		return false
	}
	s.suspended, s.suspected = false, now
	return true
}
