// Package route puts an event in the queues of the subscriptions that are owed it.
//
// The index says whose filters match. To those the router adds the subscriptions that are owed the event
// because of one they were sent before: the update or delete of a record that matched by its content, and the
// markers of an account whose records they hold. Live events and history take the same way through it.
package route

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/subs"
	"github.com/hookd/hookd/match"
	"github.com/hookd/hookd/store"
)

// A Gate decides whether a live event goes into a subscription's queue now. If it keeps the event, it may
// pass it to Router.Only later. It is also shown some events of named accounts that the subscription is not owed.
type Gate func(tx *store.Tx, s *subs.Subscription, e *event.Event) bool

// A Router is safe for concurrent use.
type Router struct {
	registry *subs.Registry
	store    *store.Store
	gate     Gate
	routed   atomic.Uint64

	mu          sync.Mutex
	forgetful   []uint64 // subscriptions that have been sent more accounts than they can remember, ascending
	forgetfulAt time.Time
}

// New returns a router that lets every event pass.
func New(registry *subs.Registry, s *store.Store) *Router {
	return &Router{registry: registry, store: s, gate: func(*store.Tx, *subs.Subscription, *event.Event) bool { return true }}
}

// SetGate names the gate to ask about each live event of a repository. It must be called before the router is shared.
func (r *Router) SetGate(gate Gate) { r.gate = gate }

// Routed counts the events queued, each once however many queues took it.
func (r *Router) Routed() uint64 { return r.routed.Load() }

// A target is a subscription that an event concerns.
type target struct {
	match.Hit
	recalled []string // what a deleted record had matched
	unowed   bool     // only for the gate to see
}

// Live routes an event to everyone.
func (r *Router) Live(tx *store.Tx, e *event.Event) {
	targets := r.matching(e)
	r.remember(tx, e, targets)
	recalled := r.recall(tx, e, r.registry.Index.HasContent())
	if e.Kind == event.KindLabel {
		r.enqueue(tx, e, targets)
		return
	}
	targets = merge(slices.Concat(targets, recalled, r.onlookers(e)))
	kept := false
	targets = slices.DeleteFunc(targets, func(t target) bool {
		s := r.registry.ByNumber(t.ID)
		if s == nil || !s.Live() {
			return true
		}
		passes := r.gate(tx, s, e)
		kept = kept || !passes
		return !passes || t.unowed
	})
	// A delete that the gate kept will need the marks again.
	if e.Operation == event.Delete && len(recalled) > 0 && !kept {
		tx.Unmark(store.MatchedRecord, recordKey(e.DID, e.Collection, e.RKey))
	}
	r.enqueue(tx, e, targets)
}

// onlookers are the subscriptions with history that name the event's account. History that is still on its way
// may turn out to hold the record that is being changed, and a reset concerns them whatever their filters say.
func (r *Router) onlookers(e *event.Event) (targets []target) {
	if e.Operation == event.Create || e.Kind == event.KindIdentity {
		return nil
	}
	numbers := r.registry.Index.Naming(e.DID)
	if e.Kind == event.KindSync {
		numbers = slices.Concat(numbers, r.registry.KeepingAnyAccount())
	}
	for _, number := range numbers {
		if s := r.registry.ByNumber(number); s != nil && s.Backfill != nil {
			targets = append(targets, target{Hit: match.Hit{ID: number}, unowed: true})
		}
	}
	return targets
}

// Only routes an event to one subscription, past the gate, and reports whether it was owed.
func (r *Router) Only(tx *store.Tx, s *subs.Subscription, e *event.Event) bool {
	targets := r.targetsIn(tx, s, e)
	r.remember(tx, e, targets)
	r.enqueue(tx, e, targets)
	return len(targets) > 0
}

// Owes reports whether Only would queue the event.
func (r *Router) Owes(tx *store.Tx, s *subs.Subscription, e *event.Event) bool {
	return len(r.targetsIn(tx, s, e)) > 0
}

func (r *Router) targetsIn(tx *store.Tx, s *subs.Subscription, e *event.Event) (targets []target) {
	if hit, ok := s.Set().Match(&e.Event); ok {
		hit.ID = s.Number()
		targets = append(targets, target{Hit: hit})
	}
	for _, t := range r.recall(tx, e, true) {
		if t.ID == s.Number() {
			targets = append(targets, t)
		}
	}
	return merge(targets)
}

// Owed lists the subscriptions that are owed an event.
func (r *Router) Owed(tx *store.Tx, e *event.Event) (numbers []uint64) {
	for _, t := range merge(append(r.matching(e), r.recall(tx, e, r.registry.Index.HasContent())...)) {
		numbers = append(numbers, t.ID)
	}
	return numbers
}

// Concerns reports whether anyone is owed an event, or must be shown it.
func (r *Router) Concerns(tx *store.Tx, e *event.Event) bool {
	return len(r.Owed(tx, e)) > 0 || len(r.onlookers(e)) > 0
}

func (r *Router) matching(e *event.Event) (targets []target) {
	for _, hit := range r.registry.Index.Match(&e.Event, nil) {
		targets = append(targets, target{Hit: hit})
	}
	return targets
}

// Send queues an event for the given subscriptions, whatever their filters say.
func (r *Router) Send(tx *store.Tx, e *event.Event, numbers ...uint64) {
	r.append(tx, e, nil, numbers)
}

// merge leaves one target for each subscription: the first, with what any of the others recalled.
func merge(targets []target) []target {
	slices.SortStableFunc(targets, func(a, b target) int { return cmp.Compare(a.ID, b.ID) })
	merged := targets[:0]
	for _, t := range targets {
		if n := len(merged); n == 0 || merged[n-1].ID != t.ID {
			merged = append(merged, t)
		} else if t.recalled != nil {
			merged[n-1].recalled = t.recalled
		}
	}
	return merged
}

// enqueue encodes the event once, or a delete once for each different thing that its record had matched.
func (r *Router) enqueue(tx *store.Tx, e *event.Event, targets []target) {
	slices.SortStableFunc(targets, func(a, b target) int { return slices.Compare(a.recalled, b.recalled) })
	numbers := make([]uint64, 0, len(targets))
	for i, t := range targets {
		if numbers = append(numbers, t.ID); i+1 == len(targets) || !slices.Equal(t.recalled, targets[i+1].recalled) {
			r.append(tx, e, t.recalled, numbers)
			numbers = numbers[:0]
		}
	}
}

func (r *Router) append(tx *store.Tx, e *event.Event, matched []string, numbers []uint64) {
	if len(numbers) == 0 {
		return
	}
	about := e.Kind + string(e.DID)
	switch e.Kind {
	case event.KindCommit:
		about = e.URI()
	case event.KindLabel:
		about = e.Label.Src + e.Label.URI + e.Label.Val
	}
	// Short tags keep queue entries small. Two that collide only make the dispatcher more careful.
	const tagBits = 28
	tx.Append(store.Message{
		Account: xxh3.Hash(e.DID) >> (64 - tagBits), Record: xxh3.HashString(about) >> (64 - tagBits), Body: e.JSON(matched),
	}, numbers...)
	r.routed.Add(1)
}
