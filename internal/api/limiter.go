package api

import (
	"net/http"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// limiterKeys bounds a limiter's memory. The key that has been idle for longest is forgotten, and so gets a new allowance.
const limiterKeys = 10_000

// A limiter gives each key a minute's allowance, which refills evenly. Unlike x/time/rate, it can refund
// what was taken. So a caller can count only failures, and concurrent attempts still cannot pass the limit.
type limiter struct {
	perMinute int // 0 is unlimited
	what      string

	mu         sync.Mutex
	refilledAt *simplelru.LRU[string, time.Time] // when the allowance will be full again
}

func newLimiter(perMinute int, what string) *limiter {
	refilledAt, _ := simplelru.NewLRU[string, time.Time](limiterKeys, nil) // It fails only for a size below 1.
	return &limiter{perMinute: perMinute, what: what, refilledAt: refilledAt}
}

// take spends n of key's allowance, or spends nothing and returns a 429.
func (l *limiter) take(key string, n int) error {
	if l.perMinute <= 0 {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	full, _ := l.refilledAt.Get(key)
	if full.Before(now) {
		full = now
	}
	full = full.Add(time.Duration(n) * l.interval())
	if wait := full.Sub(now) - time.Minute; wait > 0 {
		p := refuse(http.StatusTooManyRequests, "the limit is %d %s a minute; try again in %d s", l.perMinute, l.what, seconds(wait))
		p.retryAfter = wait
		return p
	}
	l.refilledAt.Add(key, full)
	return nil
}

// refund undoes a take of one.
func (l *limiter) refund(key string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if full, ok := l.refilledAt.Peek(key); ok {
		l.refilledAt.Add(key, full.Add(-l.interval()))
	}
}

func (l *limiter) interval() time.Duration { return time.Minute / time.Duration(l.perMinute) }

// seconds rounds up.
func seconds(d time.Duration) int { return int((d + time.Second - 1) / time.Second) }
