// Package subs is the register of subscriptions. It keeps the store, the match index and the dispatcher
// in step with each other, and tells whoever follows it of each change.
package subs

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
	"github.com/hookd/hookd/store"
)

// What a caller can get wrong.
var (
	ErrNotFound  = errors.New("no such subscription")
	ErrNameTaken = errors.New("a subscription of that name exists")
	ErrAmbiguous = errors.New("several owners have a subscription of that name")
	ErrFull      = errors.New("subscriptions have used their quarter of --max-disk")
	ErrBadCursor = errors.New("the cursor is not one that this list gave")
)

// Options are the parts that a Registry drives.
type Options struct {
	Store                *store.Store
	Dispatcher           *deliver.Dispatcher
	GuestEventsPerSecond float64 // 0 is unlimited
	Log                  *slog.Logger
}

// A Follower is a part of the service that depends on the subscriptions. Any of its fields may be nil.
type Follower struct {
	// Changed runs in the transaction that stores a change, before the index has it.
	// before is nil for a new subscription, and after for a deleted one.
	Changed func(tx *store.Tx, before, after *Subscription)
	// Settle waits a moment for the streams that a changed subscription needs, so that they are open when its owner hears.
	Settle func(*Subscription)
	// Describe adds to a subscription's stats.
	Describe func(*Subscription, *wire.Stats)
}

// A Registry is safe for concurrent use.
type Registry struct {
	Index match.Index // of the subscriptions that take live events, by Number

	opts      Options
	followers []Follower

	writing sync.Mutex // held from reading a subscription until its change is everywhere

	mu       sync.RWMutex
	byNumber map[uint64]*Subscription
	byID     map[string]*Subscription
	byName   map[ownedName]uint64
	numbers  map[string][]uint64 // by owner, ascending
	all      []uint64            // ascending
	keepers  []uint64            // replaced, never edited
}

type ownedName struct{ owner, name string }

// Open loads the stored subscriptions and starts delivering to them.
func Open(o Options) (*Registry, error) {
	r := &Registry{
		opts: o, byNumber: map[uint64]*Subscription{}, byID: map[string]*Subscription{},
		byName: map[ownedName]uint64{}, numbers: map[string][]uint64{},
	}
	var err error
	o.Store.View(func(tx *store.Tx) {
		tx.Scan(store.Subscriptions, "", "", func(key string, value []byte) bool {
			err = r.load(store.KeyNumber(key), value)
			return err == nil
		})
	})
	if err != nil {
		return nil, err
	}
	o.Store.Watch(func(number uint64) {
		if s := r.ByNumber(number); s != nil {
			o.Dispatcher.Notify(s.ID)
		}
	})
	r.writing.Lock() // a delivery may disable its subscription at once
	defer r.writing.Unlock()
	for _, s := range r.All() {
		r.dispatch(s, s.queue.Note())
	}
	return r, nil
}

func (r *Registry) load(number uint64, stored []byte) error {
	s := &Subscription{queue: r.opts.Store.Queue(number)}
	err := json.Unmarshal(stored, s)
	if err == nil {
		s.set, err = match.Compile(s.Filters)
	}
	if err == nil && s.queue == nil {
		err = errors.New("its queue is missing")
	}
	if err != nil {
		return fmt.Errorf("load subscription %s: %w", s.ID, err)
	}
	s.Filters = s.set.Filters()
	r.publish(nil, s)
	return nil
}

// Follow adds a follower. It must be called before the registry is shared.
func (r *Registry) Follow(f Follower) { r.followers = append(r.followers, f) }

