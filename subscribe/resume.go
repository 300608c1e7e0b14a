package subscribe

import "errors"

const (
	maxStrikes = 3

	// noCursor asks for the live end.
	noCursor = -1
)

// trialSteps are the distances past a failing position that are tried in turn, before the live end.
var trialSteps = [...]int64{1, 2, 8, 64, 1024}

var errTrialWorked = errors.New("the host serves a later cursor, so this one gets a last try")

// An obstacle is what is known of failures at the current position. Any progress clears it.
type obstacle struct {
	badFrames int  // connections that ended at a bad frame
	failures  int  // connections that the host ended, or let stall
	step      int  // index in trialSteps; past its end is the live end
	trialDue  bool // the next connection is a trial
	proved    bool // the last trial brought events
	ahead     bool // a trial has found events past the position, so the host is not merely quiet
}

// plan chooses where the next connection starts.
func (r *run) plan() *connection {
	c := &connection{run: r, cursor: r.seq, trial: r.obstacle.trialDue}
	switch {
	case r.rejoin, c.trial && r.obstacle.step == len(trialSteps):
		c.cursor = noCursor
	case c.trial:
		c.cursor += trialSteps[r.obstacle.step]
	case r.seq == 0:
		r.searching = true
	}
	c.mayRepeat = c.cursor != noCursor
	return c
}

// learn draws the lessons of a connection that ended with err.
func (r *run) learn(c *connection, err error) {
	o := &r.obstacle
	_, badFrame := errors.AsType[rejection](err)
	switch {
	case c.trial && !c.progressed:
		o.trialDue, o.proved = false, errors.Is(err, errTrialWorked)
		if !o.proved {
			o.step = (o.step + 1) % (len(trialSteps) + 1)
		}
	case isHostError(err, futureCursor):
		r.abandonCursor("the host's sequence is behind the cursor")
	case errors.Is(err, errLongHistory):
		r.abandonCursor(errLongHistory.Error())
	case badFrame:
		o.badFrames++
	case c.blamesPosition(err):
		o.failures++
		o.trialDue = o.failures >= maxStrikes
		if errors.Is(err, errStalled) && !o.ahead {
			// The host may only be quiet, and a cursor past its last event could hide the next ones.
			o.step = len(trialSteps)
		}
	}
}

// foundAhead notes that there are events past the position. If the live end showed it, the
// nearer cursors are tried next, since they would lose less.
func (o *obstacle) foundAhead() {
	if !o.ahead && o.step == len(trialSteps) {
		o.step = 0
	}
	o.ahead = true
}

// blamesPosition reports whether asking for another cursor might have avoided err.
func (c *connection) blamesPosition(err error) bool {
	if refused, ok := errors.AsType[*statusError](err); ok {
		return refused.blamesRequest() && c.cursor != noCursor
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
	r.seq, r.beforeLeap, r.obstacle = 0, 0, obstacle{}
	r.rejoin, r.searching, r.hole = true, false, cause
}
