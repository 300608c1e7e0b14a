package source

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/event"
)

// A lookupClass has slots of its own. Strangers' slow did:web servers then cannot use up the directory's slots,
// and the whole network cannot use up those of the named accounts.
type lookupClass int

const (
	classPLC lookupClass = iota
	classWeb
	classNamed
	classCount
)

const slotsPerClass = 256

func (r *Repos) classOf(did string) lookupClass {
	switch {
	case !strings.HasPrefix(did, "did:plc:"):
		return classWeb
	case r.Registry.Index.Named([]byte(did)):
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
}

type retry struct {
	failures int
	at       time.Time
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
	retries   *simplelru.LRU[string, retry]
	scanDue   bool
}

func newLookups(resolver *identity.Resolver, isNamed func(did []byte) bool, wake func()) *lookups {
	retries, _ := simplelru.NewLRU[string, retry](4096, nil) // It fails only for a size below 1.
	return &lookups{resolver: resolver, isNamed: isNamed, wake: wake, busy: map[string]bool{}, retries: retries, scanDue: true}
}

// start looks up an account now if it can, and otherwise leaves it to the scan.
func (l *lookups) start(ctx context.Context, did string, class lookupClass, withHandle bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.startLocked(ctx, did, class, withHandle) {
		l.scanDue = true
	}
}

// resume is how the scan starts a look-up. It reports false if the class has no free slot.
func (l *lookups) resume(ctx context.Context, did string, class lookupClass) (hadSlot bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.startLocked(ctx, did, class, false)
}

func (l *lookups) startLocked(ctx context.Context, did string, class lookupClass, withHandle bool) (hadSlot bool) {
	if r, _ := l.retries.Peek(did); l.busy[did] || time.Now().Before(r.at) || ctx.Err() != nil {
		return true
	}
	if l.slotsUsed[class] == slotsPerClass {
		return false
	}
	l.slotsUsed[class]++
	l.busy[did] = true
	l.running.Go(func() {
		result := l.lookUp(ctx, did, withHandle)
		// A look-up that was cut short may have a wrong handle.
		l.end(result, class, ctx.Err() == nil && (result.err == nil || errors.Is(result.err, identity.ErrNotFound)))
	})
	return true
}

func (l *lookups) lookUp(ctx context.Context, did string, withHandle bool) *lookup {
	result := &lookup{did: did, started: time.Now()}
	id, err := l.resolver.Resolve(ctx, did, l.isNamed([]byte(did)))
	result.err = err
	if withHandle && id != nil {
		result.handle = l.resolver.VerifiedHandle(ctx, id)
	} else if withHandle {
		result.handle = event.InvalidHandle
	}
	return result
}

func (l *lookups) end(result *lookup, class lookupClass, answered bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.slotsUsed[class]--
	if answered {
		l.retries.Remove(result.did)
		l.finished = append(l.finished, result)
		l.wake()
		return
	}
	delete(l.busy, result.did)
	r, _ := l.retries.Peek(result.did)
	r.failures++
	r.at = time.Now().Add(backoff.Wait(r.failures, 250*time.Millisecond, 30*time.Second))
	l.retries.Add(result.did, r)
}

func (l *lookups) takeFinished() []*lookup {
	l.mu.Lock()
	defer l.mu.Unlock()
	finished := l.finished
	l.finished, l.leftovers = nil, false
	for _, result := range finished {
		delete(l.busy, result.did)
	}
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
