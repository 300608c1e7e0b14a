package source

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/verify"
)

// A commit whose signature fails, or whose DID is not found, may be forged. It may also be ahead of the directory.
// So it waits while the account is looked up again, until one of these happens:
//
//   - It verifies.
//   - A later commit of the account verifies. That one must not be held back, so this one is given up.
//   - An identity or account event has waited behind it for markerWait, and nothing suggests that the directory lags.
//   - A look-up that began retryFor after it was read has not helped.
//
// A commit that is given up becomes a gap, unless the later commit shows that the account never made it.

const (
	retryFor   = 5 * time.Minute
	markerWait = 5 * time.Second
	// maxRetries bounds the accounts that nobody names and that are being looked up again. Commits of further
	// accounts are given up at once.
	maxRetries = 4096
)

// A retry is an account whose first waiting event has failed against the directory's present answer.
type retry struct {
	at           time.Time // The next look-up starts no earlier than this.
	mayLag       bool      // The DID was not found, or its document was announced to have changed.
	markerReadAt time.Time // The first identity or account event behind it was read then.
	giveUpUntil  time.Time // Commits that were read no later than this wait no longer.
	verified     *verifiedCommit
}

// A verifiedCommit is one that verified behind a commit that did not.
type verifiedCommit struct {
	since, rev string
	readAt     time.Time
}

// rulesOut reports whether the account made no commit at a rev. It would lie between this one and the one before.
func (v *verifiedCommit) rulesOut(rev string) bool {
	return v != nil && v.since != "" && v.since < rev && rev <= v.rev
}

// retries is used only by the goroutine that makes batches. After a restart it is rebuilt as the waiting events fail again.
type retries struct {
	byDID     map[string]*retry
	announced *simplelru.LRU[string, identityEvents]
	startedAt time.Time // The #identity events that were read before this are not known.
}

// identityEvents says when the first and the last of an account's recent #identity events were read.
type identityEvents struct{ first, last time.Time }

func newRetries() retries {
	announced, _ := simplelru.NewLRU[string, identityEvents](maxRetries, nil) // It fails only for a size below 1.
	return retries{byDID: map[string]*retry{}, announced: announced, startedAt: time.Now()}
}

func (r *retries) noteIdentityEvent(did string, readAt time.Time) {
	recent, _ := r.announced.Peek(did)
	if readAt.Sub(recent.last) >= retryFor {
		recent.first = readAt
	}
	r.announced.Add(did, identityEvents{recent.first, readAt})
}

// mayFollowIdentityEvent reports whether an item may have been read shortly after an #identity event of its account.
func (r *retries) mayFollowIdentityEvent(it *item) bool {
	recent, _ := r.announced.Peek(it.DID)
	return it.ReadAt.Before(r.startedAt) || !recent.first.After(it.ReadAt) && it.ReadAt.Sub(recent.last) < retryFor
}

// linkToVerified gives each item that has failed the next of its account's commits that has verified.
func (r *Repos) linkToVerified(items []*item) error {
	failed := map[string][]*item{}
	for _, it := range items {
		retry := r.retries.byDID[it.DID]
		if it.err != nil {
			failed[it.DID] = append(failed[it.DID], it)
		}
		if it.identity == nil || it.err != nil || failed[it.DID] == nil && retry == nil {
			continue
		}
		if head, err := r.DB.Head(it.DID); err != nil {
			return err
		} else if string(it.Frame.Rev) <= head.Rev { // Anyone can replay an old commit.
			continue
		}
		verified := &verifiedCommit{string(it.Frame.Since), string(it.Frame.Rev), it.ReadAt}
		for _, earlier := range failed[it.DID] {
			// Later events of the account may be on disk, between a waiting item and a fresh one.
			if earlier.Number == 0 || it.Number != 0 {
				earlier.verifiedLater = verified
			}
		}
		delete(failed, it.DID)
		if retry != nil && !it.ReadAt.Before(retry.giveUpUntil) {
			retry.verified, retry.giveUpUntil = verified, it.ReadAt
			r.lookups.reload(it.DID)
		}
	}
	return nil
}

// giveUpOrRetry decides about a signed item that has failed for a reason that a newer DID document could mend.
func (r *Repos) giveUpOrRetry(b *batch, it *item) outcome {
	retry, verified := r.retries.byDID[it.DID], it.verifiedLater
	overdue := it.lookup != nil && it.lookup.isCurrent && it.lookup.started.Sub(it.ReadAt) >= retryFor
	if retry != nil && !it.ReadAt.After(retry.giveUpUntil) {
		overdue = true
		if verified == nil {
			verified = retry.verified
		}
	}
	if verified == nil && !overdue && r.hasRoomToRetry(it.DID) {
		return needsRetry
	}
	if errors.Is(it.err, verify.ErrSignature) {
		r.Reject(string(verify.ErrSignature))
	} else {
		r.Reject(rejectNoDID)
	}
	if !verified.rulesOut(string(it.Frame.Rev)) {
		b.Inputs = append(b.Inputs, it.loss(event.GapUnverified))
	}
	return done
}

func (r *Repos) hasRoomToRetry(did string) bool {
	return len(r.retries.byDID) < maxRetries || r.retries.byDID[did] != nil || r.Registry.Named([]byte(did))
}

// scheduleRetry is called with the item that keeps an account waiting.
func (r *Repos) scheduleRetry(ctx context.Context, it *item) {
	next := r.retries.byDID[it.DID]
	if next == nil {
		next = &retry{}
		r.retries.byDID[it.DID] = next
	}
	next.mayLag = next.mayLag || r.retries.mayFollowIdentityEvent(it) || !errors.Is(it.err, verify.ErrSignature)
	next.at, next.markerReadAt = r.Resolver.NextRefresh(it.DID), time.Time{}
	r.retryIfDue(ctx, it.DID, next)
}

// noteBehindRetry is called with each item that waits behind another of its account.
func (r *Repos) noteBehindRetry(b *batch, it *item) {
	retry := r.retries.byDID[it.DID]
	switch {
	case retry == nil:
	case !it.isSigned() && retry.markerReadAt.IsZero():
		retry.markerReadAt = it.ReadAt
	case it.isSigned() && it.Number == 0 && it.err == nil && b.retried[it.DID]:
		// The retry may be newer than linkToVerified's look at this item.
		if id, _ := r.Resolver.Cached(it.DID); id != nil {
			r.lookups.reload(it.DID)
		}
	}
}

func (r *Repos) retryIfDue(ctx context.Context, did string, next *retry) {
	switch {
	case !next.mayLag && !next.markerReadAt.IsZero() && time.Since(next.markerReadAt) >= markerWait:
		if next.markerReadAt.After(next.giveUpUntil) {
			next.giveUpUntil = next.markerReadAt
		}
		next.markerReadAt = time.Time{}
		r.lookups.reload(did)
	case time.Now().Before(next.at):
	case r.classOf(did) == classPLC:
		r.lookups.refresh(ctx, did, classRetry)
	default:
		r.lookups.refresh(ctx, did, r.classOf(did))
	}
}
