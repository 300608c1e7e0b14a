package match

import (
	"cmp"
	"slices"
	"sync"
)

// Index matches events against many subscriptions. The zero value is ready, and it is safe for
// concurrent use.
type Index struct {
	mu           sync.RWMutex
	entries      map[uint64]*entry
	tables       tables
	contentRules int
}

// Put adds a subscription or replaces its filters, in amortised time proportional to their size.
func (x *Index) Put(id uint64, s *Set) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.deleteLocked(id)
	if x.entries == nil {
		x.entries = map[uint64]*entry{}
	}
	e := &entry{id: id, set: s}
	x.entries[id] = e
	x.tables.add(e)
	x.contentRules += s.contentRules()
}

// Delete removes a subscription, if it is there.
func (x *Index) Delete(id uint64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.deleteLocked(id)
}

func (x *Index) deleteLocked(id uint64) {
	if e := x.entries[id]; e != nil {
		delete(x.entries, id)
		x.tables.remove(e)
		x.contentRules -= e.set.contentRules()
	}
}

func (s *Set) contentRules() (n int) {
	for i := range s.rules {
		if slices.Contains(s.rules[i].wants[:], Maybe) {
			n++
		}
	}
	return n
}

// HasContent reports whether any filter judges commits by subjects, keywords, self-labels or where.
func (x *Index) HasContent() bool {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.contentRules > 0
}

// Named reports whether did is in the dids of a filter that can match commits.
func (x *Index) Named(did []byte) bool {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.tables.authors.find(did) != nil
}

// Naming lists, in order, the subscriptions that make Named true.
func (x *Index) Naming(did []byte) []uint64 {
	x.mu.RLock()
	defer x.mu.RUnlock()
	var ids []uint64
	for p := x.tables.authors.find(did); p != nil; p = p.next {
		ids = append(ids, p.entry.id)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Wants judges one operation of a commit by its envelope. It does not know of the records that
// earlier hits asked the caller to remember.
func (x *Index) Wants(did, collection []byte, operation string) Want {
	op, known := operationOf(operation)
	if !known {
		return No
	}
	collection = lowerDomain(collection)
	x.mu.RLock()
	defer x.mu.RUnlock()
	want := x.tables.wantsFromAnyone(collection, op)
	for p := x.tables.authors.find(did); p != nil && want != Yes; p = p.next {
		if r := p.get(); r.wants[op] > want && r.hasCollection(collection) {
			want = r.wants[op]
		}
	}
	return want
}

// WantsRecord reports whether e, which need not have been verified, is worth verifying. It is never
// false if Match would find a hit, whatever Proof and Handle turn out to be; the other fields must be
// as Match will see them. It allocates only for a where expression.
func (x *Index) WantsRecord(e *Event) bool {
	t := x.startTrial(e)
	defer t.release()
	t.unverified = true
	return slices.ContainsFunc(t.candidates, func(c candidate) bool { return c.get().matches(t) })
}

// Match appends one Hit for each subscription that wants e, in order of ID.
func (x *Index) Match(e *Event, hits []Hit) []Hit {
	t := x.startTrial(e)
	defer t.release()
	for i, c := range t.candidates {
		t.try(c.get())
		if i+1 < len(t.candidates) && t.candidates[i+1].entry == c.entry {
			continue
		}
		if hit, ok := t.conclude(c.entry.set); ok {
			hit.ID = c.entry.id
			hits = append(hits, hit)
		}
	}
	return hits
}

// startTrial finds the candidates for e, each once and grouped by subscription. They are tried
// without the lock, so a slow expression never holds up Put.
func (x *Index) startTrial(e *Event) *trial {
	t := newTrial(e)
	x.mu.RLock()
	x.tables.propose(t)
	x.mu.RUnlock()
	slices.SortFunc(t.candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.entry.id, b.entry.id), cmp.Compare(a.rule, b.rule))
	})
	t.candidates = slices.Compact(t.candidates)
	return t
}
