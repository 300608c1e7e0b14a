package store

import (
	"cmp"
	"encoding/binary"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// bbolt puts a large value in adjacent pages. When no run of free pages is long enough it grows the file,
// however many are free. So the store cuts a large value into pieces, which go in pieceTable, and puts a header
// under the value's own key. The header holds the value's first bytes, the number of its first piece, and its size.
const (
	maxUncut   = 4 << 10    // bytes
	prefixSize = recordSize // bytes of the value that its header holds
	headerSize = prefixSize + 8 + 4
)

// isCut reports whether a value of this size is stored in pieces. A value that is exactly as long as a header
// is cut too, so that anything of that length in a bucket is a header.
func isCut(size int) bool { return size > maxUncut || size == headerSize }

// wholeSize returns the size of a value, given what is stored under its key: the value itself or its header.
func wholeSize(stored []byte) int {
	if len(stored) != headerSize {
		return len(stored)
	}
	return int(binary.BigEndian.Uint32(stored[prefixSize+8:]))
}

// pieceNumbers returns an empty range unless stored is a header.
func pieceNumbers(stored []byte) (first, end uint64) {
	if len(stored) != headerSize {
		return 0, 0
	}
	first = binary.BigEndian.Uint64(stored[prefixSize:])
	return first, first + uint64(wholeSize(stored)-prefixSize+recordSize-1)/recordSize
}

// whole returns a value, given what is stored under its key. It returns nil if a piece is missing or damaged.
func (tx *Tx) whole(t Table, key string, stored []byte) []byte {
	first, end := pieceNumbers(stored)
	if first == end {
		return stored
	}
	value := append(make([]byte, 0, wholeSize(stored)), stored[:prefixSize]...)
	tx.withBucket(pieceTable, func(b *bolt.Bucket) {
		c, k := b.Cursor(), []byte(NumberKey(first))
		for _, raw := c.Seek(k); first < end; _, raw = c.Next() {
			value = append(value, verified(pieceTable, k, raw)...)
			first++
			binary.BigEndian.PutUint64(k, first)
		}
	})
	if len(value) != wholeSize(stored) {
		tx.reportDamage(t, key)
		return nil
	}
	return value
}

// cut stores the pieces of a value, and returns its header.
func (tx *Tx) cut(value []byte) (header []byte) {
	var first uint64
	for piece := range slices.Chunk(value[prefixSize:], recordSize) {
		n := tx.Sequence(pieceTable)
		first = cmp.Or(first, n)
		tx.putStored(pieceTable, []byte(NumberKey(n)), append(make([]byte, 0, len(piece)+checksumSize), piece...))
	}
	header = append(make([]byte, 0, headerSize+checksumSize), value[:prefixSize]...)
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(header, first), uint32(len(value)))
}
