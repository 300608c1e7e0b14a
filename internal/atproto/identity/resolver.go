package identity

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/hookd/hookd/internal/guard"
)

const (
	refreshAfter         = time.Hour       // the age at which an identity is fetched again in the background
	expireAfter          = 24 * time.Hour  // the age at which it is no longer served
	refreshRetry         = 5 * time.Minute // the time between background look-ups that fail
	maxBackgroundLookups = 16              // at once

	tableSize = 8192 // entries in each table that is kept in memory
)

// Options configure a Resolver.
type Options struct {
	PLC            string       // base URL of the directory; trusted
	PLCRate        float64      // look-ups a second, and as many again for did:web; 0 is unlimited
	HandleResolver string       // base URL of a server to ask in place of DNS and HTTPS; trusted
	Guarded        *http.Client // for hosts that strangers name; nil applies the strictest policy
	Cache          Cache        // nil keeps identities only in memory
	Log            *slog.Logger // nil discards

	Trusted   *http.Client                                             // for PLC and HandleResolver; nil is a plain client
	LookupTXT func(ctx context.Context, name string) ([]string, error) // nil is the system's resolver
}

// Stats counts since the Resolver was made.
type Stats struct {
	Hits, Misses uint64 // calls of Cached
	Lookups      uint64 // requests for a DID document
	Failures     uint64 // look-ups that gave neither a document nor ErrNotFound
}

// A Resolver is safe for concurrent use.
type Resolver struct {
	plc, handleResolver string
	trusted, guarded    *http.Client
	lookupTXT           func(context.Context, string) ([]string, error)
	plcQueue, webQueue  *queue
	directory           *directoryBreaker
	log                 *slog.Logger

	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	workers sync.WaitGroup

	mu                sync.Mutex
	disk              Cache
	recent            *simplelru.LRU[string, *entry]
	paces             *simplelru.LRU[string, *pace]
	announcements     *simplelru.LRU[string, *announcements]
	handles           *simplelru.LRU[string, verifiedHandle]
	names             *simplelru.LRU[string, cachedName]
	nameLookups       int // how many CachedName has running
	lookups           map[string]*lookup
	backgroundLookups int // how many are running at priorityBackground
	stats             Stats
}

type entry struct {
	id        *Identity
	fetched   time.Time // when the last look-up that found id began
	refreshAt time.Time // when to start a background look-up
}

// New returns a Resolver, which must be closed.
func New(o Options) *Resolver {
	r := &Resolver{
		plc:            strings.TrimRight(o.PLC, "/"),
		handleResolver: strings.TrimRight(o.HandleResolver, "/"),
		trusted:        cmp.Or(o.Trusted, trustedClient()),
		guarded:        guard.FollowRedirects(cmp.Or(o.Guarded, guard.Policy{}.Client())),
		lookupTXT:      o.LookupTXT,
		plcQueue:       newQueue(o.PLCRate),
		webQueue:       newQueue(o.PLCRate),
		log:            cmp.Or(o.Log, slog.New(slog.DiscardHandler)),
		disk:           o.Cache,
		recent:         newTable[*entry](nil),
		paces:          newTable(func(_ string, p *pace) { close(p.removed) }),
		announcements:  newTable[*announcements](nil),
		handles:        newTable[verifiedHandle](nil),
		names:          newTable[cachedName](nil),
		lookups:        map[string]*lookup{},
	}
	r.directory = newDirectoryBreaker(r.log)
	if r.lookupTXT == nil {
		r.lookupTXT = net.DefaultResolver.LookupTXT
	}
	if r.disk == nil {
		r.disk = noCache{}
	}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.workers.Go(func() { r.plcQueue.run(r.ctx) })
	r.workers.Go(func() { r.webQueue.run(r.ctx) })
	return r
}

// newTable returns a bounded table. onRemove may be nil.
func newTable[V any](onRemove func(key string, value V)) *simplelru.LRU[string, V] {
	table, _ := simplelru.NewLRU(tableSize, onRemove) // fails only for a size below 1
	return table
}

// Close ends all look-ups and waits for them.
func (r *Resolver) Close() {
	r.mu.Lock()
	r.cancel() // under the lock, so that no worker starts after it
	r.mu.Unlock()
	r.workers.Wait()
	r.trusted.CloseIdleConnections()
}

// Stats returns the counters.
func (r *Resolver) Stats() Stats {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.stats
}

// Cached answers without the network. It returns nil and no error if the DID must be looked up,
// and ErrNotFound from a look-up that found no DID until NextRefresh. An identity over an hour old is
// still returned, and fetched again in the background.
func (r *Resolver) Cached(did string) (*Identity, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	id, err := r.cachedLocked(did, time.Now())
	if id == nil && !errors.Is(err, ErrNotFound) {
		r.stats.Misses++
		return nil, nil
	}
	r.stats.Hits++
	return id, err
}

// HasDocument reports whether a DID has been found lately. It looks nothing up.
func (r *Resolver) HasDocument(did string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.entryLocked(did) != nil
}

// cachedLocked returns the usable identity, the cached error, or neither. It starts a background
// look-up if the identity is old.
func (r *Resolver) cachedLocked(did string, now time.Time) (*Identity, error) {
	e := r.entryLocked(did)
	if e == nil || now.Sub(e.fetched) >= expireAfter {
		return nil, r.cachedErrorLocked(did, now)
	}
	if !now.Before(e.refreshAt) && r.backgroundLookups < maxBackgroundLookups && r.lookups[did] == nil && r.ctx.Err() == nil {
		e.refreshAt = now.Add(refreshRetry)
		r.startLocked(e.id.DID, priorityBackground)
	}
	return e.id, nil
}

// entryLocked returns the entry for did, even an expired one. It loads it from the Cache
// if it is not in memory, and returns nil if it is in neither.
func (r *Resolver) entryLocked(did string) *entry {
	if e, ok := r.recent.Get(did); ok {
		return e
	}
	encoded := r.disk.Get(did)
	if encoded == nil {
		return nil
	}
	id := decode(strings.Clone(did), encoded)
	if id == nil {
		return nil
	}
	return r.addLocked(id)
}

func (r *Resolver) addLocked(id *Identity) *entry {
	e := &entry{id: id, fetched: id.Fetched, refreshAt: id.Fetched.Add(refreshAfter)}
	r.recent.Add(id.DID, e)
	return e
}

// removeLocked forgets did. For an unknown DID it writes nothing.
func (r *Resolver) removeLocked(did string) {
	e := r.entryLocked(did)
	if e == nil {
		return
	}
	r.recent.Remove(did)
	r.disk.Delete(e.id.DID)
	r.handles.Remove(e.id.Handle)
}
