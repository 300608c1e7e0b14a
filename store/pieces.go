package store

import (
	"encoding/binary"
	"slices"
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

// whole returns a value, given what is stored under its key.
func (tx *Tx) whole(stored []byte) []byte {
	first, end := pieceNumbers(stored)
	if first == end {
		return stored
	}
	value := append(make([]byte, 0, wholeSize(stored)), stored[:prefixSize]...)
	c := tx.bucket(pieceTable).Cursor()
	for _, piece := c.Seek([]byte(NumberKey(first))); first < end; _, piece = c.Next() {
		value, first = append(value, piece...), first+1
	}
	return value
}

// insert sets a key whose value, if it has one, has no pieces.
func (tx *Tx) insert(t Table, key string, value []byte) {
	if isCut(len(value)) {
		pieces := tx.bucket(pieceTable)
		header := append(make([]byte, 0, headerSize), value[:prefixSize]...)
		header = binary.BigEndian.AppendUint64(header, pieces.Sequence()+1)
		for piece := range slices.Chunk(value[prefixSize:], recordSize) {
			tx.check(pieces.Put([]byte(NumberKey(tx.Sequence(pieceTable))), piece))
		}
		value = binary.BigEndian.AppendUint32(header, uint32(len(value)))
	}
	tx.check(tx.bucket(t).Put([]byte(key), value))
}

func (tx *Tx) deletePieces(stored []byte) {
	for n, end := pieceNumbers(stored); n < end; n++ {
		tx.check(tx.bucket(pieceTable).Delete([]byte(NumberKey(n))))
	}
}

// erase removes a key and its pieces.
func (tx *Tx) erase(t Table, key string) {
	tx.deletePieces(tx.stored(t, key))
	tx.check(tx.bucket(t).Delete([]byte(key)))
}
