package api

import (
	"net/http"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// limiterKeys bounds a limiter's memory. The key idle for longest is forgotten, and so forgiven.
const limiterKeys = 10_000

// A limiter gives each key a minute's allowance, which refills evenly. Unlike x/time/rate it takes
// a token back after the fact, so that only failures count and yet concurrent ones cannot overdraw.
type limiter struct {
	perMinute int // 0 is unlimited
	what      string

	mu   sync.Mutex
	full *simplelru.LRU[string, time.Time] // when the allowance will be whole again
}

func newLimiter(perMinute int, what string) *limiter {
	full, _ := simplelru.NewLRU[string, time.Time](limiterKeys, nil) // fails only for a size below 1
	return &limiter{perMinute: perMinute, what: what, full: full}
}

// take spends n of key's allowance, or none of it and returns a 429.
func (l *limiter) take(key string, n int) error {
	if l.perMinute <= 0 {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	full, _ := l.full.Get(key)
	if full.Before(now) {
		full = now
	}
	full = full.Add(time.Duration(n) * l.interval())
	if wait := full.Sub(now) - time.Minute; wait > 0 {
		p := refuse(http.StatusTooManyRequests, "the limit is %d %s a minute; try again in %d s", l.perMinute, l.what, seconds(wait))
		p.retryAfter = wait
		return p
	}
	l.full.Add(key, full)
	return nil
}

// refund undoes a take of one.
func (l *limiter) refund(key string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if full, ok := l.full.Peek(key); ok {
		l.full.Add(key, full.Add(-l.interval()))
	}
}

func (l *limiter) interval() time.Duration { return time.Minute / time.Duration(l.perMinute) }

// seconds rounds up.
func seconds(d time.Duration) int { return int((d + time.Second - 1) / time.Second) }
