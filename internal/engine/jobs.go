package engine

import (
	"bytes"
	"errors"
	"time"

	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
)

// Package history reports to the methods in this file as it works through a job. Each takes the job as it was
// last read, and leaves it as it now is.

const (
	// failuresBeforeRelease is how often an account's first download may fail before its live events go ahead.
	failuresBeforeRelease = 5
	// maxRepairFailures adds up to about three days of waits.
	maxRepairFailures = 80
)

// ErrStale means that the subscription has changed since the work began, so that the work is no longer wanted.
var ErrStale = errors.New("the subscription has changed")

func (e *Engine) updateJob(j *state.Job, edit func(*state.Change, *subscription.Subscription, *state.Job)) error {
	stale := ErrStale
	err := e.db.Update(func(c *state.Change) {
		s, current := e.registry.ByNumber(j.Subscription), c.Job(j.Scope)
		if s == nil || current.Serial != j.Serial {
			return
		}
		edit(c, s, current)
		c.SetJob(current)
		if current.Phase == state.Releasing && !c.HasHeld(j.Scope) {
			e.endRelease(c, s, j.Scope)
			current = c.Job(j.Scope)
		}
		*j, stale = *current, nil
	})
	return errors.Join(err, stale)
}

// BeginDownload starts holding the account's live events, if the job sends a whole repository and they still pass.
func (e *Engine) BeginDownload(j *state.Job) error {
	if j.Task == state.Repair || j.Phase != state.Passing {
		return nil
	}
	err := e.updateJob(j, func(c *state.Change, _ *subscription.Subscription, j *state.Job) {
		if j.Task != state.NoTask {
			j.Phase = state.Holding
			startOver(c, j)
		}
	})
	if err == nil && j.Task == state.NoTask {
		return ErrStale
	}
	return err
}

// RecordEvent returns the event for one record of a repository that is at a rev.
func RecordEvent(did, rev, collection, rkey string, cid, record []byte) *event.Event {
	return &event.Event{Event: match.Event{
		Kind: event.KindCommit, Operation: event.Create, DID: []byte(did), Rev: []byte(rev), Time: event.Timestamp(syntax.TIDTime(rev)),
		Collection: []byte(collection), RKey: []byte(rkey), CID: cid, Record: record, Proof: event.ProofSigned,
	}}
}

// recordSalt returns what goes into the ids of the records that a job sends from a download at a rev.
func recordSalt(j *state.Job, rev string) (salt string) {
	if j.Task == state.Resync {
		salt = j.Salt
	}
	if j.Task == state.Repair || j.Rev < rev {
		// Older live events may follow the record, and the last of them must not have the same id as it.
		salt += "ahead"
	}
	return salt
}

// A Chunk is the next few matching records of a downloaded repository, in order of path.
type Chunk struct {
	Rev     string // The repository is at this rev.
	Records []Match
	Last    bool // No record follows.
}

// QueueRecords queues a chunk and records the job's progress with it, so that a restart resumes exactly.
func (e *Engine) QueueRecords(j *state.Job, chunk Chunk) error {
	return e.updateJob(j, func(c *state.Change, s *subscription.Subscription, j *state.Job) {
		if j.Rev == "" {
			e.beginSending(c, s, j, chunk.Rev)
		} else if covered := c.Coverage(j.Scope); j.Task != state.Repair && chunk.Rev != covered.RevAt(j.After+"\x00") {
			covered.SetRevAfter(j.After, chunk.Rev) // The job has gone on with a later download.
			c.SetCoverage(j.Scope, covered)
		}
		var queued int64
		for _, m := range chunk.Records {
			j.After = max(j.After, m.Event.Path())
			m.Event.Salt = recordSalt(j, chunk.Rev)
			if (j.Task != state.Repair || isNewsToRepair(c, s, m.Event)) && e.routeTo(c, s, m) {
				queued++
			}
		}
		if j.FirstHistory {
			p := c.Progress(s.Number)
			p.Records += queued
			c.SetProgress(s.Number, p)
		}
		switch {
		case !chunk.Last:
		case j.Task == state.Repair && j.Through > j.Rev: // Another gap has opened meanwhile.
			j.Since, j.Rev, j.After, j.NextAt = j.Rev, "", "", e.nextRepair(j.DID, j.Through)
		default:
			*j = state.Job{Scope: j.Scope, Phase: afterHolding(j.Phase), Serial: j.Serial, Overflowed: j.Overflowed, Unnamed: j.Unnamed}
		}
	})
}

