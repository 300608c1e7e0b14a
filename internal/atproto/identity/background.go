package identity

import (
	"context"
	"time"
)

// ResolveInBackground is Resolve for a caller that must not hold up the verifying of events: its turn comes only when
// no other look-up is waiting. It ignores a cached identity that was fetched before notBefore.
func (r *Resolver) ResolveInBackground(ctx context.Context, did string, notBefore time.Time) (*Identity, error) {
	return r.resolve(ctx, did, priorityBackground, notBefore)
}
