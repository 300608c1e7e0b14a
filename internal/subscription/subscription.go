// Package subscription says what a subscription is, and keeps all of them in memory in a [Registry].
// It stores and sends nothing. Package lifecycle creates, changes and deletes subscriptions.
package subscription

import (
	"iter"
	"slices"
	"time"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
)

// Admin owns what the admin token registers.
const Admin = "admin"

// DefaultTimeout is how long a receiver gets to answer, unless its subscription says otherwise.
const DefaultTimeout = wire.DefaultTimeoutMs * time.Millisecond

// selfLabeler stands for the labels that a record carries itself.
const selfLabeler = "self"

// A Spec is what an owner asked for, validated, with handles resolved and defaults filled in.
type Spec struct {
	Name     string            `json:"name,omitempty"`
	URL      string            `json:"url"`
	Filters  []match.Filter    `json:"filters"`
	Batch    wire.Batch        `json:"batch"`
	Headers  map[string]string `json:"headers,omitempty"`
	Secret   string            `json:"secret"`
	AlertURL string            `json:"alertUrl,omitempty"`
	Backfill *wire.Backfill    `json:"backfill,omitempty"`
	Delivery wire.Delivery     `json:"delivery,omitzero"`
	Include  []string          `json:"include,omitempty"`
	Format   string            `json:"format,omitempty"` // empty means events
	Body     string            `json:"body,omitempty"`   // the expression of the custom format
}

// A Subscription never changes once it is in the Registry: an update makes a new one.
// Its JSON is what the database keeps.
type Subscription struct {
	Spec
	ID             string     `json:"id"`
	Owner          string     `json:"owner"`
	Guest          bool       `json:"guest,omitempty"`
	State          wire.State `json:"state"`
	StateReason    string     `json:"stateReason,omitempty"`
	OldSecret      string     `json:"oldSecret,omitempty"`
	OldSecretUntil time.Time  `json:"oldSecretUntil,omitzero"`
	CreatedAt      time.Time  `json:"createdAt"`
	FiltersAt      time.Time  `json:"filtersAt"`             // when its filters last changed
	HadBackfill    bool       `json:"hadBackfill,omitempty"` // one was cancelled, and may have brought events that are still to come live
	Accounts       *Accounts  `json:"accounts,omitempty"`    // nil if there is nothing to remember

	Number   uint64     `json:"-"` // its key in the database and the index; 0 until it is stored
	Compiled *match.Set `json:"-"` // its filters; the pointer changes only when they do

	binding *binding // The registry sets it.
}

// Accounts is what was found out about the accounts in a subscription's filters when they were given.
type Accounts struct {
	Handles []Handle `json:"handles,omitempty"`
	Unknown []string `json:"unknown,omitempty"` // DIDs that the directory did not have
}

// A Handle is one that was given in a filter, and the account that it led to.
type Handle struct {
	Handle string `json:"handle"`
	DID    string `json:"did"`
}

// Compile makes Compiled from Filters, and puts Filters into normal form. The API has already accepted them.
func (s *Subscription) Compile() error {
	set, err := match.CompileStored(s.Filters)
	if err != nil {
		return err
	}
	s.Compiled, s.Filters = set, set.Filters()
	return nil
}

// Live reports whether it takes live events, as all but snapshots do.
func (s *Subscription) Live() bool { return s.Backfill == nil || !s.Backfill.Snapshot }

// Delivering reports whether its queue is being sent to its receiver.
func (s *Subscription) Delivering() bool { return s.State == wire.Active || s.State == wire.Done }

// StopWait is how long a hookd that is stopping waits for its requests. A stranger must not be able to prolong that.
func (s *Subscription) StopWait() time.Duration {
	if s.Guest {
		return DefaultTimeout
	}
	return max(DefaultTimeout, time.Duration(s.Delivery.TimeoutMs)*time.Millisecond)
}

// AlertTarget says where its alerts go. It has no headers, because those are credentials for its other URL.
func (s *Subscription) AlertTarget() deliver.Target {
	return deliver.Target{ID: s.ID, Owner: s.Owner, URL: s.AlertURL, Secret: s.Secret, OldSecret: s.OldSecret, OldSecretUntil: s.OldSecretUntil}
}

