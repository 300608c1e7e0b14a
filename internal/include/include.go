// Package include adds context to the JSON of commit and label events: the author, links, and the records pointed at.
//
// Context is made of look-ups, each of one thing about one account: its handle, its PDS, its profile or a record.
// Profiles and records come from the account's PDS and are proved against its key. A look-up is shared by all who ask
// for it, and its result stays in memory until it is old, room is needed, or the stream shows a change.
//
// Look-ups are made for an owner. Each owner has a queue for each host and slots of its own, so a host that hangs holds
// up neither other hosts nor other owners. An owner waits for a look-up at most five seconds from when it first asked.
// So the waits of events that were given to [Cache.Prefetch] overlap, and do not add up.
//
// The lock order is Cache.mu, then the resolver's.
package include

import (
	"cmp"
	"container/list"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/atproto/pds"
	"github.com/hookd/hookd/internal/atproto/syntax"
)

// MaxWait is the longest that an event waits for its context.
const MaxWait = 5 * time.Second

// Parts is a set of the parts of context.
type Parts uint8

// The parts of context.
const (
	Author Parts = 1 << iota
	Links
	Refs
	// Accounts describes the account that a record is about, or a label's source. Only chat messages use it.
	Accounts
)

var partNames = []string{"author", "links", "refs", "accounts"}

// ParseParts reads a subscription's include.
func ParseParts(names []string) (Parts, error) {
	var parts Parts
	for _, name := range names {
		i := slices.Index(partNames, name)
		if i < 0 || 1<<i == Accounts {
			return 0, fmt.Errorf("%s is not author, links or refs", syntax.Quote(name))
		}
		parts |= 1 << i
	}
	return parts, nil
}

// Options configure a Cache.
type Options struct {
	Resolver *identity.Resolver
	PDS      *pds.Client
	MaxBytes int           // of memory for results; 0 is 16 MiB
	MaxAge   time.Duration // of a result; 0 is an hour, which suits a stream that shows every change
	Log      *slog.Logger  // nil discards
}

// Stats counts since the Cache was made.
type Stats struct {
	Lookups, Failures uint64 // look-ups that have ended, and those of them that gave nothing
	Incomplete        uint64 // events that were given a missing
	Bytes             int    // the memory in use now
}

// A Cache makes look-ups and remembers their results. It is safe for concurrent use.
type Cache struct {
	resolver *identity.Resolver
	pds      *pds.Client
	maxBytes int
	maxAge   time.Duration
	log      *slog.Logger

	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	workers sync.WaitGroup

	inUse      atomic.Bool // accounts is not empty
	incomplete atomic.Uint64

	mu       sync.Mutex
	accounts map[string]*account // by DID
	byUse    list.List           // of *lookup, the most recently used first
	owners   map[string]*owner   // Only those with look-ups queued or running are kept.
	timeouts *simplelru.LRU[ownersHost, timeouts]
	stats    Stats
}

// New returns a Cache, which must be closed. It starts no goroutine until it is used.
func New(o Options) *Cache {
	c := &Cache{
		resolver: o.Resolver, pds: o.PDS, maxBytes: cmp.Or(o.MaxBytes, 16<<20), maxAge: cmp.Or(o.MaxAge, time.Hour),
		log:      cmp.Or(o.Log, slog.New(slog.DiscardHandler)),
		accounts: map[string]*account{}, owners: map[string]*owner{},
	}
	c.timeouts, _ = simplelru.NewLRU[ownersHost, timeouts](1024, nil) // It fails only for a size below 1.
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

// Close ends all look-ups and waits for them.
func (c *Cache) Close() {
	c.mu.Lock()
	c.cancel() // under the lock, so that no worker starts after it
	c.mu.Unlock()
	c.workers.Wait()
}

// Stats returns the counters.
func (c *Cache) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	stats := c.stats
	stats.Incomplete = c.incomplete.Load()
	return stats
}

// Prefetch starts the look-ups that an event will need, and returns at once. It reports false, and does nothing, if the
// owner has too many queued already.
func (c *Cache) Prefetch(owner string, parts Parts, event []byte) bool {
	var e eventFields
	if !e.read(event, parts) {
		return true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if o := c.owners[owner]; o != nil && o.queued >= c.shareLocked(queuedInAll, minQueued, queuedInAll/2) {
		return false
	}
	c.askLocked(owner, &e, time.Now(), &eventLookups{})
	return true
}

// Add returns events with their context, in order. Those of other kinds than commit and label are returned as they are.
// It stops before the event that would take their size past maxBytes, unless that is the first.
//
// The whole call takes at most MaxWait. If ctx ends, it waits no longer and says what is missing. If the cache lacks
// something, it calls onMiss once before it waits, unless that is nil.
func (c *Cache) Add(ctx context.Context, owner string, parts Parts, events [][]byte, maxBytes int, onMiss func()) [][]byte {
	now := time.Now()
	deadline, restAsked := now.Add(MaxWait), false
	out := make([][]byte, 0, len(events))
	var e eventFields
	var found eventLookups
	var added []byte
	for i, event := range events {
		if e.read(event, parts) {
			if !c.ask(owner, &e, now, &found) {
				if !restAsked {
					c.askAll(owner, parts, events[i+1:], now)
					restAsked = true
					if onMiss != nil {
						onMiss()
					}
				}
				c.await(ctx, &found, deadline)
			}
			var complete bool
			if added, complete = appendContext(added[:0], &e, &found); !complete {
				c.incomplete.Add(1)
			}
			event = slices.Concat(event[:len(event)-len("}")], added, []byte("}"))
		}
		if maxBytes -= len(event); maxBytes < 0 && i > 0 {
			break
		}
		out = append(out, event)
	}
	return out
}

// ask reports whether every look-up has ended.
func (c *Cache) ask(owner string, e *eventFields, now time.Time, found *eventLookups) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.askLocked(owner, e, now, found)
	return len(found.waits) == 0
}

// askAll keeps no result, so that a batch cannot hold more of them in memory than the cache does.
func (c *Cache) askAll(owner string, parts Parts, events [][]byte, now time.Time) {
	var e eventFields
	var found eventLookups
	for _, event := range events {
		if e.read(event, parts) {
			c.ask(owner, &e, now, &found)
		}
	}
}

func (c *Cache) await(ctx context.Context, found *eventLookups, deadline time.Time) {
	for _, w := range found.waits {
		select {
		case <-w.done:
		case <-time.After(min(time.Until(w.until), time.Until(deadline))):
		case <-ctx.Done():
		case <-c.ctx.Done():
		}
	}
}
