package sets

import (
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
)

// A Catalog finds sets by id or name, by an account that is in them, and by the events that change them.
// Only the engine writes to it. It is safe for concurrent use, and is a [match.Members].
type Catalog struct {
	count atomic.Int64 // It lets a server without sets skip the lock.

	mu      sync.RWMutex
	byID    map[uint32]*Set
	byName  map[Name]uint32
	sources map[source][]uint32
	members memberTable
	// An unverified commit has said that these accounts are joining these sets: lately, and a little before that.
	expected [2]map[string][]uint32
}

// A source is what a set is made from: an account's repository, a labeler, a collection, or its owner.
type source struct {
	kind Kind // This is List for any repository.
	name string
}

func sourcesOf(s *Set) []source {
	switch {
	case s == nil || s.Unused:
		return nil
	case s.Name.Kind == Label || s.Name.Kind == Own:
		return []source{{s.Name.Kind, s.Name.Account}}
	case s.Name.Kind == Collection:
		return []source{{Collection, s.Name.Value}}
	}
	return slices.Compact([]source{{List, s.Name.Account}, {List, s.Source().Account}})
}

// NewCatalog returns an empty Catalog.
func NewCatalog() *Catalog {
	return &Catalog{byID: map[uint32]*Set{}, byName: map[Name]uint32{}, sources: map[source][]uint32{}, members: memberTable{seed: rand.Uint64()}}
}

// Put adds a set, or replaces the one with its ID. One that is Unused can then be found only by that.
func (c *Catalog) Put(s *Set) {
	c.mu.Lock()
	defer c.mu.Unlock()
	old := c.byID[s.ID]
	c.byID[s.ID] = s
	if old != nil && old.Unused == s.Unused && old.List == s.List {
		return
	}
	for _, key := range sourcesOf(old) {
		if c.sources[key] = slices.DeleteFunc(c.sources[key], func(id uint32) bool { return id == s.ID }); len(c.sources[key]) == 0 {
			delete(c.sources, key)
		}
	}
	for _, key := range sourcesOf(s) {
		c.sources[key] = append(c.sources[key], s.ID)
	}
	if !s.Unused {
		c.byName[s.Name] = s.ID
	} else if c.byName[s.Name] == s.ID {
		delete(c.byName, s.Name)
	}
	c.count.Store(int64(len(c.byName)))
}

// Forget removes an Unused set that has no members left.
func (c *Catalog) Forget(id uint32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.byID, id)
}

// Empty reports whether no set is in use.
func (c *Catalog) Empty() bool { return c.count.Load() == 0 }

// ByID returns nil if there is no such set.
func (c *Catalog) ByID(id uint32) *Set {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.byID[id]
}

// ByName returns nil if there is no such set.
func (c *Catalog) ByName(n Name) *Set {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.byID[c.byName[n]]
}

// All returns every set, Unused ones too, in no order.
func (c *Catalog) All() []*Set {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Values(c.byID))
}

// InRepository lists the sets that are made from an account's records.
func (c *Catalog) InRepository(did []byte) []*Set { return c.madeFrom(List, did) }

// OfLabeler lists the sets that are made from a labeler's labels.
func (c *Catalog) OfLabeler(did string) []*Set { return c.madeFrom(Label, []byte(did)) }

// OfCollection lists the set of a collection's authors, if there is one.
func (c *Catalog) OfCollection(nsid []byte) []*Set { return c.madeFrom(Collection, nsid) }

// OwnedBy lists the sets that an owner fills.
func (c *Catalog) OwnedBy(owner string) []*Set { return c.madeFrom(Own, []byte(owner)) }

// Repositories lists the accounts whose records sets are made from.
func (c *Catalog) Repositories() (dids []string) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for key := range c.sources {
		if key.kind == List {
			dids = append(dids, key.name)
		}
	}
	return dids
}

// madeFrom allocates nothing if it finds nothing.
func (c *Catalog) madeFrom(kind Kind, name []byte) (found []*Set) {
	if c.Empty() {
		return nil
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, id := range c.sources[source{kind, string(name)}] {
		found = append(found, c.byID[id])
	}
	return found
}

// Ready reports whether a set has ever been whole.
func (c *Catalog) Ready(id uint32) bool {
	s := c.ByID(id)
	return s != nil && !s.ReadyAt.IsZero()
}

// SetsOf appends the ids of the sets that an account is in, and with orSoon those that it is expected in.
func (c *Catalog) SetsOf(did []byte, orSoon bool, ids []uint32) []uint32 {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if orSoon {
		ids = append(append(ids, c.expected[0][string(did)]...), c.expected[1][string(did)]...)
	}
	return c.members.appendSets(ids, did)
}

// AddMember must not be called for an account that is in the set already.
func (c *Catalog) AddMember(id uint32, did string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.members.add(id, []byte(did))
}

// RemoveMember does nothing for an account that is not in the set.
func (c *Catalog) RemoveMember(id uint32, did string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.members.remove(id, []byte(did))
}

// Members counts the members of all sets.
func (c *Catalog) Members() int {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.members.size
}

// Expect notes that an unverified commit would put an account into a set. The account's next frames are read before
// that commit is applied, and must not be skipped.
func (c *Catalog) Expect(id uint32, did string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.expected[0] == nil {
		c.expected[0] = map[string][]uint32{}
	}
	if !slices.Contains(c.expected[0][did], id) {
		c.expected[0][did] = append(c.expected[0][did], id)
	}
}

// ForgetExpected drops what Expect noted before the last call. A batch must have been applied since then.
func (c *Catalog) ForgetExpected() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.expected = [2]map[string][]uint32{nil, c.expected[0]}
}
