package api

import (
	"context"
	"slices"

	"github.com/hookd/hookd/internal/sets"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
)

// Quotas bound what one guest may have and do. Zero is unlimited.
type Quotas struct {
	Subscriptions  int
	Accounts       int // distinct values of dids and subjects, and members of sets, over all its subscriptions
	Labelers       int // distinct labelers, over all its subscriptions
	CallsPerMinute int
}

// These count repeats too, because each filter holds its own copy.
const (
	maxGuestKeywords = 2000
	maxGuestDomains  = 2000
)

// bodyLimit leaves room to name every account of the quota.
func (q Quotas) bodyLimit() int64 {
	if q.Accounts <= 0 {
		return maxBodyBytes
	}
	return min(maxBodyBytes, max(minGuestBodyBytes, int64(q.Accounts)*(maxBodyBytes/wire.MaxListLength)))
}

// quotaUsage is what counts against the quotas.
type quotaUsage struct {
	subscriptions, keywords, domains int
	labelers                         map[string]bool
	sets                             map[sets.Name]bool
}

func quotaUsageOf(owned []*subscription.Subscription) quotaUsage {
	usage := quotaUsage{subscriptions: len(owned), sets: map[sets.Name]bool{}, labelers: map[string]bool{}}
	for _, sub := range owned {
		for _, f := range sub.Filters {
			usage.keywords += len(f.Keywords)
			usage.domains += len(f.Domains)
		}
		for _, name := range sub.SetNames() {
			usage.sets[name] = true
		}
		for labeler := range sub.Labelers() {
			usage.labelers[labeler] = true
		}
	}
	return usage
}

// checkGuestScope refuses what no guest may ask for. before is nil for a new subscription.
func checkGuestScope(who caller, before, after *subscription.Subscription) error {
	if !who.guest {
		return nil
	}
	if i := slices.IndexFunc(after.Filters, func(f match.Filter) bool { return !hasAccounts(f) && f.Subjects == nil && f.SubjectsIn == nil }); i >= 0 {
		return forbidden("filters[%d]: a guest's filter must have dids or subjects, or didsIn or subjectsIn; this hookd's operator can add you to --allow", i)
	}
	if after.Delivery.Concurrency > maxGuestConcurrency && (before == nil || after.Delivery.Concurrency > before.Delivery.Concurrency) {
		return overQuota("delivery.concurrency: a guest may have %d requests in flight", maxGuestConcurrency)
	}
	if startsJetstreamBackfill(before, after) {
		return forbidden(`backfill: guests may not use the operator's Jetstream key; give every filter dids, and use "source": "repos"`)
	}
	return nil
}

// checkGuest adds the quotas. They must wait for the look-ups, since a handle may name an account that is counted already.
func (s *server) checkGuest(who caller, before, after *subscription.Subscription) error {
	if err := checkGuestScope(who, before, after); err != nil || !who.guest {
		return err
	}
	owned := s.Registry.Owned(who.owner)
	if after.ID == previewID { // It must fit the quotas by itself, since it may be meant to replace any of the others.
		owned = nil
	}
	had, hadAccounts := quotaUsageOf(owned), s.Engine.CountAccounts(who.owner, owned)
	// A PUT that has just lost a race for the name will replace the winner.
	others := slices.DeleteFunc(owned, func(o *subscription.Subscription) bool {
		return o.ID == after.ID || o.Name != "" && o.Name == after.Name
	})
	others = append(others, after)
	has, accounts := quotaUsageOf(others), s.Engine.CountAccounts(who.owner, others)
	for _, q := range []struct {
		what            string
		quota, had, has int
	}{
		{"subscriptions", s.Guests.Subscriptions, had.subscriptions, has.subscriptions},
		{"accounts in dids, subjects and sets", s.Guests.Accounts, int(hadAccounts), int(accounts)},
		{"sets in its filters", maxGuestSets, len(had.sets), len(has.sets)},
		{"labelers", s.Guests.Labelers, len(had.labelers), len(has.labelers)},
		{"keywords", maxGuestKeywords, had.keywords, has.keywords},
		{"domains", maxGuestDomains, had.domains, has.domains},
	} {
		// A guest who is over a lowered quota can still make changes that add nothing.
		if q.quota > 0 && q.has > q.quota && q.has > q.had {
			return overQuota("a guest may have %d %s in all, and this would make %d", q.quota, q.what, q.has)
		}
	}
	return nil
}

// updateGuestStatus records whether the subscription's owner is a guest now, which a change of --allow can alter.
func (s *server) updateGuestStatus(who caller, sub *subscription.Subscription) {
	if who.owner != sub.Owner {
		return
	}
	if sub.Guest = who.guest; !sub.Guest && sub.State == wire.Unconfirmed {
		s.activate(sub)
	}
}

// lockGuest runs a guest's changes one at a time, so that two cannot both take the last of a quota, and the URL
// that answers a challenge is still the subscription's when it is confirmed. sub is nil for a new one.
func (s *server) lockGuest(c *call, sub *subscription.Subscription) (release func(), err error) {
	owner, guest := c.owner, c.guest
	if sub != nil {
		owner, guest = sub.Owner, guest || sub.Guest
	}
	if !guest {
		return func() {}, nil
	}
	ctx, cancel := context.WithTimeout(c.context(), guestLockTimeout)
	defer cancel()
	mine := make(chan struct{})
	for {
		theirs, busy := s.guestLocks.LoadOrStore(owner, mine)
		if !busy {
			return func() { s.guestLocks.Delete(owner); close(mine) }, nil
		}
		select {
		case <-theirs.(chan struct{}):
		case <-ctx.Done():
			return nil, unavailable("a guest's changes are made one at a time, and others are still waiting for their endpoints")
		}
	}
}
