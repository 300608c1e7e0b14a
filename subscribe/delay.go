package subscribe

import (
	"errors"
	"time"

	"github.com/hookd/hookd/internal/backoff"
)

const (
	quickWait     = 50 * time.Millisecond // after a healthy connection
	firstWait     = time.Second
	longestWait   = time.Minute
	maxRetryAfter = 10 * time.Minute

	// A connection that lasts this long was healthy, even if it carried nothing.
	healthyAfter = 20 * time.Second

	// maxBrief is how many connections in a row may carry events and end at once before redialling slows down.
	maxBrief = 20
)

// A reconnectDelay decides how long to wait between connections.
type reconnectDelay struct {
	failures int // connections in a row that were not healthy
	brief    int // connections in a row that ended within firstWait
}

func (d *reconnectDelay) after(c *connection, err error) time.Duration {
	d.brief++
	if c.lasted >= firstWait {
		d.brief = 0
	}
	d.failures++
	if c.progressed || c.lasted >= healthyAfter {
		d.failures = 0
	}
	quick := d.failures == 0 || d.failures < maxFailures && retrySoon(err)
	if quick && d.brief <= maxBrief {
		return backoff.Wait(1, quickWait, longestWait)
	}
	wait := backoff.Wait(d.failures, firstWait, longestWait)
	if refused, ok := errors.AsType[*statusError](err); ok {
		return max(wait, refused.retryAfter)
	}
	return wait
}

// retrySoon reports whether err shows that the host is up and that the next connection will go differently.
func retrySoon(err error) bool {
	_, badFrame := errors.AsType[rejection](err)
	return badFrame || errors.Is(err, errProbeWorked) || errors.Is(err, errLongHistory) || isHostError(err, futureCursor)
}
