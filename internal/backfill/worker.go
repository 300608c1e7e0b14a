package backfill

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/subs"
	"github.com/hookd/hookd/store"
)

const (
	// patientFailures is how often an account's first fetch may fail before its live events go ahead without it.
	patientFailures = 5
	// fillInFailures adds up to about three days.
	fillInFailures = 80
	// keepDownloadFor is how long a download stays on disk for a receiver that takes nothing.
	keepDownloadFor = time.Minute
)

// work takes one account's job as far as it can go now.
func (r *runner) work(ctx context.Context, p pair) {
	for ctx.Err() == nil && r.Store.Err() == nil {
		var j *job
		r.Store.View(func(tx *store.Tx) { j = loadJob(tx, p) })
		due := j.Task != nothing && !j.NextAt.After(time.Now())
		var err error
		switch {
		case j.Phase == releasing:
			err = r.change(p, j, func(tx *store.Tx, s *subs.Subscription, j *job) { r.release(tx, s, p, j) })
		case !due:
			return
		default:
			if err = r.awaitRoom(ctx, 0); err == nil {
				err = r.fetch(ctx, p, j)
			}
		}
		if errors.Is(err, errCalledOff) {
			return
		}
		if err != nil && ctx.Err() == nil && !errors.Is(err, errNoRoom) {
			_ = r.change(p, j, func(tx *store.Tx, s *subs.Subscription, j *job) { r.fail(tx, s, p, j, err) })
		}
	}
}

// change edits a job in a transaction, unless it has started over since it was read, and leaves the result in *j.
func (r *runner) change(p pair, j *job, edit func(*store.Tx, *subs.Subscription, *job)) error {
	result := errCalledOff
	err := r.Store.Update(func(tx *store.Tx) {
		if s, current := r.Registry.ByNumber(p.number), loadJob(tx, p); s != nil && current.Serial == j.Serial {
			edit(tx, s, current)
			saveJob(tx, p, current)
			*j, result = *current, nil
		}
	})
	return errors.Join(err, result)
}

// release passes on a chunk of held events. One of them may call for the repository again, which holds the rest.
func (r *runner) release(tx *store.Tx, s *subs.Subscription, p pair, j *job) {
	saveJob(tx, p, j)
	empty := r.takeHeld(tx, p, func(e *event.Event) bool {
		if r.admit(tx, s, e) {
			r.Router.Only(tx, s, e)
		}
		*j = *loadJob(tx, p)
		return j.Phase == releasing
	})
	if !empty {
		return
	}
	overflowed := j.Overflowed
	if j.Phase, j.Overflowed = flowing, false; overflowed && s.Backfill != nil {
		saveJob(tx, p, j)
		r.askResync(tx, p, "", time.Now().String())
		*j = *loadJob(tx, p)
	}
}

func (r *runner) fail(tx *store.Tx, s *subs.Subscription, p pair, j *job, err error) {
	j.AskedAt = time.Now()
	if busy, ok := errors.AsType[busyError](err); ok {
		if j.NextAt = time.Now().Add(busy.wait); !j.History && j.Rev == "" {
			j.Phase = j.Phase.released()
		}
		return
	}
	j.Failures++
	j.Error, j.NextAt = syntax.Clean(err.Error(), 300), time.Now().Add(backoff.Wait(j.Failures, time.Second, time.Hour))
	if j.Failures == 1 {
		r.Log.Warn("a repository could not be fetched; it will be tried again", "subscription", s.ID, "did", p.did, "error", j.Error)
	}
	if j.History && j.Phase == holding && j.Failures < patientFailures && !errors.Is(err, errAbsent) {
		return
	}
	j.Phase = j.Phase.released()
	switch {
	case !s.Live():
		j.Task = nothing // the row stays, to report the error
	case j.Task == fillIn && j.Failures >= fillInFailures:
		j.Task, j.Error = nothing, ""
	case j.Unnamed && j.Failures >= patientFailures:
		j.Task, j.Error = nothing, ""
		r.giveUp(tx, p)
	case j.Task != fillIn: // live events now go ahead, so the records must come after a sync
		j.Task, j.Salt = resync, time.Now().String()
	}
}

func (r *runner) fetch(ctx context.Context, p pair, j *job) error {
	if j.Task != fillIn && j.Phase == flowing {
		if err := r.change(p, j, func(tx *store.Tx, _ *subs.Subscription, j *job) {
			if j.Task != nothing {
				j.Phase = holding
				j.start(tx, p)
			}
		}); err != nil || j.Task == nothing {
			return err
		}
	}
	repo, done, err := r.shelf.open(ctx, request{p.did, j.Since}, j.AskedAt)
	if err != nil {
		return err
	}
	defer done()
	if repo.Rev < max(j.Through, j.Rev) {
		return fmt.Errorf("the PDS is at rev %s, behind %s", repo.Rev, max(j.Through, j.Rev))
	}
	keep, err := r.selection(ctx, p, j, repo)
	if err != nil {
		return err
	}
	return r.sendRecords(ctx, p, j, repo, keep)
}
