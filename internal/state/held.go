package state

import (
	"github.com/fxamacker/cbor/v2"

	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/store"
)

// A HeldEvent is a verified live event that is kept out of a queue until history has gone ahead of it.
type HeldEvent struct {
	Event *event.Event // nil if the stored event is damaged
	key   string
}

// heldPrefix ends in a space, which no DID contains.
func (s Scope) heldPrefix() string { return s.key() + " " }

func (v *View) measureHeld() {
	v.tx.Scan(store.Held, "", "", func(key string, value []byte) bool {
		v.db.heldBytes[store.KeyNumber(key)] += int64(len(value))
		return true
	})
}

// HeldSize returns how many events are held for all subscriptions, and their bytes.
func (db *DB) HeldSize() (count, size int64) { return db.store.Size(store.Held) }

// HeldBytes returns the size of one subscription's held events.
func (c *Change) HeldBytes(subscription uint64) int64 { return c.db.heldBytes[subscription] }

// Hold puts an event behind the scope's other held events.
func (c *Change) Hold(s Scope, e *event.Event) {
	value := encode(e)
	c.tx.Put(store.Held, s.heldPrefix()+store.NumberKey(c.tx.Sequence(store.Held)), value)
	c.db.heldBytes[s.Subscription] += int64(len(value))
}

// HasHeld reports whether the scope has a held event.
func (v *View) HasHeld(s Scope) bool { return v.firstKey(store.Held, s.heldPrefix(), "") != "" }

// OldestHeld returns a scope's first held events: at most maxCount, and no more once they come to maxBytes.
func (v *View) OldestHeld(s Scope, maxCount, maxBytes int) []HeldEvent {
	return v.scanHeld(s.heldPrefix(), "", maxCount, maxBytes)
}

func (v *View) scanHeld(prefix, after string, maxCount, maxBytes int) (held []HeldEvent) {
	v.tx.Scan(store.Held, prefix, after, func(key string, value []byte) bool {
		h := HeldEvent{Event: new(event.Event), key: key}
		if cbor.Unmarshal(value, h.Event) != nil {
			h.Event = nil
		}
		held, maxBytes = append(held, h), maxBytes-len(value)
		return len(held) < maxCount && maxBytes > 0
	})
	return held
}

// RemoveHeld deletes a held event, and reports whether it was still there.
func (c *Change) RemoveHeld(h HeldEvent) bool {
	value := c.tx.Get(store.Held, h.key)
	c.db.heldBytes[store.KeyNumber(h.key)] -= int64(len(value))
	c.tx.Delete(store.Held, h.key)
	return value != nil
}

// HeldAfter returns some of a subscription's held events, of any scope, that come after one. The zero HeldEvent is the start.
func (v *View) HeldAfter(subscription uint64, after HeldEvent, maxCount, maxBytes int) []HeldEvent {
	return v.scanHeld(store.NumberKey(subscription), after.key, maxCount, maxBytes)
}
