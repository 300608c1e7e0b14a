package store

import (
	"bytes"
	"errors"
	"io"
	"os"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// This file is how a Tx reads and writes bbolt's buckets, beneath the journal. "Raw" is what bbolt holds under
// a key. "Stored" is that without its checksum: the value itself, or its header if it was cut into pieces.

// beginBolt opens bbolt's transaction.
func (tx *Tx) beginBolt(writable bool) {
	// If the file has been emptied or overwritten, Begin panics while it holds a lock that every later call needs.
	s := tx.s
	_, err := readMeta(s.file, s.pageSize, 1)
	if errors.Is(err, errBadMeta) {
		_, err = readMeta(s.file, s.pageSize, 0)
	}
	switch {
	case errors.Is(err, os.ErrClosed):
		tx.check(errClosed)
	case errors.Is(err, io.EOF):
		tx.stop(errors.New("it is cut short"))
	case err != nil:
		tx.stop(err)
	}
	tx.guard(func() {
		tx.bolt, err = s.db.Begin(writable)
		if errors.Is(err, bolterrors.ErrDatabaseNotOpen) {
			err = errClosed
		}
		tx.check(err)
	})
}

// withBucket runs fn on a table's bucket, unless the transaction has failed.
func (tx *Tx) withBucket(t Table, fn func(*bolt.Bucket)) {
	if tx.bolt == nil && tx.err == nil {
		tx.beginBolt(false)
	}
	tx.guard(func() {
		if tx.buckets[t] == nil {
			tx.buckets[t] = tx.bolt.Bucket(t.bucketName())
			tx.buckets[t].FillPercent = tables[t].fill
		}
		fn(tx.buckets[t])
	})
}

// stored returns nil if the key is absent or its value is damaged.
func (tx *Tx) stored(t Table, key string) (stored []byte, damaged bool) {
	tx.withBucket(t, func(b *bolt.Bucket) {
		k := []byte(key)
		if raw := b.Get(k); raw != nil {
			stored = verified(t, k, raw)
			damaged = stored == nil
		}
	})
	if damaged {
		tx.reportDamage(t, key)
	}
	return stored, damaged
}

// read is like stored, but returns the whole value.
func (tx *Tx) read(t Table, key string) (value []byte, damaged bool) {
	stored, damaged := tx.stored(t, key)
	if stored == nil {
		return nil, damaged
	}
	value = tx.whole(t, key, stored)
	return value, value == nil
}

// scanStored is like Scan. It visits a damaged value as nil.
func (tx *Tx) scanStored(t Table, prefix, after string, visit func(key string, stored []byte) bool) {
	var c *bolt.Cursor
	for p := []byte(prefix); ; {
		var key string
		var stored []byte
		tx.withBucket(t, func(b *bolt.Bucket) {
			var k, raw []byte
			if c == nil {
				c = b.Cursor()
				k, raw = c.Seek([]byte(max(prefix, after)))
			} else {
				k, raw = c.Next()
			}
			if bytes.HasPrefix(k, p) {
				stored, key = verified(t, k, raw), string(k)
			}
		})
		if key != "" && stored == nil {
			tx.reportDamage(t, key)
		}
		if key == "" || tx.err != nil || key != after && !visit(key, stored) {
			return
		}
	}
}

// write sets a key, or deletes it if value is nil. It may use the spare capacity of value.
func (tx *Tx) write(t Table, key string, value []byte) {
	if value == nil {
		tx.erase(t, key)
		return
	}
	tx.discard(t, []byte(key))
	tx.insert(t, key, value)
}

// insert is write for a key that is known to be absent.
func (tx *Tx) insert(t Table, key string, value []byte) {
	tx.record(t, key, value)
	if isCut(len(value)) {
		value = tx.cut(value)
	}
	tx.putStored(t, []byte(key), value)
}

func (tx *Tx) putStored(t Table, key, stored []byte) {
	raw := appendChecksum(t, key, stored)
	tx.withBucket(t, func(b *bolt.Bucket) { tx.check(b.Put(key, raw)) })
	tx.s.count(t, +1, len(key)+wholeSize(stored), storedChecksum(raw))
}

// erase removes a key and its pieces.
func (tx *Tx) erase(t Table, key string) {
	if k := []byte(key); tx.discard(t, k) {
		tx.record(t, key, nil)
		tx.withBucket(t, func(b *bolt.Bucket) { tx.check(b.Delete(k)) })
	}
}

// discard prepares for a key's value to be replaced or deleted: it removes its pieces, and takes it out of the
// summary. A damaged header cannot be trusted to say which pieces are its own, so those are left in the file.
func (tx *Tx) discard(t Table, key []byte) (found bool) {
	var stored []byte
	tx.withBucket(t, func(b *bolt.Bucket) {
		if raw := b.Get(key); raw != nil {
			found, stored = true, verified(t, key, raw)
			size := len(raw) - checksumSize
			if stored != nil {
				size = wholeSize(stored)
			}
			tx.s.count(t, -1, len(key)+size, storedChecksum(raw))
		}
	})
	if found && stored == nil {
		tx.reportDamage(t, string(key))
	}
	for n, end := pieceNumbers(stored); n < end; n++ {
		tx.erase(pieceTable, NumberKey(n))
	}
	return found
}

// count adds an entry to a table's summary, or takes it out if sign is -1.
func (s *Store) count(t Table, sign int64, size int, checksum uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	table := &s.summary.tables[t]
	table.entries += sign
	table.bytes += sign * int64(entryOverhead+size)
	table.checksums += uint32(sign) * checksum
}
