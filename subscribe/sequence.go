package subscribe

import (
	"bytes"
	"errors"
	"time"
)

const (
	// Numbers may skip, so a first event must be more than this far past the cursor to prove a gap.
	farAhead = 1000

	// A step larger than hugeJump may be a mistake, after which the host can return to its old numbering.
	hugeJump = 1_000_000

	// The search of a host's history for the moment that listening began is given up past these.
	maxSearchFrames = 200_000
	maxSearchTime   = 10 * time.Second

	// History comes without pauses, so a frame after this much silence is new, whatever its date.
	historyPause = 30 * time.Second
)

var errLongHistory = errors.New("there was no cursor yet, and the host's history is too long to search")

// A search is one connection's progress through frames that predate listening.
type search struct {
	frames int
	lastAt time.Time
}

// sequenced handles a frame that has a sequence number. fault is what Parse thought of its
// content, and previous is the sequenced frame before it on this connection.
func (c *connection) sequenced(f *Frame, fault error, previous []byte) error {
	if isNext, err := c.order(f, previous); !isNext {
		return err
	}
	if f.Seq-c.seq > hugeJump && c.seq != 0 {
		c.beforeJump = c.seq
	}
	c.seq, c.progressed = f.Seq, true
	c.atPosition = positionFailures{}
	if c.searching {
		if old, err := c.predatesListening(f); old {
			return err
		}
		c.searching = false
	}

	if c.pendingGap != "" {
		end := time.Now()
		if sent, ok := parseTime(f.Time); ok && sent.Before(end) {
			end = sent
		}
		if err := c.reportGap(end); err != nil {
			return err
		}
	}
	if fault != nil {
		c.reject(fault)
	} else if f.Withheld {
		c.reject(errWithheld)
	}
	c.countFrame(f)
	return fromCallback(c.OnFrame(f))
}

// order reports whether f is the stream's next event, and sets pendingGap if events may be missing before it.
func (c *connection) order(f *Frame, previous []byte) (isNext bool, err error) {
	if !c.started {
		c.started = true
		return c.orderFirst(f.Seq)
	}
	if f.Seq > c.seq {
		return true, nil
	}
	repeat := bytes.Equal(f.Raw, previous)
	switch {
	case repeat && c.mayRepeat:
		c.mayRepeat = false
		return false, nil
	case c.returnsFromJump(f.Seq):
		return true, nil
	case repeat && c.atPosition.badFrames+1 >= maxFailures:
		c.reject(errOutOfOrder)
		return false, nil // stepping over a copy loses nothing
	}
	// A lower number is accepted in the end. If the host has reset its numbering, skipping such frames would skip all.
	err = c.stepOver(errOutOfOrder)
	return err == nil, err
}

// orderFirst is order for a connection's first event, which shows where the host really resumed.
func (c *connection) orderFirst(seq int64) (isNext bool, err error) {
	switch {
	case seq == c.seq:
		return false, nil
	case seq == c.seq+1:
	case c.probe && !c.atPosition.probeWorked:
		if seq > c.seq {
			c.atPosition.foundAhead()
		}
		return false, errProbeWorked
	case c.probe:
		c.pendingGap = "stepped over a position that the host kept failing at"
	case c.seq == 0, seq == c.beforeJump+1 && c.returnsFromJump(seq):
	case seq < c.seq:
		c.pendingGap = "the host's sequence numbers went back"
	case seq-c.seq > farAhead && !c.Labels: // a labeler's replay leaves out superseded labels
		c.pendingGap = "the host resumed far ahead of the cursor"
	}
	return true, nil
}

// returnsFromJump reports whether seq carries on the numbering from before a huge jump, and if
// so forgets the jump.
func (c *connection) returnsFromJump(seq int64) bool {
	if c.beforeJump == 0 || seq <= c.beforeJump || c.seq-seq <= hugeJump/2 {
		return false
	}
	c.beforeJump = 0
	return true
}

// predatesListening reports whether f is history that nobody asked for.
func (c *connection) predatesListening(f *Frame) (old bool, err error) {
	now := time.Now()
	if now.Sub(c.search.lastAt) >= historyPause {
		return false, nil
	}
	if sent, ok := parseTime(f.timestamp()); ok {
		// Hosts write times to the millisecond.
		if !sent.Before(c.listened.Truncate(time.Millisecond)) {
			return false, nil
		}
		c.pendingGap = "" // whatever was missed before this frame is older still
	}
	c.search.frames++
	c.search.lastAt = now
	if c.search.frames > maxSearchFrames || now.Sub(c.began) > maxSearchTime {
		return true, errLongHistory
	}
	return true, nil
}
