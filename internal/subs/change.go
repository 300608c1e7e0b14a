package subs

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"maps"
	"reflect"
	"strings"
	"time"

	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
	"github.com/hookd/hookd/store"
)

// Create gives a subscription its id and stores it. It gets every matching event read from then on.
func (r *Registry) Create(s Subscription) (*Subscription, error) {
	s.ID, s.CreatedAt = "sub_"+strings.ToLower(rand.Text()[:20]), time.Now().UTC().Truncate(time.Millisecond)
	s.State = cmp.Or(s.State, wire.Active)
	r.writing.Lock()
	err := r.save(nil, &s)
	r.writing.Unlock()
	if err != nil {
		return nil, err
	}
	r.opts.Log.Info("subscription created", "subscription", s.ID, "owner", s.Owner)
	r.settle(&s)
	return &s, nil
}

// Update runs change on a copy of a subscription and stores the result, unless change fails.
// change holds up all other changes, so it must not use the network, and must replace slices rather than edit them.
func (r *Registry) Update(id string, change func(*Subscription) error) (*Subscription, error) {
	s, err := r.update(id, change)
	if err == nil {
		r.settle(s)
	}
	return s, err
}

func (r *Registry) update(id string, change func(*Subscription) error) (*Subscription, error) {
	r.writing.Lock()
	defer r.writing.Unlock()
	before, err := r.get(id)
	if err != nil {
		return nil, err
	}
	after := *before
	after.Headers = maps.Clone(before.Headers)
	if err := change(&after); err != nil {
		return nil, err
	}
	if err := r.save(before, &after); err != nil {
		return nil, err
	}
	if after.State == wire.Active && before.State != wire.Active {
		r.Retry(id)
	}
	return &after, nil
}

// RestartsHistory reports whether a change asks for another backfill than before, or for none.
func RestartsHistory(before, after *Subscription) bool {
	if before == nil || after == nil || before.Backfill == nil || after.Backfill == nil {
		return before == nil || after == nil || before.Backfill != after.Backfill
	}
	a, b := *before.Backfill, *after.Backfill
	a.Since, b.Since = a.Since.UTC(), b.Since.UTC()
	return a != b
}

// save puts a new or changed subscription everywhere. The caller holds r.writing.
func (r *Registry) save(before, after *Subscription) error {
	if before == nil || !reflect.DeepEqual(before.Filters, after.Filters) {
		set, err := match.Compile(after.Filters)
		if err != nil {
			return err
		}
		if after.Filters = set.Filters(); before == nil || !reflect.DeepEqual(before.Filters, after.Filters) {
			after.set, after.FiltersAt = set, time.Now().UTC()
		}
	}
	if after.State == wire.Done && (RestartsHistory(before, after) || after.set != before.set) {
		after.State, after.StateReason = wire.Active, ""
	}
	stored, err := json.Marshal(after)
	if err != nil {
		return err
	}
	if err := r.admit(before, after, len(stored)); err != nil {
		return err
	}
	err = r.opts.Store.Update(func(tx *store.Tx) {
		if before == nil {
			after.queue = tx.NewQueue()
		}
		tx.Put(store.Subscriptions, store.NumberKey(after.Number()), stored)
		r.announce(tx, before, after)
	})
	if err == nil {
		r.dispatch(after, nil)
	}
	return err
}

func (r *Registry) admit(before, after *Subscription, size int) error {
	r.mu.RLock()
	holder, taken := r.byName[ownedName{after.Owner, after.Name}]
	r.mu.RUnlock()
	if taken && (before == nil || holder != before.Number()) {
		return ErrNameTaken
	}
	// A change that adds nothing much must work even when full: it may be the one that makes room.
	const slack = 512
	_, used := r.opts.Store.Size(store.Subscriptions)
	if before != nil {
		r.opts.Store.View(func(tx *store.Tx) { size -= len(tx.Get(store.Subscriptions, store.NumberKey(before.Number()))) })
	}
	if (before == nil || size > slack) && used+int64(size) > r.opts.Store.Limits().MaxBytes/4 {
		return ErrFull
	}
	return nil
}

// Delete removes a subscription and all that is queued for it.
func (r *Registry) Delete(id string) error {
	r.writing.Lock()
	defer r.writing.Unlock()
	s, err := r.get(id)
	if err != nil {
		return err
	}
	r.opts.Dispatcher.Remove(id)
	r.opts.Log.Info("subscription deleted", "subscription", id)
	return r.opts.Store.Update(func(tx *store.Tx) {
		tx.Delete(store.Subscriptions, store.NumberKey(s.Number()))
		tx.RemoveQueue(s.queue)
		r.announce(tx, s, nil)
	})
}

// announce runs inside the transaction, so no event is routed between the store's change and the index's.
func (r *Registry) announce(tx *store.Tx, before, after *Subscription) {
	for _, f := range r.followers {
		if f.Changed != nil {
			f.Changed(tx, before, after)
		}
	}
	r.publish(before, after)
}

func (r *Registry) settle(s *Subscription) {
	for _, f := range r.followers {
		if f.Settle != nil {
			f.Settle(s)
		}
	}
}
