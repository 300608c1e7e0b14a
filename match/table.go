package match

import (
	"encoding/binary"
	"maps"
)

// An entry stores one rule under one key. The entries of a key form a doubly linked list, so that
// removing one takes constant time, and a key with a single entry needs no slice.
type entry struct {
	candidate
	prev, next *entry
}

// A candidate is a rule that might match, and its subscription.
type candidate struct {
	sub  *subscription
	rule int
}

func (c candidate) compiled() *rule { return &c.sub.set.rules[c.rule] }

// subscription is a subscription in an Index.
type subscription struct {
	id      uint64
	set     *Set
	entries []entry // in the order of eachKey
}

// table holds the first entry of each key.
type table struct {
	first map[string]*entry
	bloom bloomFilter
}

func (t *table) find(key []byte) *entry {
	if !t.bloom.mayContain(key) {
		return nil
	}
	return t.first[string(key)]
}

func (t *table) findSet(id uint32) *entry {
	var key [4]byte
	binary.LittleEndian.PutUint32(key[:], id)
	return t.find(key[:])
}

// setKeys gives the keys that findSet looks up.
func setKeys(ids []uint32) (keys []string) {
	for _, id := range ids {
		keys = append(keys, string(binary.LittleEndian.AppendUint32(nil, id)))
	}
	return keys
}

func (t *table) add(key string, p *entry) {
	if t.first == nil {
		t.first = map[string]*entry{}
	}
	p.next, t.first[key] = t.first[key], p
	switch {
	case p.next != nil:
		p.next.prev = p
	case t.bloom.room > 0:
		t.bloom.add(key)
	default:
		t.bloom = newBloomFilter(maps.Keys(t.first), len(t.first))
	}
}

func (t *table) remove(key string, p *entry) {
	if p.next != nil {
		p.next.prev = p.prev
	}
	switch {
	case p.prev != nil:
		p.prev.next = p.next
	case p.next != nil:
		t.first[key] = p.next
	default:
		delete(t.first, key)
	}
}
