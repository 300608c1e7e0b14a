package deliver

import (
	"net/http"
	"time"
)

// slowFailure is how long a failure must take before it is put down to a time limit on the way to
// the receiver. Gateways and serverless hosts have limits of a few seconds and up.
const slowFailure = 2 * time.Second

// A refusal says whether the body of a request could be why it failed.
type refusal uint8

const (
	// notRefused is a success, or a failure that is only to be retried: the request was never sent,
	// or the answer is about the endpoint, or it asks for a wait.
	notRefused refusal = iota

	// explicitRefusal is an answer that receivers use for an event that they cannot take.
	explicitRefusal

	// ambiguousRefusal is any other failure. Usually the cause is an outage or a wrong key, but it
	// can be a firewall that dislikes one event, or a handler that crashes or hangs on it.
	ambiguousRefusal
)

func (a answer) refusal() refusal {
	if a.advice.Gone != "" {
		return notRefused
	}
	switch a.Status {
	case http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusInternalServerError:
		return explicitRefusal
	case http.StatusGone, http.StatusRequestEntityTooLarge, http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return notRefused
	case 0:
		if a.inconclusive {
			return notRefused
		}
		return ambiguousRefusal
	}
	if a.Status < http.StatusBadRequest || a.retryAfter > 0 {
		return notRefused
	}
	return ambiguousRefusal
}

// timedOut reports whether the receiver seems to have run out of time, so that a smaller batch might
// succeed.
func (a answer) timedOut() bool {
	if a.refusal() != ambiguousRefusal {
		return false
	}
	switch a.Status {
	case http.StatusRequestTimeout, http.StatusGatewayTimeout:
		return true
	case 0, http.StatusBadGateway:
		return a.expired || a.Duration >= slowFailure
	}
	return false
}
