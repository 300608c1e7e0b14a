package sets

import (
	"slices"
	"sort"

	"github.com/zeebo/xxh3"
)

// A memberTable says which sets an account is in. It is asked about the author of every frame, and may hold millions
// of accounts, so it keeps 12 bytes for each and no DID. A secret seed and 76 bits of hash make it exact in practice.
type memberTable struct {
	seed   uint64
	shards [1 << 12][]entry // Each is in order of hash.
	size   int
}

type entry struct {
	high, low uint32 // These are the hash, split so that the entry needs no padding.
	set       uint32
}

func (e entry) hash() uint64 { return uint64(e.high)<<32 | uint64(e.low) }

// find returns an account's shard, its hash, and the range of its entries there.
func (t *memberTable) find(did []byte) (shard *[]entry, hash uint64, from, to int) {
	sum := xxh3.Hash128Seed(did, t.seed)
	shard = &t.shards[sum.Hi%uint64(len(t.shards))]
	entries := *shard
	from = sort.Search(len(entries), func(i int) bool { return entries[i].hash() >= sum.Lo })
	for to = from; to < len(entries) && entries[to].hash() == sum.Lo; {
		to++
	}
	return shard, sum.Lo, from, to
}

func (t *memberTable) appendSets(ids []uint32, did []byte) []uint32 {
	shard, _, from, to := t.find(did)
	for _, e := range (*shard)[from:to] {
		ids = append(ids, e.set)
	}
	return ids
}

// add must not be called for a member.
func (t *memberTable) add(set uint32, did []byte) {
	shard, hash, from, _ := t.find(did)
	if size := len(*shard); size == cap(*shard) { // append would double it.
		*shard = append(make([]entry, 0, size+size/8+2), *shard...)
	}
	*shard = slices.Insert(*shard, from, entry{uint32(hash >> 32), uint32(hash), set})
	t.size++
}

func (t *memberTable) remove(set uint32, did []byte) {
	shard, _, from, to := t.find(did)
	if i := slices.IndexFunc((*shard)[from:to], func(e entry) bool { return e.set == set }); i >= 0 {
		*shard = slices.Delete(*shard, from+i, from+i+1)
		t.size--
	}
	if len(*shard) < cap(*shard)/4 {
		*shard = slices.Clone(*shard)
	}
}
