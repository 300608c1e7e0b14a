package guard

import (
	"net/http"
	"testing"
	"time"
)

var noon = time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC) // 1767355200

func asked(after, reset, remaining string) time.Duration {
	return RetryAfter(http.Header{"Retry-After": {after}, "Ratelimit-Reset": {reset}, "Ratelimit-Remaining": {remaining}}, noon, time.Hour)
}

func TestRetryAfter(t *testing.T) {
	for _, c := range []struct {
		after, reset, remaining string
		want                    time.Duration
	}{
		{},
		{after: " 120 ", want: 2 * time.Minute},
		{after: "99999999999999999999999", want: time.Hour},
		{after: "-5"},
		{after: "soon"},
		{after: "Fri, 02 Jan 2026 12:00:30 GMT", want: 30 * time.Second},
		{after: "Friday, 02-Jan-26 12:00:30 GMT", want: 30 * time.Second},
		{after: "Fri, 02 Jan 2026 11:00:00 GMT"},
		{after: "Fri, 31 Dec 9999 00:00:00 GMT", want: time.Hour},
		{after: "5", reset: "60", want: 5 * time.Second},
		{reset: "60", want: time.Minute},
		{reset: "1767355290", remaining: "0", want: 90 * time.Second},
		{reset: "1767355290", remaining: "7"},
	} {
		if got := asked(c.after, c.reset, c.remaining); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func FuzzRetryAfter(f *testing.F) {
	f.Add("Fri, 02 Jan 2026 12:00:30 GMT", "1767355290", "0")
	f.Fuzz(func(t *testing.T, after, reset, remaining string) {
		if got := asked(after, reset, remaining); got < 0 || got > time.Hour {
			t.Errorf("got %v", got)
		}
	})
}
