package subscribe

import "errors"

const (
	// maxFailures is how often a position must fail before the stream tries to step over it.
	maxFailures = 3

	// noCursor asks for the live end.
	noCursor = -1
)

// probeSteps are the distances past a failing position that are tried in turn, before the live end.
var probeSteps = [...]int64{1, 2, 8, 64, 1024}

var errProbeWorked = errors.New("the host serves a later cursor, so this one gets a last try")

// positionFailures is what is known of the failures at the current position. Any progress clears it.
type positionFailures struct {
	badFrames   int  // connections that ended at a bad frame
	failures    int  // connections that the host ended, or let stall
	step        int  // index in probeSteps; past its end is the live end
	probeDue    bool // the next connection is a probe
	probeWorked bool // the last probe brought events
	eventsAhead bool // a probe has found events past the position, so the host is not merely quiet
}

// nextConnection chooses the cursor of the next connection.
func (r *run) nextConnection() *connection {
	c := &connection{run: r, cursor: r.seq, probe: r.atPosition.probeDue}
	switch {
	case r.rejoin, c.probe && r.atPosition.step == len(probeSteps):
		c.cursor = noCursor
	case c.probe:
		c.cursor += probeSteps[r.atPosition.step]
	case r.seq == 0:
		r.searching = true
	}
	c.mayRepeat = c.cursor != noCursor
	return c
}

// recordOutcome updates the position and its failures after a connection that ended with err.
func (r *run) recordOutcome(c *connection, err error) {
	at := &r.atPosition
	_, badFrame := errors.AsType[rejection](err)
	switch {
	case c.probe && !c.progressed:
		at.probeDue, at.probeWorked = false, errors.Is(err, errProbeWorked)
		if !at.probeWorked {
			at.step = (at.step + 1) % (len(probeSteps) + 1)
		}
	case isHostError(err, futureCursor):
		r.abandonCursor("the host's sequence is behind the cursor")
	case errors.Is(err, errLongHistory):
		r.abandonCursor(errLongHistory.Error())
	case badFrame:
		at.badFrames++
	case c.mayBeDueToCursor(err):
		at.failures++
		at.probeDue = at.failures >= maxFailures
		if errors.Is(err, errStalled) && !at.eventsAhead {
			// The host may only be quiet, and a cursor past its last event could hide the next ones.
			at.step = len(probeSteps)
		}
	}
}

// foundAhead notes that there are events past the position. If the live end showed it, the
// nearer cursors are tried next, since they would lose less.
func (at *positionFailures) foundAhead() {
	if !at.eventsAhead && at.step == len(probeSteps) {
		at.step = 0
	}
	at.eventsAhead = true
}

// mayBeDueToCursor reports whether asking for another cursor might have avoided err.
func (c *connection) mayBeDueToCursor(err error) bool {
	if refused, ok := errors.AsType[*statusError](err); ok {
		return refused.isBadRequest() && c.cursor != noCursor
	}
	switch {
	case !c.opened, isHostError(err, consumerTooSlow):
		return false
	case errors.Is(err, errStalled):
		return true
	}
	// Proxies hang up on idle connections, which says nothing about the next event.
	return c.progressed || c.lasted < healthyAfter
}

func (r *run) abandonCursor(cause string) {
	r.seq, r.beforeJump, r.atPosition = 0, 0, positionFailures{}
	r.rejoin, r.searching, r.pendingGap = true, false, cause
}