// publish replaces before by after in every look-up.
func (r *Registry) publish(before, after *Subscription) {
	r.mu.Lock()
	if before != nil {
		delete(r.byName, ownedName{before.Owner, before.Name})
	}
	if before.keepsAnyAccount() {
		r.keepers = slices.DeleteFunc(slices.Clone(r.keepers), func(n uint64) bool { return n == before.Number() })
	}
	if after.keepsAnyAccount() {
		r.keepers = append(slices.Clip(r.keepers), after.Number())
	}
	if after == nil {
		delete(r.byNumber, before.Number())
		delete(r.byID, before.ID)
		r.all = without(r.all, before.Number())
		if r.numbers[before.Owner] = without(r.numbers[before.Owner], before.Number()); len(r.numbers[before.Owner]) == 0 {
			delete(r.numbers, before.Owner)
		}
	} else {
		r.byNumber[after.Number()], r.byID[after.ID] = after, after
		if after.Name != "" {
			r.byName[ownedName{after.Owner, after.Name}] = after.Number()
		}
		if before == nil {
			r.all = append(r.all, after.Number())
			r.numbers[after.Owner] = append(r.numbers[after.Owner], after.Number())
		}
	}
	r.mu.Unlock()

	switch {
	case after == nil || !after.Live():
		r.Index.Delete(cmp.Or(after, before).Number())
	case before == nil || before.set != after.set || !before.Live():
		r.Index.Put(after.Number(), after.set)
	}
}

func without(sorted []uint64, n uint64) []uint64 {
	i, _ := slices.BinarySearch(sorted, n)
	return slices.Delete(sorted, i, i+1)
}

// KeepingAnyAccount lists the subscriptions with history that any account's reset may concern.
func (r *Registry) KeepingAnyAccount() []uint64 {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.keepers
}

// ByNumber returns nil if there is no such subscription.
func (r *Registry) ByNumber(number uint64) *Subscription {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.byNumber[number]
}

func (r *Registry) get(id string) (*Subscription, error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if s := r.byID[id]; s != nil {
		return s, nil
	}
	return nil, ErrNotFound
}

// Find looks among an owner's subscriptions. Admin finds any by id, and by name prefers its own.
func (r *Registry) Find(owner, idOrName string) (*Subscription, error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if s := r.byID[idOrName]; s != nil && (owner == Admin || s.Owner == owner) {
		return s, nil
	}
	found := r.byNumber[r.byName[ownedName{owner, idOrName}]]
	if found == nil && owner == Admin {
		for other := range r.numbers {
			if number, ok := r.byName[ownedName{other, idOrName}]; ok {
				if found != nil {
					return nil, ErrAmbiguous
				}
				found = r.byNumber[number]
			}
		}
	}
	if found == nil {
		return nil, ErrNotFound
	}
	return found, nil
}

// Owned returns an owner's subscriptions, oldest first.
func (r *Registry) Owned(owner string) []*Subscription {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.lookupLocked(r.numbers[owner])
}

// All returns every subscription, in no order.
func (r *Registry) All() []*Subscription {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Collect(maps.Values(r.byNumber))
}

// Len counts the subscriptions.
func (r *Registry) Len() int {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return len(r.all)
}

func (r *Registry) lookupLocked(numbers []uint64) []*Subscription {
	found := make([]*Subscription, len(numbers))
	for i, number := range numbers {
		found[i] = r.byNumber[number]
	}
	return found
}

// List returns a page of an owner's subscriptions, or for Admin everyone's.
func (r *Registry) List(owner, cursor string, limit int) (wire.SubscriptionList, error) {
	list := wire.SubscriptionList{Subscriptions: []wire.Subscription{}}
	after, err := parseCursor(cursor)
	if err != nil {
		return list, err
	}
	r.mu.RLock()
	numbers := r.numbers[owner]
	if owner == Admin {
		numbers = r.all
	}
	first, _ := slices.BinarySearch(numbers, after+1)
	if numbers = numbers[first:]; len(numbers) > limit {
		numbers = numbers[:limit]
		list.Cursor = formatCursor(numbers[limit-1])
	}
	page := r.lookupLocked(numbers)
	r.mu.RUnlock()
	for _, s := range page {
		list.Subscriptions = append(list.Subscriptions, r.Show(s))
	}
	return list, nil
}

func formatCursor(n uint64) string { return strconv.FormatUint(n, 10) }

func parseCursor(cursor string) (uint64, error) {
	n, err := strconv.ParseUint(cmp.Or(cursor, "0"), 10, 63)
	if err != nil {
		return 0, ErrBadCursor
	}
	return n, nil
}
