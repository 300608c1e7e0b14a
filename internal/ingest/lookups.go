package ingest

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

// Look-ups have separate slots by class, so that strangers' slow servers cannot crowd out the directory,
// nor the whole network crowd out the accounts that somebody named.
const (
	classPLC = iota
	classWeb
	classNamed
	classCount

	slotsPerClass = 256
)

var errNoSlot = errors.New("no free look-up slot")

// A lookup is what was learnt about an account with events waiting.
type lookup struct {
	did     string
	started time.Time
	handle  string // verified; empty unless asked for
	err     error  // nil, or identity.ErrNotFound
}

type retry struct {
	failures int
	at       time.Time
}

// lookups runs look-ups in bounded memory. It may forget an account, since the waiting events on disk are
// scanned every second for accounts with no look-up.
type lookups struct {
	resolver *identity.Resolver
	nudge    func()
	running  sync.WaitGroup

	mu       sync.Mutex
	busy     map[string]bool // running, or finished and not yet taken
	slots    [classCount]int
	finished []*lookup
	leftOver bool
	retries  *simplelru.LRU[string, retry]
	scanAt   string // where the scan of waiting accounts stopped; empty at the start
	scanDue  bool
}

func newLookups(resolver *identity.Resolver, nudge func()) *lookups {
	retries, _ := simplelru.NewLRU[string, retry](4096, nil) // fails only for a size below 1
	return &lookups{resolver: resolver, nudge: nudge, busy: map[string]bool{}, retries: retries, scanDue: true}
}

// start looks up an account now if it can. If it cannot, the scan will.
func (l *lookups) start(ctx context.Context, did string, named, withHandle bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if errors.Is(l.startLocked(ctx, did, named, withHandle), errNoSlot) {
		l.scanDue = true
	}
}

// resume is start for the scan, which stops to wait only for the directory's slots.
func (l *lookups) resume(ctx context.Context, did string, named bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.startLocked(ctx, did, named, false); classOf(did, named) == classPLC {
		return err
	}
	return nil
}

func classOf(did string, named bool) int {
	switch {
	case !strings.HasPrefix(did, "did:plc:"):
		return classWeb
	case named:
		return classNamed
	}
	return classPLC
}

func (l *lookups) startLocked(ctx context.Context, did string, named, withHandle bool) error {
	if r, _ := l.retries.Peek(did); l.busy[did] || time.Now().Before(r.at) || ctx.Err() != nil {
		return nil
	}
	class := classOf(did, named)
	if l.slots[class] == slotsPerClass {
		return errNoSlot
	}
	l.slots[class]++
	l.busy[did] = true
	l.running.Go(func() {
		result := &lookup{did: did, started: time.Now()}
		var id *identity.Identity
		if id, result.err = l.resolver.Resolve(ctx, did, named); withHandle {
			if result.handle = event.InvalidHandle; id != nil {
				result.handle = l.resolver.VerifiedHandle(ctx, id)
			}
		}
		// One that was cut short knows nothing about the handle.
		l.end(result, class, ctx.Err() == nil && (result.err == nil || errors.Is(result.err, identity.ErrNotFound)))
	})
	return nil
}

func (l *lookups) end(result *lookup, class int, settled bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.slots[class]--
	if settled {
		l.retries.Remove(result.did)
		l.finished = append(l.finished, result)
		l.nudge()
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
	l.finished, l.leftOver = nil, false
	for _, result := range finished {
		delete(l.busy, result.did)
	}
	return finished
}

// putBack keeps a result whose account has more events than fit in this batch.
func (l *lookups) putBack(result *lookup) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.finished, l.busy[result.did], l.leftOver = append(l.finished, result), true, true
	l.nudge()
}

// behind reports whether the last batch could not take all that was ready.
func (l *lookups) behind() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.leftOver
}

func (l *lookups) rescan() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.scanDue = true
}

func (l *lookups) scanFrom() (after string, due bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	due, l.scanDue = l.scanDue, false
	return l.scanAt, due
}

// scannedTo notes where a scan stopped. One that did not reach the end goes on with the next batch.
func (l *lookups) scannedTo(after string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.scanAt, l.scanDue = after, l.scanDue || after != ""
}

func (l *lookups) wait() { l.running.Wait() }
