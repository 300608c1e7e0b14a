package source

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/backoff"
)

// A lookupClass has slots of its own. Strangers' slow did:web servers then cannot use up the directory's slots,
// and the whole network cannot use up those of the named accounts.
type lookupClass int

const (
	classPLC lookupClass = iota
	classWeb
	classNamed
	classRetry // This is for accounts that would be in classPLC, and that the directory has already answered for.
	classCount
)

var slotsOfClass = [classCount]int{classPLC: 256, classWeb: 256, classNamed: 256, classRetry: 16}

// A lookupKind says what a look-up has to find.
type lookupKind int

const (
	findKey    lookupKind = iota // A cached answer will do.
	findHandle                   // So will one here, but the handle is verified too.
	findNewKey                   // The directory is asked again.
)

func (r *Repos) classOf(did string) lookupClass {
	switch {
	case !strings.HasPrefix(did, "did:plc:"):
		return classWeb
	case r.Registry.Named([]byte(did)):
		return classNamed
	}
	return classPLC
}

// A lookup is what was learnt about an account that has waiting events.
type lookup struct {
	did     string
	started time.Time
	handle  string // This is verified, and empty unless it was asked for.
	err     error  // This is nil or identity.ErrNotFound.

	isCurrent bool // The answer did not come from the cache of identities.
	sameKey   bool // The account's waiting events have already been tried against this answer.
	// If after is not 0, the waiting events up to that number need a retry. Later ones are only searched for a commit
	// that verifies.
	after uint64
}

// An outage is a run of look-ups of one account that got no answer.
type outage struct {
	failures int
	nextAt   time.Time // The next one starts no earlier than this.
}

// lookups runs look-ups in bounded memory. It may forget an account, because the waiting events on disk are scanned
// every second for accounts that have no look-up.
type lookups struct {
	resolver *identity.Resolver
	isNamed  func(did []byte) bool
	wake     func() // It tells the goroutine that makes batches that a look-up has finished.
	running  sync.WaitGroup

	mu        sync.Mutex
	busy      map[string]bool // These accounts' look-ups are running, or are in finished.
	slotsUsed [classCount]int
	finished  []*lookup
	leftovers bool // Some of finished were kept from the last batch.
	reloads   map[string]bool
	outages   *simplelru.LRU[string, outage]
	scanDue   bool
}

func newLookups(resolver *identity.Resolver, isNamed func(did []byte) bool, wake func()) *lookups {
	outages, _ := simplelru.NewLRU[string, outage](4096, nil) // It fails only for a size below 1.
	return &lookups{resolver: resolver, isNamed: isNamed, wake: wake, busy: map[string]bool{}, reloads: map[string]bool{}, outages: outages, scanDue: true}
}

// start looks up an account now if it can, and otherwise leaves it to the scan.
func (l *lookups) start(ctx context.Context, did string, class lookupClass, withHandle bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	kind := findKey
	if withHandle {
		kind = findHandle
	}
	if !l.startLocked(ctx, did, class, kind) {
		l.scanDue = true
	}
}

// refresh asks the directory about an account again, if there is a free slot.
func (l *lookups) refresh(ctx context.Context, did string, class lookupClass) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.startLocked(ctx, did, class, findNewKey)
}

// reload has an account's waiting events join the next batch without a look-up.
func (l *lookups) reload(did string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.reloads[did] = true
	l.wake()
}

// resume is how the scan starts a look-up. It reports false if the class has no free slot.
func (l *lookups) resume(ctx context.Context, did string, class lookupClass) (hadSlot bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.startLocked(ctx, did, class, findKey)
}

func (l *lookups) startLocked(ctx context.Context, did string, class lookupClass, kind lookupKind) (hadSlot bool) {
	if o, _ := l.outages.Peek(did); l.busy[did] || time.Now().Before(o.nextAt) || ctx.Err() != nil {
		return true
	}
	if l.slotsUsed[class] == slotsOfClass[class] {
		return false
	}
	l.slotsUsed[class]++
	l.busy[did] = true
	l.running.Go(func() {
		result := l.lookUp(ctx, did, kind)
		// A look-up that was cut short may have a wrong handle.
		l.end(result, class, ctx.Err() == nil && (result.err == nil || errors.Is(result.err, identity.ErrNotFound)))
	})
	return true
}

func (l *lookups) lookUp(ctx context.Context, did string, kind lookupKind) *lookup {
	result, urgent := &lookup{did: did, started: time.Now()}, l.isNamed([]byte(did))
	var id *identity.Identity
	if kind == findNewKey {
		before, _ := l.resolver.Cached(did)
		id, result.err = l.resolver.Refresh(ctx, did, urgent)
		result.sameKey = id == before
	} else {
		id, result.err = l.resolver.Resolve(ctx, did, urgent)
	}
	result.isCurrent = kind == findNewKey || id == nil
	if id == nil {
		result.handle = syntax.InvalidHandle
	} else if kind == findHandle {
		result.handle = l.resolver.VerifiedHandle(ctx, id)
	}
	return result
}

func (l *lookups) end(result *lookup, class lookupClass, answered bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.slotsUsed[class]--
	if answered {
		l.outages.Remove(result.did)
		l.finished = append(l.finished, result)
		l.wake()
		return
	}
	delete(l.busy, result.did)
	o, _ := l.outages.Peek(result.did)
	o.failures++
	o.nextAt = time.Now().Add(backoff.Wait(o.failures, 250*time.Millisecond, 30*time.Second))
	l.outages.Add(result.did, o)
}

// takeFinished returns one look-up at most for each account.
func (l *lookups) takeFinished() []*lookup {
	l.mu.Lock()
	defer l.mu.Unlock()
	var finished []*lookup
	taken := map[string]*lookup{}
	for _, result := range l.finished {
		delete(l.busy, result.did)
		first := taken[result.did]
		if first == nil {
			finished, taken[result.did] = append(finished, result), result
			continue
		}
		sameKey := first.sameKey && result.sameKey
		if result.started.After(first.started) {
			*first = *result
		}
		first.sameKey, first.after = sameKey, 0
	}
	for did := range l.reloads {
		if taken[did] == nil {
			finished = append(finished, &lookup{did: did, sameKey: true})
		} else {
			taken[did].after = 0
		}
	}
	l.finished, l.leftovers = nil, false
	clear(l.reloads)
	return finished
}

// keep holds a result for the next batch, because its account has more events than fitted in this one.
func (l *lookups) keep(result *lookup) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.finished, l.busy[result.did], l.leftovers = append(l.finished, result), true, true
	l.wake()
}

func (l *lookups) hasLeftovers() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.leftovers
}

func (l *lookups) setScanDue() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.scanDue = true
}

func (l *lookups) takeScanDue() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	due := l.scanDue
	l.scanDue = false
	return due
}

func (l *lookups) wait() { l.running.Wait() }
