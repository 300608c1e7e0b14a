package match

import (
	"cmp"
	"slices"
	"sync"
)

// Index matches events against many subscriptions. The zero value is ready, and it is safe for
// concurrent use.
type Index struct {
	// Members is set once, before use, if any filter names sets of accounts. Each Set that is Put must
	// have been given the same one by WithMembers.
	Members Members

	mu           sync.RWMutex
	subs         map[uint64]*subscription
	tables       tables
	contentRules int // how many rules need more than the envelope to judge a commit
	didsInRules  int // how many rules for commits have didsIn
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
	x.countRules(s, +1)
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
		x.countRules(sub.set, -1)
	}
}

func (x *Index) countRules(s *Set, change int) {
	for i := range s.rules {
		r := &s.rules[i]
		if slices.Contains(r.wants[:], Maybe) {
			x.contentRules += change
		}
		if r.given.DIDsIn != nil && r.kinds&kindCommit != 0 {
			x.didsInRules += change
		}
	}
}

// HasContent reports whether any filter judges commits by their records, or by where.
func (x *Index) HasContent() bool {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.contentRules > 0
}

// Named reports whether a filter that can match commits names the account: in its dids, or as a member
// of a ready set in its didsIn, and in both if it has both.
func (x *Index) Named(did []byte) bool { return x.named(did, false) }

// MayBeNamed is Named for a commit that has not been verified. It also counts the sets that are not
// ready, and those that the account is about to join.
func (x *Index) MayBeNamed(did []byte) bool { return x.named(did, true) }

func (x *Index) named(did []byte, orSoon bool) (named bool) {
	x.visitNaming(did, orSoon, func(candidate) bool {
		named = true
		return false
	})
	return named
}

// Naming lists, in order, the subscriptions that make Named true.
func (x *Index) Naming(did []byte) []uint64 {
	var ids []uint64
	x.visitNaming(did, false, func(c candidate) bool {
		ids = append(ids, c.sub.id)
		return true
	})
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (x *Index) visitNaming(did []byte, orSoon bool, visit func(candidate) bool) {
	q, sets := x.rlockWithSets(did, orSoon)
	x.tables.visitNaming(did, sets, visit)
	x.runlock(q)
}

// rlockWithSets locks x for reading, having first asked for the account's sets if any rule names
// accounts by them. The caller passes the query to runlock.
func (x *Index) rlockWithSets(did []byte, orSoon bool) (q *setsQuery, sets []uint32) {
	x.mu.RLock()
	if x.didsInRules > 0 && x.Members != nil {
		x.mu.RUnlock()
		q = setsQueries.Get().(*setsQuery)
		sets = q.ask(x.Members, did, orSoon)
		x.mu.RLock()
	}
	return q, sets
}

func (x *Index) runlock(q *setsQuery) {
	x.mu.RUnlock()
	if q != nil {
		setsQueries.Put(q)
	}
}

// Wants judges one operation of a commit by its envelope. It does not know of the records that
// earlier hits asked the caller to remember. It says Yes to all operations of an account that MayBeNamed
// through didsIn, since the whole chain of a named account is read.
func (x *Index) Wants(did, collection []byte, operation string) Want {
	op, known := operationOf(operation)
	if !known {
		return No
	}
	collection = lowerDomain(collection)
	q, sets := x.rlockWithSets(did, true)
	defer x.runlock(q)
	want := x.tables.wantsFromAnyone(collection, op)
	x.tables.visitNaming(did, sets, func(c candidate) bool {
		switch r := c.compiled(); {
		case r.given.DIDsIn != nil:
			want = Yes
		case r.wants[op] > want && r.hasCollection(collection):
			want = r.wants[op]
		}
		return want != Yes
	})
	return want
}

// WantsRecord reports whether e, which need not have been verified, is worth verifying. It is never
// false if Match would find a hit, whatever Proof and Handle turn out to be; the other fields must be
// as Match will see them. It counts the accounts that are about to join a set, and ignores didsNotIn
// and whether sets are ready. It allocates only for a where expression.
func (x *Index) WantsRecord(e *Event) bool {
	ev := x.findCandidates(e, true)
	defer ev.release()
	return slices.ContainsFunc(ev.candidates, func(c candidate) bool { return c.compiled().matches(ev, c.sub.set.budget) })
}

// Match appends one Hit for each subscription that wants e, in order of ID.
func (x *Index) Match(e *Event, hits []Hit) []Hit {
	ev := x.findCandidates(e, false)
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
func (x *Index) findCandidates(e *Event, unverified bool) *evaluation {
	ev := newEvaluation(e, x.Members)
	ev.unverified = unverified
	x.mu.RLock()
	// Members is asked without the lock. A Put meanwhile may raise the other question, hence the loop.
	for {
		account, subjects := x.tables.lacksAccountSets(ev), x.tables.lacksSubjectSets(ev)
		if !account && !subjects {
			break
		}
		x.mu.RUnlock()
		if account {
			ev.accountSets()
		} else {
			ev.subjectSets()
		}
		x.mu.RLock()
	}
	x.tables.findCandidates(ev)
	x.mu.RUnlock()
	slices.SortFunc(ev.candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.sub.id, b.sub.id), cmp.Compare(a.rule, b.rule))
	})
	ev.candidates = slices.Compact(ev.candidates)
	return ev
}
