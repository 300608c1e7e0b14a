package pds

import (
	"context"
	"fmt"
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

	mu    sync.Mutex
	hosts map[string]*hostLimit // Only hosts that are in use or paused are kept.
}

type hostLimit struct {
	slots chan struct{}

	// limits.mu guards these.
	users       int
	pausedUntil time.Time
}

func newLimits() *limits {
	return &limits{slots: make(chan struct{}, requestsInAll), hosts: map[string]*hostLimit{}}
}

// acquire waits until a request to a host may be made. The caller calls release when the request has ended.
func (l *limits) acquire(ctx context.Context, host string) (release func(), err error) {
	h := l.join(host)
	select {
	case h.slots <- struct{}{}:
	case <-time.After(slotWait):
		l.leave(host)
		return nil, BusyError{slotWait}
	}
	releaseHost := func() {
		<-h.slots
		l.leave(host)
	}
	if wait := l.pauseLeft(h); wait > 0 {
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
	h := l.join(host) // The pause counts as a user, so that the host is not forgotten before it ends.
	time.AfterFunc(wait, func() { l.leave(host) })
	l.mu.Lock()
	defer l.mu.Unlock()
	h.pausedUntil = time.Now().Add(wait)
}

func (l *limits) pauseLeft(h *hostLimit) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Until(h.pausedUntil)
}

func (l *limits) join(host string) *hostLimit {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.hosts[host] == nil {
		l.hosts[host] = &hostLimit{slots: make(chan struct{}, requestsPerHost)}
	}
	l.hosts[host].users++
	return l.hosts[host]
}

func (l *limits) leave(host string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hosts[host].users--
	if l.hosts[host].users == 0 {
		delete(l.hosts, host)
	}
}
