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
	subs         map[uint64]*subscription
	tables       tables
	contentRules int // how many rules need more than the envelope to judge a commit
}

// Put adds a subscription or replaces its filters, in amortised time proportional to their size.
func (x *Index) Put(id uint64, s *Set) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.deleteLocked(id)
	if x.subs == nil {
		x.subs = map[uint64]*subscription{}
	}
	sub := &subscription{id: id, set: s}
	x.subs[id] = sub
	x.tables.add(sub)
	x.contentRules += s.contentRules()
}

// Delete removes a subscription, if it is there.
func (x *Index) Delete(id uint64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.deleteLocked(id)
}

func (x *Index) deleteLocked(id uint64) {
	if sub := x.subs[id]; sub != nil {
		delete(x.subs, id)
		x.tables.remove(sub)
		x.contentRules -= sub.set.contentRules()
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
		ids = append(ids, p.sub.id)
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
		if r := p.compiled(); r.wants[op] > want && r.hasCollection(collection) {
			want = r.wants[op]
		}
	}
	return want
}

// WantsRecord reports whether e, which need not have been verified, is worth verifying. It is never
// false if Match would find a hit, whatever Proof and Handle turn out to be; the other fields must be
// as Match will see them. It allocates only for a where expression.
func (x *Index) WantsRecord(e *Event) bool {
	ev := x.findCandidates(e)
	defer ev.release()
	ev.unverified = true
	return slices.ContainsFunc(ev.candidates, func(c candidate) bool { return c.compiled().matches(ev, c.sub.set.budget) })
}

// Match appends one Hit for each subscription that wants e, in order of ID.
func (x *Index) Match(e *Event, hits []Hit) []Hit {
	ev := x.findCandidates(e)
	defer ev.release()
	for i, c := range ev.candidates {
		ev.apply(c.compiled(), c.sub.set.budget)
		if i+1 < len(ev.candidates) && ev.candidates[i+1].sub == c.sub {
			continue
		}
		if hit, ok := ev.takeHit(c.sub.set); ok {
			hit.ID = c.sub.id
			hits = append(hits, hit)
		}
	}
	return hits
}

// findCandidates starts an evaluation with the rules that might match e, each once and grouped by
// subscription. The caller evaluates them without the lock, so a slow expression never delays Put.
func (x *Index) findCandidates(e *Event) *evaluation {
	ev := newEvaluation(e)
	x.mu.RLock()
	x.tables.findCandidates(ev)
	x.mu.RUnlock()
	slices.SortFunc(ev.candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.sub.id, b.sub.id), cmp.Compare(a.rule, b.rule))
	})
	ev.candidates = slices.Compact(ev.candidates)
	return ev
}
