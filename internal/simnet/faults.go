package simnet

import (
	"cmp"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// All stands for every key in Faults.Fail, Faults.Requests and PDS.Downloads.
const All = ""

// Faults counts the requests to one service and makes them go wrong. What a key is, usually a
// DID, depends on the service.
type Faults struct {
	requests counter

	mu         sync.Mutex
	delay      time.Duration
	failing    map[string]int
	throttled  int
	retryAfter time.Duration
	intercept  func(http.ResponseWriter, *http.Request) bool
}

// Delay makes every answer take this long.
func (f *Faults) Delay(d time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.delay = d
}

// Fail answers requests for key with an HTTP status, until it is called with 0.
func (f *Faults) Fail(key string, status int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.failing == nil {
		f.failing = map[string]int{}
	}
	f.failing[key] = status
}

// Throttle answers the next count requests with 429 and a Retry-After in whole seconds.
func (f *Faults) Throttle(count int, retryAfter time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.throttled, f.retryAfter = count, retryAfter
}

// Intercept shows each request to hook first, which may block, and returns true if it has answered.
func (f *Faults) Intercept(hook func(http.ResponseWriter, *http.Request) bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.intercept = hook
}

// Stall makes every request wait until resume is called. It takes the place of Intercept's hook.
func (f *Faults) Stall() (resume func()) {
	resumed := make(chan struct{})
	f.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		select {
		case <-resumed:
		case <-r.Context().Done():
		}
		return false
	})
	return func() { close(resumed) }
}

// Requests counts the requests for key so far, failed ones too.
func (f *Faults) Requests(key string) int { return f.requests.get(key) }

// shouldServe reports whether the request should be served. If not, it has been answered.
func (f *Faults) shouldServe(w http.ResponseWriter, r *http.Request, key string) bool {
	f.requests.add(key)
	f.mu.Lock()
	delay, hook, retryAfter := f.delay, f.intercept, f.retryAfter
	status := cmp.Or(f.failing[key], f.failing[All])
	throttled := f.throttled > 0
	f.throttled = max(0, f.throttled-1)
	f.mu.Unlock()

	switch {
	case !sleep(r.Context(), delay), hook != nil && hook(w, r):
	case throttled:
		w.Header().Set("Retry-After", strconv.Itoa(int(retryAfter.Seconds())))
		writeError(w, http.StatusTooManyRequests, "RateLimitExceeded", "")
	case status != 0:
		writeError(w, status, "SimulatedFailure", "")
	default:
		return true
	}
	return false
}

type counter struct {
	mu    sync.Mutex
	total int
	byKey map[string]int
}

func (c *counter) add(key string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byKey == nil {
		c.byKey = map[string]int{}
	}
	c.total++
	c.byKey[key]++
}

func (c *counter) get(key string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if key == All {
		return c.total
	}
	return c.byKey[key]
}
