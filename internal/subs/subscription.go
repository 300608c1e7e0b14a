package subs

import (
	"iter"
	"slices"
	"time"

	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
	"github.com/hookd/hookd/store"
)

// Admin owns what the admin token registers.
const Admin = "admin"

// selfLabeler stands for labels that a record carries itself.
const selfLabeler = "self"

// A Spec is what its owner asked for, validated, with handles resolved and defaults filled in.
type Spec struct {
	Name     string            `json:"name,omitempty"`
	URL      string            `json:"url"`
	Filters  []match.Filter    `json:"filters"`
	Batch    wire.Batch        `json:"batch"`
	Headers  map[string]string `json:"headers,omitempty"`
	Secret   string            `json:"secret"`
	Backfill *wire.Backfill    `json:"backfill,omitempty"`
}

// A Subscription never changes: an update makes a new one. Its JSON is what the store keeps.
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
	FiltersAt      time.Time  `json:"filtersAt"` // when its filters last changed

	set   *match.Set
	queue *store.Queue
}

// Set returns its compiled filters.
func (s *Subscription) Set() *match.Set { return s.set }

// Queue returns its queue.
func (s *Subscription) Queue() *store.Queue { return s.queue }

// Number is its id in the store and the index.
func (s *Subscription) Number() uint64 { return s.queue.ID() }

// Live reports whether it takes live events, as all do but snapshots.
func (s *Subscription) Live() bool { return s.Backfill == nil || !s.Backfill.Snapshot }

// ReadsRepos reports whether any of its filters is served by the firehose.
func (s *Subscription) ReadsRepos() bool { return slices.ContainsFunc(s.Filters, readsRepos) }

func readsRepos(f match.Filter) bool {
	return len(f.Labelers) == 0 || slices.Contains(f.Labelers, selfLabeler) ||
		slices.ContainsFunc(f.Kinds, func(kind string) bool { return kind != "label" })
}

func readsCommits(f match.Filter) bool {
	return readsRepos(f) && (f.Kinds == nil || slices.Contains(f.Kinds, "commit"))
}

// Named yields the accounts whose commits it follows, some perhaps twice. A nil subscription has none.
func (s *Subscription) Named() iter.Seq[string] {
	return s.values(func(f match.Filter) []string {
		if readsCommits(f) {
			return f.DIDs
		}
		return nil
	})
}

// Names reports whether Named yields an account.
func (s *Subscription) Names(did string) bool {
	return s != nil && slices.ContainsFunc(s.Filters, func(f match.Filter) bool { return readsCommits(f) && slices.Contains(f.DIDs, did) })
}

// Labelers yields the DIDs of its labelers, some perhaps twice. A nil subscription has none.
func (s *Subscription) Labelers() iter.Seq[string] {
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

// keepsAnyAccount reports whether its receiver holds the history of accounts that no filter names.
func (s *Subscription) keepsAnyAccount() bool {
	return s != nil && s.Backfill != nil && s.Live() &&
		slices.ContainsFunc(s.Filters, func(f match.Filter) bool { return f.DIDs == nil && readsCommits(f) })
}

// ImpliesMarkers reports whether it is owed the markers of every account that it is sent a record from.
func (s *Subscription) ImpliesMarkers() bool {
	return slices.ContainsFunc(s.Filters, func(f match.Filter) bool {
		return f.DIDs == nil && f.Kinds == nil && f.Operations == nil && f.Labels == nil && f.Labelers == nil
	})
}