func (e *Engine) beginSending(c *state.Change, s *subscription.Subscription, j *state.Job, rev string) {
	j.Rev = rev
	covered := state.Coverage{Rev: rev}
	if j.Task != state.Repair {
		covered.Source = wire.FromRepos
	}
	c.SetCoverage(j.Scope, covered)
	if j.ToldStatus != "" {
		e.tellStatus(c, s, j, "")
	}
	if j.HadLive && rev > j.Through {
		j.Task = state.Resync // The commits that this download covers may have deleted records that the receiver has.
	}
	if j.Task == state.Resync && (!j.Unnamed || e.getsSync(c, s, j.DID, rev)) {
		sync := newSync(j.DID, rev)
		sync.Salt = j.Salt
		e.enqueue(c, sync, nil, s.Number)
	}
}

// isNewsToRepair reports whether a repaired record has not been sent live meanwhile, and if so notes it as sent.
func isNewsToRepair(c *state.Change, s *subscription.Subscription, ev *event.Event) bool {
	if rev, cid := c.SentVersion(s.Number, ev.URI()); rev >= string(ev.Rev) || bytes.Equal(cid, ev.CID) {
		return false
	}
	c.SetSentVersion(s.Number, ev)
	return true
}

// Postpone puts off a download that hookd or the PDS has no room for just now. That does not count as a failure.
func (e *Engine) Postpone(j *state.Job, wait time.Duration) error {
	return e.updateJob(j, func(_ *state.Change, _ *subscription.Subscription, j *state.Job) {
		j.AskedAt, j.NextAt = time.Now(), time.Now().Add(wait)
		if !j.FirstHistory && j.Rev == "" {
			j.Phase = afterHolding(j.Phase)
		}
	})
}

// A Failure is why a repository could not be downloaded.
type Failure struct {
	Err        error
	Absent     bool   // The account has no repository to download, so there is no point in holding its live events.
	Status     string // This says why, as an account event would. It is empty if that is not known.
	UnknownDID bool   // The status rests on the directory's not having the DID.
}

// FailJob schedules another download, or gives the job up.
func (e *Engine) FailJob(j *state.Job, f Failure) error {
	return e.updateJob(j, func(c *state.Change, s *subscription.Subscription, j *state.Job) {
		j.Failures++
		j.AskedAt, j.NextAt = time.Now(), time.Now().Add(backoff.Wait(j.Failures, time.Second, time.Hour))
		j.Error = syntax.Clean(f.Err.Error(), maxErrorLength)
		if j.Failures == 1 {
			e.log.Warn("history could not be fetched; it will be tried again", "subscription", s.ID, "did", j.DID, "error", j.Error)
		}
		e.reportAbsent(c, s, j, f)
		if j.Task == state.PastLabels && s.Live() || j.FirstHistory && j.Phase == state.Holding && j.Failures < failuresBeforeRelease && !f.Absent {
			return
		}
		j.Phase = afterHolding(j.Phase)
		switch {
		case !s.Live():
			j.Task = state.NoTask // The job stays stored, so that its error can be shown.
		case j.Task == state.Repair && j.Failures >= maxRepairFailures:
			j.Task, j.Error = state.NoTask, ""
		case j.Unnamed && j.Failures >= failuresBeforeRelease:
			j.Task, j.Error = state.NoTask, ""
			e.giveUpResync(c, s, j.DID)
		case j.Task != state.Repair: // Live events now go ahead, so the records have to come after a sync event.
			j.Task, j.Salt = state.Resync, time.Now().String()
		}
	})
}
