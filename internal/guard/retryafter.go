package guard

import (
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// A RateLimit-Reset above this is a Unix time, as atproto servers send it, and not a count of seconds.
const earliestUnixReset = 1e8

// RetryAfter is how long an answer asks its client to stay away, at most limit, or 0 if it does
// not say. It reads Retry-After, as seconds or a date, and failing that RateLimit-Reset.
func RetryAfter(h http.Header, now time.Time, limit time.Duration) time.Duration {
	return min(max(askedWait(h, now), 0), limit)
}

func askedWait(h http.Header, now time.Time) time.Duration {
	after := strings.TrimSpace(h.Get("Retry-After"))
	if n, ok := seconds(after); ok {
		return time.Duration(n) * time.Second
	}
	if date, err := http.ParseTime(after); err == nil {
		return date.Sub(now)
	}
	// Servers describe their window on every answer; it is a request to wait only once it is used up.
	if left, ok := seconds(h.Get("RateLimit-Remaining")); ok && left > 0 {
		return 0
	}
	n, _ := seconds(h.Get("RateLimit-Reset"))
	if n > earliestUnixReset {
		return time.Unix(n, 0).Sub(now)
	}
	return time.Duration(n) * time.Second
}

// seconds reads a whole number, cutting one that is too large to what a Duration can hold.
func seconds(s string) (int64, bool) {
	n, err := strconv.ParseUint(s, 10, 32)
	return int64(n), err == nil || errors.Is(err, strconv.ErrRange)
}
