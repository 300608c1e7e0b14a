package source

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/verify"
)

// parallelFrom is the number of items at which other cores save more time than waking them costs.
const parallelFrom = 32

// findKeys gives the wanted items their cached keys. It goes in the order of the stream, so that an #identity event
// affects only the items after it.
func (r *Repos) findKeys(items []*item) {
	for _, it := range items {
		switch {
		case it.isIdentity() && it.Number == 0:
			r.Resolver.Invalidate(it.DID)
			r.retries.noteIdentityEvent(it.DID, it.ReadAt)
		case it.wanted, it.isSigned() && (it.Number != 0 || r.retries.byDID[it.DID] != nil): // Any of these can end a retry.
			it.identity, it.err = r.Resolver.Cached(it.DID)
		}
	}
}

// verifyInParallel verifies the items that have a key.
func (r *Repos) verifyInParallel(items []*item) {
	inParallel(len(r.verifiers), items, func(core int, it *item) {
		if it.identity != nil {
			it.verify(&r.verifiers[core])
		}
	})
}

// inParallel calls do for each item, on up to a number of cores. Calls with the same core do not overlap.
func inParallel[T any](cores int, items []T, do func(core int, item T)) {
	var next atomic.Int64
	work := func(core int) {
		for i := int(next.Add(1)) - 1; i < len(items); i = int(next.Add(1)) - 1 {
			do(core, items[i])
		}
	}
	var others sync.WaitGroup
	for core := 1; core < cores && len(items) >= parallelFrom; core++ {
		others.Go(func() { work(core) })
	}
	work(0)
	others.Wait()
}

func (it *item) verify(v *verify.Verifier) {
	f := it.Frame
	c := verify.Commit{DID: f.DID, Rev: f.Rev, CID: f.Commit, PrevData: f.PrevData, Blocks: f.Blocks, Ops: make([]verify.Op, len(f.Ops))}
	for i, op := range f.Ops {
		c.Ops[i] = verify.Op{Action: op.Action, Path: op.Path, CID: op.CID, Prev: op.Prev}
	}
	it.result, it.err = v.Commit(&c, it.identity.Key, time.Now())
}

// verifyWithCurrentKey is for an item that had no key, or failed. It leaves the outcome in the item, or reports false
// if that has to wait for a look-up.
func (r *Repos) verifyWithCurrentKey(it *item) (decided bool) {
	if it.identity != nil && !errors.Is(it.err, verify.ErrSignature) {
		return true
	}
	current, err := r.Resolver.Cached(it.DID)
	if err == nil && current == nil && it.lookup != nil && errors.Is(it.lookup.err, identity.ErrNotFound) {
		err = it.lookup.err
	}
	if err != nil || current == nil {
		it.err = err
		return err != nil
	}
	if current != it.identity {
		it.identity = current
		it.verify(&r.verifiers[0])
	}
	return true
}
