package include

import (
	"context"
	"slices"
	"time"
)

const (
	// runningPerHost is how many look-ups one owner may have open at one host. It allows the network's 400 a
	// second at a host that takes 100 ms, and three hosts that hang still leave a lone owner some of its share.
	runningPerHost = 40

	// The owners that have look-ups share these equally. None gets more than half, nor less than the minimum.
	runningInAll, minRunning = 256, 8
	queuedInAll, minQueued   = 8192, 64

	// A look-up is not started with less than minTimeLeft to go. Under overload, all would otherwise start just too late.
	minTimeLeft = time.Second

	// retryAfter is how long it takes before a look-up that failed, or got no turn, is tried again.
	retryAfter = 10 * time.Second

	// A host is stalled for stalledFor once stalledAfter look-ups in a row have timed out. Events then wait only
	// stalledWait for it, and not at all for a slot, so that a backlog does not wait MaxWait for each of its batches.
	stalledAfter = 8
	stalledFor   = 30 * time.Second
	stalledWait  = 250 * time.Millisecond
)

// A request is one owner's wish for a look-up. Of several owners, the first with a free slot runs it for all.
type request struct {
	lookup *lookup // nil once the request is of no more use, so that a queue keeps no result in memory
	owner  string
	until  time.Time // when the owner stops waiting
}

type owner struct {
	name            string
	running, queued int
	hosts           map[string]*hostQueue // Only those with look-ups queued or running are kept.
}

type hostQueue struct {
	running  int
	requests []*request
}

type ownersHost struct{ owner, host string }

// timeouts counts the look-ups that have timed out since one did not.
type timeouts struct {
	count int
	last  time.Time
}

func (c *Cache) shareLocked(all, least, most int) int {
	return min(max(all/len(c.owners), least), most)
}

// requestLocked queues a look-up that has not ended, unless the owner has done so already. It returns when to stop waiting.
func (c *Cache) requestLocked(owner string, l *lookup, now time.Time) time.Time {
	w := l.work
	w.requests = slices.DeleteFunc(w.requests, func(r *request) bool { return r.lookup == nil && now.Sub(r.until) >= retryAfter })
	if i := slices.IndexFunc(w.requests, func(r *request) bool { return r.owner == owner }); i >= 0 {
		return w.requests[i].until
	}
	r := &request{lookup: l, owner: owner, until: now.Add(MaxWait)}
	w.requests = append(w.requests, r)
	if !w.running {
		if w.id == nil {
			w.id, _ = c.resolver.Cached(l.did) // Resolving it will repeat an error.
		}
		c.queueLocked(r)
	}
	return r.until
}

func (c *Cache) queueLocked(r *request) {
	o := c.owners[r.owner]
	if o == nil {
		o = &owner{name: r.owner, hosts: map[string]*hostQueue{}}
		c.owners[o.name] = o
	}
	l, host := r.lookup, r.lookup.host()
	q := o.hosts[host]
	if q == nil {
		q = &hostQueue{}
		o.hosts[host] = q
	}
	q.requests = append(q.requests, r)
	o.queued++
	c.startLocked(o, host, q)
	if t, _ := c.timeouts.Peek(ownersHost{o.name, host}); t.count >= stalledAfter && time.Since(t.last) < stalledFor {
		if l.work.running {
			r.until = time.Now().Add(min(stalledWait, time.Until(r.until)))
		} else {
			r.lookup, r.until = nil, time.Now()
		}
	}
}

// startLocked starts as many of a queue's look-ups as there are slots for, and drops the requests that are too late.
func (c *Cache) startLocked(o *owner, host string, q *hostQueue) {
	for len(q.requests) > 0 {
		r := q.requests[0]
		l := r.lookup
		switch {
		case l == nil, l.work.running:
		case time.Until(r.until) < minTimeLeft, c.ctx.Err() != nil:
			r.lookup = nil
		case q.running >= runningPerHost, o.running >= c.shareLocked(runningInAll, minRunning, runningInAll/2):
			return
		default:
			l.work.running = true
			q.running++
			o.running++
			c.workers.Go(func() { c.run(o, host, l) })
		}
		q.requests[0] = nil
		q.requests = q.requests[1:]
		o.queued--
	}
	if q.running == 0 {
		delete(o.hosts, host)
	}
	if len(o.hosts) == 0 {
		delete(c.owners, o.name)
	}
}

// run takes the next step of a look-up. The step has MaxWait of its own, because later events can use a late result.
func (c *Cache) run(o *owner, host string, l *lookup) {
	ctx, cancel := context.WithTimeout(c.ctx, MaxWait)
	defer cancel()
	w := l.work // Nobody else changes this or its id while the look-up is running.
	id, found, err := c.step(ctx, l, w.id)
	if err != nil {
		c.log.Debug("a look-up for context failed", "did", l.did, "path", l.path, "error", err)
		found = &result{failed: true, expires: time.Now().Add(retryAfter)}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if key := (ownersHost{o.name, host}); ctx.Err() == nil {
		c.timeouts.Remove(key)
	} else {
		t, _ := c.timeouts.Get(key)
		c.timeouts.Add(key, timeouts{t.count + 1, time.Now()})
	}
	w.id, w.running = id, false
	if found != nil {
		c.endLocked(l, found)
	} else {
		c.requeueLocked(l)
	}
	o.hosts[host].running--
	o.running--
	for host, q := range o.hosts { // The random order gives each host its turn.
		c.startLocked(o, host, q)
	}
}

// requeueLocked moves a look-up whose DID is now resolved to the queues of the host that it must ask.
func (c *Cache) requeueLocked(l *lookup) {
	requests := l.work.requests
	for i, old := range requests {
		requests[i] = &request{lookup: l, owner: old.owner, until: old.until}
		old.lookup = nil
	}
	for _, r := range requests {
		c.queueLocked(r)
	}
}

func (c *Cache) endLocked(l *lookup, found *result) {
	c.stats.Lookups++
	if found.failed {
		c.stats.Failures++
	}
	for _, r := range l.work.requests {
		r.lookup = nil
	}
	l.result.Store(found)
	close(l.work.done)
	l.work = nil
	c.growLocked(l, len(found.value))
}
