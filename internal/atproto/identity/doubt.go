package identity

import "time"

const (
	suspectEvery = 5 * time.Minute

	// How long events wait on a failing look-up before they are judged by the old key after all.
	asideWhileFailing = time.Minute

	// How long after an #identity event a directory mirror may still serve the document from before it.
	mirrorLag    = time.Minute
	firstLagWait = 2 * time.Second
)

// A doubt is a reason to think that a DID's document has changed.
type doubt struct {
	aside        bool      // the held identity is not served until it has been fetched again
	suspected    time.Time // when a failed signature last used up its look-up
	failingSince time.Time // of look-ups while aside, or zero

	announced time.Time     // the last #identity event
	unchanged *Identity     // what was held before it, until a look-up finds something else
	lagWait   time.Duration // the last pause given to a lagging mirror
	fetchAt   time.Time     // when that pause ends
}

func (r *Resolver) doubtLocked(did string) *doubt {
	d, ok := r.doubts.Get(did)
	if !ok {
		d = &doubt{}
		r.doubts.Add(did, d)
	}
	return d
}

// Invalidate forgets all that is known of a DID, because an #identity event says that it changed.
// Anyone can send one, so for a DID that is not held it stores and writes nothing.
func (r *Resolver) Invalidate(did string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.abandonLocked(did)
	if refused, ok := r.refusals.Peek(did); ok && refused.missing() {
		r.refusals.Remove(did)
	}
	if old := r.dropLocked(did); old != nil {
		d := r.doubtLocked(old.DID)
		*d = doubt{suspected: d.suspected, announced: time.Now(), unchanged: old}
	}
}

// Suspect is for a signature that failed against the DID's key. If it returns true, the verdict
// should wait: Cached has nothing for the DID until Resolve has fetched it again. That is granted
// once in five minutes, and more often just after an #identity event that seemed to change nothing.
//
// A false speaks of the identity held now, so the caller should be sure that it tried that one.
func (r *Resolver) Suspect(did string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	held := r.heldLocked(did)
	if held == nil {
		refused, _ := r.refusals.Peek(did)
		return !refused.missing() || !now.Before(refused.until)
	}
	d := r.doubtLocked(held.id.DID)
	switch {
	case d.aside:
		return true
	case d.unchanged != nil && now.Sub(d.announced) < mirrorLag:
		d.lagWait = max(2*d.lagWait, firstLagWait)
		d.fetchAt = now.Add(d.lagWait)
	case now.Sub(d.suspected) >= suspectEvery:
		d.suspected = now
	default:
		return false
	}
	d.aside, d.failingSince = true, time.Time{}
	r.abandonLocked(did)
	return true
}

func (r *Resolver) setAsideLocked(did string) bool {
	d, ok := r.doubts.Peek(did)
	return ok && d.aside
}

// confirmLocked notes that id has just been fetched.
func (r *Resolver) confirmLocked(id *Identity) {
	d, ok := r.doubts.Peek(id.DID)
	if !ok {
		return
	}
	d.aside = false
	if d.unchanged != nil && !d.unchanged.sameAs(id) {
		d.unchanged = nil
	}
}

// reinstateLocked notes a failed look-up, and reports whether the identity that was set aside is
// now served again. Otherwise one forged event would stop an account for a whole outage.
func (r *Resolver) reinstateLocked(did string, now time.Time) bool {
	d, ok := r.doubts.Peek(did)
	if !ok || !d.aside {
		return false
	}
	if d.failingSince.IsZero() {
		d.failingSince = now
	}
	if now.Sub(d.failingSince) < asideWhileFailing {
		return false
	}
	d.aside, d.suspected = false, now
	return true
}