// HasHadBackfill reports whether history may cover its live events of accounts that it does not name.
func (s *Subscription) HasHadBackfill() bool { return s.Backfill != nil || s.HadBackfill }

// BackfillsFromJetstream reports whether it asks for history from Jetstream.
func (s *Subscription) BackfillsFromJetstream() bool {
	return s.Backfill != nil && s.Backfill.Source == wire.FromJetstream
}

// BackfillReachesPresent reports whether its history is to run on until it meets the live events.
func (s *Subscription) BackfillReachesPresent() bool {
	return s.Backfill != nil && !s.Backfill.Snapshot && s.Backfill.BeforeSeq == 0
}

// SameBackfill reports whether two versions of a subscription ask for the same history, or both for none.
func SameBackfill(a, b *Subscription) bool {
	if a.Backfill == nil || b.Backfill == nil {
		return a.Backfill == b.Backfill
	}
	x, y := *a.Backfill, *b.Backfill
	x.Since, y.Since = x.Since.UTC(), y.Since.UTC()
	return x == y
}

// ReadsRepos reports whether any of its filters is served by the firehose, and not by a labeler alone.
func (s *Subscription) ReadsRepos() bool { return slices.ContainsFunc(s.Filters, readsRepos) }

func readsRepos(f match.Filter) bool {
	return len(f.Labelers) == 0 || slices.Contains(f.Labelers, selfLabeler) ||
		slices.ContainsFunc(f.Kinds, func(kind string) bool { return kind != event.KindLabel })
}

// ReadsCommits reports whether a filter can match a commit.
func ReadsCommits(f match.Filter) bool {
	return readsRepos(f) && (f.Kinds == nil || slices.Contains(f.Kinds, event.KindCommit))
}

// NamedAccounts yields the accounts in the dids of its filters for commits, some perhaps twice. It leaves out
// those that must be in a set too. A nil subscription has none.
func (s *Subscription) NamedAccounts() iter.Seq[string] {
	return s.values(func(f match.Filter) []string {
		if ReadsCommits(f) && f.DIDsIn == nil {
			return f.DIDs
		}
		return nil
	})
}

// Names reports whether NamedAccounts yields an account.
func (s *Subscription) Names(did string) bool {
	return slices.ContainsFunc(s.Filters, func(f match.Filter) bool { return ReadsCommits(f) && f.DIDsIn == nil && slices.Contains(f.DIDs, did) })
}

// Labelers yields the labelers of its filters and of its sets, some perhaps twice. A nil subscription has none.
func (s *Subscription) Labelers() iter.Seq[string] {
	return slices.Values(slices.AppendSeq(slices.Collect(s.FilterLabelers()), s.SetLabelers()))
}

// FilterLabelers yields the labelers whose labels it gets, some perhaps twice.
func (s *Subscription) FilterLabelers() iter.Seq[string] {
	return s.values(func(f match.Filter) []string {
		return slices.DeleteFunc(slices.Clone(f.Labelers), func(did string) bool { return did == selfLabeler })
	})
}

func (s *Subscription) values(field func(match.Filter) []string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := 0; s != nil && i < len(s.Filters); i++ {
			for _, value := range field(s.Filters[i]) {
				if !yield(value) {
					return
				}
			}
		}
	}
}

// hasHistoryOfUnnamedAccounts reports whether its receiver keeps a copy of records from accounts that it does not name.
func (s *Subscription) hasHistoryOfUnnamedAccounts() bool {
	return s.readsUnnamedAccounts() && s.Backfill != nil
}

// readsUnnamedAccounts reports whether it takes live commits through a filter without dids or didsIn.
func (s *Subscription) readsUnnamedAccounts() bool {
	return s != nil && s.Live() && slices.ContainsFunc(s.Filters, func(f match.Filter) bool { return f.DIDs == nil && f.DIDsIn == nil && ReadsCommits(f) })
}

// GetsMarkersOfAuthors reports whether it gets the markers of every account from which it has been sent a record.
func (s *Subscription) GetsMarkersOfAuthors() bool {
	return slices.ContainsFunc(s.Filters, func(f match.Filter) bool {
		return f.DIDs == nil && f.DIDsIn == nil && f.Kinds == nil && f.Operations == nil && f.Labels == nil && f.Labelers == nil
	})
}
