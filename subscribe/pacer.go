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

	// So many connections in a row may carry events and end at once before redialling slows down.
	maxBrief = 20
)

// A pacer decides how long to wait between connections.
type pacer struct {
	failures int // in a row
	brief    int // connections in a row that ended within firstWait
}

func (p *pacer) after(c *connection, err error) time.Duration {
	if p.brief++; c.lasted >= firstWait {
		p.brief = 0
	}
	if p.failures++; c.progressed || c.lasted >= healthyAfter {
		p.failures = 0
	}
	quick := p.failures == 0 || p.failures < maxStrikes && urgent(err)
	if quick && p.brief <= maxBrief {
		return backoff.Wait(1, quickWait, longestWait)
	}
	wait := backoff.Wait(p.failures, firstWait, longestWait)
	if refused, ok := errors.AsType[*statusError](err); ok {
		return max(wait, refused.retryAfter)
	}
	return wait
}

// urgent reports whether the host is up and the next connection will go differently.
func urgent(err error) bool {
	_, badFrame := errors.AsType[rejection](err)
	return badFrame || errors.Is(err, errTrialWorked) || errors.Is(err, errLongHistory) || isHostError(err, futureCursor)
}
