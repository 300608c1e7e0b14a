package match

import (
	"hash/maphash"
	"iter"
)

const bloomBitsPerKey = 8 // a minimum, so that at most one absent key in eight passes

var bloomSeed = maphash.MakeSeed()

// A bloomFilter with one hash rules out most keys that a map lacks. It fits in the CPU's cache when
// the map does not. Keys cannot be removed, so deleted ones pass until it is rebuilt.
type bloomFilter struct {
	words []uint64
	room  int // keys that can still be added
}

// newBloomFilter leaves room for as many keys again, so that rebuilding takes constant time for each key added.
func newBloomFilter(keys iter.Seq[string], count int) bloomFilter {
	b := bloomFilter{words: make([]uint64, 2*count*bloomBitsPerKey/64+1), room: 2 * count}
	for key := range keys {
		b.add(key)
	}
	return b
}

func (b *bloomFilter) add(key string) {
	word, bit := b.place(maphash.String(bloomSeed, key))
	*word |= bit
	b.room--
}

func (b *bloomFilter) mayContain(key []byte) bool {
	if b.words == nil {
		return false
	}
	word, bit := b.place(maphash.Bytes(bloomSeed, key))
	return *word&bit != 0
}

func (b *bloomFilter) place(hash uint64) (word *uint64, bit uint64) {
	return &b.words[(hash>>32)*uint64(len(b.words))>>32], 1 << (hash % 64)
}
