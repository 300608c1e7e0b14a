package include

import (
	"container/list"
	"sync/atomic"
	"time"

	"github.com/hookd/hookd/internal/atproto/identity"
)

const (
	profileCollection = "app.bsky.actor.profile"
	profileKey        = "self"

	lookupBytes = 450 // the memory of a look-up, apart from its texts
	maxPathSize = 1024
)

// A kind is what a look-up finds.
type kind uint8

const (
	kindHandle  kind = iota // the verified handle, as a JSON string
	kindPDS                 // the PDS's base URL
	kindProfile             // the members of author that come from the profile, as JSON with a comma before each
	kindRecord              // the members cid and record of a ref, as JSON; empty if the record is gone
)

// An account holds the look-ups about one DID.
type account struct {
	did     string
	lookups [kindRecord]*lookup
	records map[string]*lookup // by path
}

// A lookup finds one thing about one account.
type lookup struct {
	kind      kind
	did, path string // Only a record has a path.

	result atomic.Pointer[result] // nil until the look-up has ended

	// Cache.mu guards the rest.
	element *list.Element // in Cache.byUse; nil once it has left the cache
	size    int           // in bytes, as counted in Stats.Bytes
	work    *work         // nil once it has ended
}

// work is what a look-up needs only until it ends.
type work struct {
	done     chan struct{}
	id       *identity.Identity // nil until the DID is resolved, which is the first of two steps
	running  bool
	requests []*request // one for each owner that has asked
}

type result struct {
	value   string
	failed  bool
	expires time.Time
}

// value returns false if the look-up has failed or not ended.
func (l *lookup) value() (string, bool) {
	r := l.result.Load()
	if r == nil {
		return "", false
	}
	return r.value, !r.failed
}

// lookupLocked returns the cached look-up, or a new one that nobody has asked for yet.
func (c *Cache) lookupLocked(k kind, did []byte, path string, now time.Time) *lookup {
	if l := c.accounts[string(did)].get(k, path); l != nil {
		if r := l.result.Load(); r == nil || now.Before(r.expires) {
			c.byUse.MoveToFront(l.element)
			return l
		}
		c.removeLocked(l)
	}
	a := c.accounts[string(did)]
	if a == nil {
		a = &account{did: string(did)}
		c.accounts[a.did] = a
		c.inUse.Store(true)
	}
	l := &lookup{kind: k, did: a.did, path: path, work: &work{done: make(chan struct{})}}
	switch {
	case k != kindRecord:
		a.lookups[k] = l
	case a.records == nil:
		a.records = map[string]*lookup{path: l}
	default:
		a.records[path] = l
	}
	l.element = c.byUse.PushFront(l)
	c.growLocked(l, lookupBytes+len(did)+len(path))
	return l
}

func (a *account) get(k kind, path string) *lookup {
	switch {
	case a == nil:
		return nil
	case k == kindRecord:
		return a.records[path]
	}
	return a.lookups[k]
}

// growLocked counts more bytes for l, and drops the least recently used look-ups to make room.
func (c *Cache) growLocked(l *lookup, bytes int) {
	if l.element == nil {
		return
	}
	l.size += bytes
	c.stats.Bytes += bytes
	for c.stats.Bytes > c.maxBytes {
		c.removeLocked(c.byUse.Back().Value.(*lookup))
	}
}

// removeLocked takes l, which may be nil, out of the cache. If it has not ended, it goes on for those who wait for it.
func (c *Cache) removeLocked(l *lookup) {
	if l == nil {
		return
	}
	c.byUse.Remove(l.element)
	l.element = nil
	c.stats.Bytes -= l.size
	a := c.accounts[l.did]
	if l.kind == kindRecord {
		delete(a.records, l.path)
	} else {
		a.lookups[l.kind] = nil
	}
	if len(a.records) == 0 && a.lookups == [kindRecord]*lookup{} {
		delete(c.accounts, l.did)
		c.inUse.Store(len(c.accounts) > 0)
	}
}

// RecordChanged forgets a record that the stream shows to have been written or deleted. It does not allocate, and takes
// no lock while the cache is empty. The operation need not be verified, because a false one costs only a look-up.
func (c *Cache) RecordChanged(did, collection, rkey []byte) {
	if !c.inUse.Load() {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	a := c.accounts[string(did)]
	if a == nil || len(collection)+len(rkey) >= maxPathSize {
		return
	}
	path := append(append(append(make([]byte, 0, maxPathSize), collection...), '/'), rkey...)
	c.removeLocked(a.records[string(path)])
	if string(path) == profileCollection+"/"+profileKey {
		c.removeLocked(a.lookups[kindProfile])
	}
}

// AccountChanged forgets all about an account, after an identity, account or sync event. It is as cheap as RecordChanged.
// For an identity event it must follow the resolver's Invalidate, or the old handle could be cached again.
func (c *Cache) AccountChanged(did []byte) {
	if !c.inUse.Load() {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if a := c.accounts[string(did)]; a != nil {
		for _, l := range a.lookups {
			c.removeLocked(l)
		}
		for _, l := range a.records {
			c.removeLocked(l)
		}
	}
}

// Clear forgets everything, after a gap in the stream that may have hidden changes.
func (c *Cache) Clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.byUse.Len() > 0 {
		c.removeLocked(c.byUse.Back().Value.(*lookup))
	}
}
