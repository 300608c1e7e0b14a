package identity

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/sony/gobreaker/v2"
)

const (
	outageAfter = 5           // failed look-ups in a row
	probeEvery  = time.Second // during an outage
)

// plainPLC is a did:plc with nothing in it that a server or a firewall could object to. A failure for
// any other DID may be that DID's own fault, and a stranger must not be able to fake an outage with it.
var plainPLC = regexp.MustCompile(`^did:plc:[a-z0-9]{1,64}$`)

// A directoryBreaker notices an outage of the PLC directory. It then lets one look-up through at a
// time, and fails the others at once.
type directoryBreaker struct {
	breaker   *gobreaker.CircuitBreaker[*Identity]
	lastError atomic.Pointer[error]
}

func newDirectoryBreaker(log *slog.Logger) *directoryBreaker {
	d := &directoryBreaker{}
	d.breaker = gobreaker.NewCircuitBreaker[*Identity](gobreaker.Settings{
		Timeout:      probeEvery,
		ReadyToTrip:  func(c gobreaker.Counts) bool { return c.ConsecutiveFailures >= outageAfter },
		IsSuccessful: func(err error) bool { return err == nil || errors.Is(err, ErrNotFound) },
		IsExcluded:   func(err error) bool { return err != nil && !errors.Is(err, ErrNotFound) && !errors.Is(err, ErrOutage) },
		OnStateChange: func(_ string, from, to gobreaker.State) {
			if from == gobreaker.StateClosed {
				log.Warn("the PLC directory is failing; events that need a key from it will wait", "error", *d.lastError.Load())
			} else if to == gobreaker.StateClosed {
				log.Info("the PLC directory is answering again")
			}
		},
	})
	return d
}

// call runs fetch, which asks the directory for did, unless the directory is being left alone.
func (d *directoryBreaker) call(did string, fetch func() (*Identity, error)) (*Identity, error) {
	id, err := d.breaker.Execute(func() (*Identity, error) {
		id, err := fetch()
		if err == nil || errors.Is(err, ErrNotFound) || errors.Is(err, context.Canceled) || !plainPLC.MatchString(did) {
			return id, err
		}
		d.lastError.Store(&err)
		return nil, fmt.Errorf("%w: %w", ErrOutage, err)
	})
	if errors.Is(err, gobreaker.ErrOpenState) || errors.Is(err, gobreaker.ErrTooManyRequests) {
		return nil, fmt.Errorf("%w: the PLC directory is failing: %s", ErrOutage, (*d.lastError.Load()).Error())
	}
	return id, err
}
