package pds

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"
)

const (
	requestsPerHost = 4
	// requestsInAll counts a request only for its first slotWait, or a few slow servers could take every slot.
	requestsInAll = 32
	// slotWait is how long a caller waits for one host, before it is told to get on with accounts on other hosts.
	slotWait = 2 * time.Second
)

// A BusyError says that the request was not made, through no fault of the account's, and when to try again.
type BusyError struct{ Wait time.Duration }

func (e BusyError) Error() string { return fmt.Sprintf("busy for %v", e.Wait.Round(time.Second)) }

// limits shares out the requests that may be open at once.
type limits struct {
	slots chan struct{}

	mu          sync.Mutex
	hosts       map[ownersHost]*hostLimit // Only those in use are kept.
	pausedUntil map[string]time.Time      // by host
}

// Each owner has slots of its own at a host, so that one whose accounts hang there blocks no other.
type ownersHost struct{ owner, host string }

type hostLimit struct {
	slots chan struct{}
	users int // limits.mu guards it.
}

func newLimits() *limits {
	return &limits{slots: make(chan struct{}, requestsInAll), hosts: map[ownersHost]*hostLimit{}, pausedUntil: map[string]time.Time{}}
}

// acquire waits until a request to a host may be made. The caller calls release when the request has ended.
func (l *limits) acquire(ctx context.Context, owner, host string) (release func(), err error) {
	key := ownersHost{owner, host}
	h := l.join(key)
	select {
	case h.slots <- struct{}{}:
	case <-time.After(slotWait):
		l.leave(key)
		return nil, BusyError{slotWait}
	}
	releaseHost := func() {
		<-h.slots
		l.leave(key)
	}
	if wait := l.pauseLeft(host); wait > 0 {
		releaseHost()
		return nil, BusyError{wait}
	}
	select {
	case l.slots <- struct{}{}:
	case <-ctx.Done():
		releaseHost()
		return nil, ctx.Err()
	}
	releaseShared := sync.OnceFunc(func() { <-l.slots })
	timer := time.AfterFunc(slotWait, releaseShared)
	return func() {
		timer.Stop()
		releaseShared()
		releaseHost()
	}, nil
}

// pause turns away requests to a host for a while.
func (l *limits) pause(host string, wait time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.pausedUntil, func(_ string, until time.Time) bool { return time.Now().After(until) })
	l.pausedUntil[host] = time.Now().Add(wait)
}

func (l *limits) pauseLeft(host string) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Until(l.pausedUntil[host])
}

func (l *limits) join(key ownersHost) *hostLimit {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.hosts[key] == nil {
		l.hosts[key] = &hostLimit{slots: make(chan struct{}, requestsPerHost)}
	}
	l.hosts[key].users++
	return l.hosts[key]
}

func (l *limits) leave(key ownersHost) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hosts[key].users--
	if l.hosts[key].users == 0 {
		delete(l.hosts, key)
	}
}
