package identity

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/hookd/hookd/internal/atproto/syntax"
)

const (
	maxNameLookups = 32 // in the background at once
	nameTimeout    = time.Minute
)

// A Name is what a person is shown of an account. The zero Name says that nothing is known.
type Name struct {
	Found    bool
	NotFound bool   // Its directory or host says that the DID does not exist.
	Handle   string // It was verified both ways, or is empty.
}

type cachedName struct {
	Name
	refreshAt time.Time
}

// CachedName answers from memory. If the name is absent or old it is looked up in the background, for a later call.
func (r *Resolver) CachedName(did string) Name {
	r.mu.Lock()
	defer r.mu.Unlock()
	cached, _ := r.names.Get(did)
	if now := time.Now(); now.After(cached.refreshAt) && r.nameLookups < maxNameLookups && r.ctx.Err() == nil {
		did = strings.Clone(did)
		r.names.Add(did, cachedName{cached.Name, now.Add(refreshRetry)})
		r.nameLookups++
		r.workers.Go(func() {
			ctx, cancel := context.WithTimeout(r.ctx, nameTimeout)
			defer cancel()
			r.lookUpName(ctx, did, priorityBackground)
			r.mu.Lock()
			defer r.mu.Unlock()
			r.nameLookups--
		})
	}
	return cached.Name
}

// KnownName is CachedName without the look-up.
func (r *Resolver) KnownName(did string) Name {
	r.mu.Lock()
	defer r.mu.Unlock()
	cached, _ := r.names.Get(did)
	return cached.Name
}

// LookUpName waits for an account's name until ctx ends, and returns as much as is known by then.
func (r *Resolver) LookUpName(ctx context.Context, did string) Name {
	return r.lookUpName(ctx, did, priorityUrgent)
}

func (r *Resolver) lookUpName(ctx context.Context, did string, p priority) Name {
	id, err := r.resolve(ctx, did, p, time.Time{})
	if err == nil {
		if handle := r.VerifiedHandle(ctx, id); handle != syntax.InvalidHandle {
			return r.rememberName(did, Name{Found: true, Handle: handle}, refreshAfter)
		}
	}
	if err != nil && !errors.Is(err, ErrNotFound) || ctx.Err() != nil {
		return Name{Found: err == nil}
	}
	return r.rememberName(did, Name{Found: err == nil, NotFound: err != nil}, refreshRetry)
}

func (r *Resolver) rememberName(did string, name Name, lasts time.Duration) Name {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.names.Add(strings.Clone(did), cachedName{name, time.Now().Add(lasts)})
	return name
}

// noteDocumentLocked corrects an account's name, if there is one, by a document that has just been fetched.
func (r *Resolver) noteDocumentLocked(id *Identity) {
	if cached, ok := r.names.Peek(id.DID); ok && (cached.NotFound || cached.Handle != "" && cached.Handle != id.Handle) {
		r.names.Add(id.DID, cachedName{Name: Name{Found: true}})
	}
}
