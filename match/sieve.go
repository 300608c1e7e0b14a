package match

import (
	"hash/maphash"
	"iter"
)

const sieveBitsPerKey = 8 // at least, so that at most one absent key in eight gets through

var sieveSeed = maphash.MakeSeed()

// A sieve turns away most keys that a map lacks. It stays in the CPU's cache long after the map has outgrown it.
// Keys are never taken out; it forgets those that are gone when it is next rebuilt.
type sieve struct {
	words []uint64
	room  int // keys that can still be added
}

// sieveOf has room for as many keys again, so rebuilding costs a constant for each one added.
func sieveOf(keys iter.Seq[string], count int) sieve {
	s := sieve{words: make([]uint64, 2*count*sieveBitsPerKey/64+1), room: 2 * count}
	for key := range keys {
		s.add(key)
	}
	return s
}

func (s *sieve) add(key string) {
	word, bit := s.place(maphash.String(sieveSeed, key))
	*word |= bit
	s.room--
}

func (s *sieve) mayHold(key []byte) bool {
	if s.words == nil {
		return false
	}
	word, bit := s.place(maphash.Bytes(sieveSeed, key))
	return *word&bit != 0
}

func (s *sieve) place(hash uint64) (word *uint64, bit uint64) {
	return &s.words[(hash>>32)*uint64(len(s.words))>>32], 1 << (hash % 64)
}
