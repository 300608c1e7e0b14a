package backfill

import (
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/store"
)

const heldShare = 20 // percent of --max-disk

// heldFull reports whether a subscription has no room to hold another event. The last quarter of the
// room is kept for those that hold little, so that one which is paused cannot take it all.
func (b *Backfiller) heldFull(number uint64) bool {
	_, size := b.Store.Size(store.Held)
	room := b.Store.Limits().MaxBytes / 100 * heldShare
	return size > room || size > room/4*3 && b.held[number] > room/64
}

// measureHeld returns the bytes that each subscription holds.
func measureHeld(s *store.Store) map[uint64]int64 {
	held := map[uint64]int64{}
	s.View(func(tx *store.Tx) {
		tx.Scan(store.Held, "", "", func(key string, value []byte) bool {
			held[store.KeyNumber(key)] += int64(len(value))
			return true
		})
	})
	return held
}

func (b *Backfiller) hold(tx *store.Tx, p pair, e *event.Event) {
	value := encode(e)
	tx.Put(store.Held, p.heldPrefix()+store.NumberKey(tx.Sequence(store.Held)), value)
	b.held[p.number] += int64(len(value))
}

// takeHeld hands over a chunk of held events, oldest first, until pass returns false. It reports whether none is left.
func (b *Backfiller) takeHeld(tx *store.Tx, p pair, pass func(*event.Event) bool) (empty bool) {
	for size, count := 0, 0; size < chunkBytes && count < chunkEvents; count++ {
		var oldest string
		var e *event.Event
		tx.Scan(store.Held, p.heldPrefix(), "", func(key string, value []byte) bool {
			oldest, e, size = key, decode[event.Event](value), size+len(value)
			b.held[p.number] -= int64(len(value))
			return false
		})
		if e == nil {
			return true
		}
		if tx.Delete(store.Held, oldest); !pass(e) {
			break
		}
	}
	return false
}
