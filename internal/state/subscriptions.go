package state

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	fastjson "github.com/go-json-experiment/json"

	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/store"
)

// ErrFull refuses a subscription for which there is no room.
var ErrFull = errors.New("subscriptions have used their quarter of --max-disk")

// LoadSubscriptions gives load every subscription, oldest first and not yet compiled, until it fails.
// They come one at a time, because all of them together would take several times the memory of the registry.
func (db *DB) LoadSubscriptions(load func(*View, *subscription.Subscription) error) (loadErr error) {
	err := db.Read(func(v *View) {
		v.visitSubscriptions(func(s *subscription.Subscription) bool {
			if db.store.Queue(s.Number) == nil {
				v.tx.Fail(fmt.Errorf("read subscription number %d: its queue is missing", s.Number))
				return false
			}
			loadErr = load(v, s)
			return loadErr == nil
		})
	})
	return cmp.Or(err, loadErr)
}

// PutSubscription stores a subscription. A new one is given its Number and its queue.
// It returns ErrFull, and writes nothing, if the subscription does not fit.
func (c *Change) PutSubscription(s *subscription.Subscription) error {
	// A change that adds this little always works, because it may be the one that makes room.
	const smallGrowth = 512
	stored, err := json.Marshal(s)
	if err != nil {
		return fmt.Errorf("encode the subscription: %w", err)
	}
	_, used := c.db.store.Size(store.Subscriptions)
	growth := len(stored) - len(c.tx.Get(store.Subscriptions, store.NumberKey(s.Number)))
	if (s.Number == 0 || growth > smallGrowth) && used+int64(growth) > c.db.MaxBytes()/4 {
		return ErrFull
	}
	if s.Number == 0 {
		s.Number = c.tx.NewQueue().ID()
	}
	c.tx.Put(store.Subscriptions, store.NumberKey(s.Number), stored)
	return nil
}

// DeleteSubscription removes a subscription, its queue and its progress. Its jobs and held events may be many,
// so they are left for [DB.DeleteLeftovers].
func (c *Change) DeleteSubscription(number uint64) {
	c.tx.Delete(store.Subscriptions, store.NumberKey(number))
	c.tx.Delete(store.Cursors, progressKey(number))
	c.tx.Delete(store.Cursors, alertsKey(number))
	c.tx.Delete(store.Cursors, rewindsKey(number))
	c.tx.RemoveQueue(c.db.store.Queue(number))
	delete(c.db.heldBytes, number)
}

// DeleteLeftovers removes some of the jobs and held events of a deleted subscription, and reports whether it found any.
func (db *DB) DeleteLeftovers(number uint64) (found bool, err error) {
	const perTable = 1000
	err = db.store.Update(func(tx *store.Tx) {
		for _, table := range []store.Table{store.Held, store.Jobs} {
			var keys []string
			tx.Scan(table, store.NumberKey(number), "", func(key string, _ []byte) bool {
				keys = append(keys, key)
				return len(keys) < perTable
			})
			for _, key := range keys {
				tx.Delete(table, key)
				found = true
			}
		}
	})
	return found, err
}

// Subscription returns one that is not compiled, or nil if there is none with that number.
func (v *View) Subscription(number uint64) *subscription.Subscription {
	return v.decodeSubscription(number, v.tx.Get(store.Subscriptions, store.NumberKey(number)))
}

// VisitStoredSubscriptions visits them uncompiled. Unlike LoadSubscriptions, it may run while commits are applied.
func (db *DB) VisitStoredSubscriptions(visit func(*subscription.Subscription)) error {
	return db.Read(func(v *View) {
		v.visitSubscriptions(func(s *subscription.Subscription) bool {
			visit(s)
			return true
		})
	})
}

func (v *View) visitSubscriptions(visit func(*subscription.Subscription) bool) {
	v.tx.Scan(store.Subscriptions, "", "", func(key string, stored []byte) bool {
		s := v.decodeSubscription(store.KeyNumber(key), stored)
		return s != nil && visit(s)
	})
}

func (v *View) decodeSubscription(number uint64, stored []byte) *subscription.Subscription {
	if stored == nil {
		return nil
	}
	s := &subscription.Subscription{Number: number}
	if err := fastjson.Unmarshal(stored, s); err != nil { // It takes half the time of encoding/json.
		v.tx.Fail(fmt.Errorf("read subscription number %d: %w", number, err))
		return nil
	}
	return s
}
