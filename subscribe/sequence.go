package subscribe

import (
	"bytes"
	"errors"
	"time"
)

const (
	// Numbers may skip, so a first event must be more than this far past the cursor to prove a hole.
	farAhead = 1000

	// A step larger than this may be the host's mistake, which it can take back.
	hugeLeap = 1_000_000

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
	if fresh, err := c.order(f, previous); !fresh {
		return err
	}
	if f.Seq-c.seq > hugeLeap && c.seq != 0 {
		c.beforeLeap = c.seq
	}
	c.seq, c.progressed = f.Seq, true
	c.obstacle = obstacle{}
	if c.searching {
		if old, err := c.predatesListening(f); old {
			return err
		}
		c.searching = false
	}

	if c.hole != "" {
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

// order reports whether f is the stream's next event, noting any hole before it.
func (c *connection) order(f *Frame, previous []byte) (fresh bool, err error) {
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
	case c.returnsFromLeap(f.Seq):
		return true, nil
	case repeat && c.obstacle.badFrames+1 >= maxStrikes:
		c.reject(errOutOfOrder)
		return false, nil // stepping over a copy loses nothing
	}
	// Passing over low numbers would pass over everything after a reset, so they are followed.
	err = c.stepOver(errOutOfOrder)
	return err == nil, err
}

// orderFirst judges where the host really resumed.
func (c *connection) orderFirst(seq int64) (fresh bool, err error) {
	switch {
	case seq == c.seq:
		return false, nil
	case seq == c.seq+1:
	case c.trial && !c.obstacle.proved:
		if seq > c.seq {
			c.obstacle.foundAhead()
		}
		return false, errTrialWorked
	case c.trial:
		c.hole = "stepped over a position that the host kept failing at"
	case c.seq == 0, seq == c.beforeLeap+1 && c.returnsFromLeap(seq):
	case seq < c.seq:
		c.hole = "the host's sequence numbers went back"
	case seq-c.seq > farAhead && !c.Labels: // a labeler's replay leaves out superseded labels
		c.hole = "the host resumed far ahead of the cursor"
	}
	return true, nil
}

// returnsFromLeap reports whether seq carries on the numbering from before a huge leap, and if
// so forgets the leap.
func (c *connection) returnsFromLeap(seq int64) bool {
	if c.beforeLeap == 0 || seq <= c.beforeLeap || c.seq-seq <= hugeLeap/2 {
		return false
	}
	c.beforeLeap = 0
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
		c.hole = "" // whatever was missed before this frame is older still
	}
	c.search.frames++
	c.search.lastAt = now
	if c.search.frames > maxSearchFrames || now.Sub(c.began) > maxSearchTime {
		return true, errLongHistory
	}
	return true, nil
}
