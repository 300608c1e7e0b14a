package store

import (
	"encoding/binary"
	"slices"
)

// bbolt puts a large value in adjacent pages, and grows the file when no run of free ones is long enough,
// however many are free. So a large value is cut into pieces that fit a page, and a stub stands in its place:
// its first bytes, the number of its first piece, and its size.
const (
	maxWhole = 4 << 10
	headSize = recordSize
	stubSize = headSize + 8 + 4
)

// isCut includes a value of a stub's size, so that the size alone tells a stub.
func isCut(size int) bool { return size > maxWhole || size == stubSize }

// wholeSize is the size of the value for which stored stands.
func wholeSize(stored []byte) int {
	if len(stored) != stubSize {
		return len(stored)
	}
	return int(binary.BigEndian.Uint32(stored[headSize+8:]))
}

// pieceNumbers returns an empty range unless stored is a stub.
func pieceNumbers(stored []byte) (first, end uint64) {
	if len(stored) != stubSize {
		return 0, 0
	}
	first = binary.BigEndian.Uint64(stored[headSize:])
	return first, first + uint64(wholeSize(stored)-headSize+recordSize-1)/recordSize
}

// whole returns the value for which stored stands.
func (tx *Tx) whole(stored []byte) []byte {
	first, end := pieceNumbers(stored)
	if first == end {
		return stored
	}
	value := append(make([]byte, 0, wholeSize(stored)), stored[:headSize]...)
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
		stub := append(make([]byte, 0, stubSize), value[:headSize]...)
		stub = binary.BigEndian.AppendUint64(stub, pieces.Sequence()+1)
		for piece := range slices.Chunk(value[headSize:], recordSize) {
			tx.check(pieces.Put([]byte(NumberKey(tx.Sequence(pieceTable))), piece))
		}
		value = binary.BigEndian.AppendUint32(stub, uint32(len(value)))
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
