package backfill

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/chain"
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/subs"
	"github.com/hookd/hookd/internal/syntax"
	"github.com/hookd/hookd/match"
	"github.com/hookd/hookd/store"
	"github.com/hookd/hookd/verify"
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

// selection decides which records to send, by their keys.
func (r *runner) selection(ctx context.Context, p pair, j *job, repo *verify.Repo) (keep func(rkey string) bool, err error) {
	s := r.Registry.ByNumber(p.number)
	if j.Task != fillIn {
		if j.History && s != nil && s.Backfill != nil && !s.Backfill.Since.IsZero() {
			since := syntax.TID(s.Backfill.Since, 0)
			return func(rkey string) bool { return !syntax.IsTID(rkey) || rkey >= since }, nil
		}
		return func(string) bool { return true }, nil
	}
	r.awaitFirehose(ctx, p.did, repo.Rev)

	// Some servers ignore `since`, and after a migration all records look new. A bot must not get them in bulk.
	const mostDoubtful = 100
	isNew := func(rkey string) bool { return syntax.IsTID(rkey) && rkey > j.Since }
	var doubtful int
	var dated bool
	missing, err := repo.Walk("", func(path string, _, _ []byte) error {
		if _, rkey, _ := strings.Cut(path, "/"); !isNew(rkey) {
			doubtful, dated = doubtful+1, dated || syntax.IsTID(rkey)
		}
		return nil
	})
	trusted := doubtful <= mostDoubtful && (missing > 0 || !dated)
	return func(rkey string) bool { return trusted || isNew(rkey) }, err
}

// awaitFirehose gives commits that are already on their way a moment to arrive live.
func (b *Backfiller) awaitFirehose(ctx context.Context, did, rev string) {
	for deadline := time.Now().Add(2 * time.Second); time.Now().Before(deadline); {
		var head chain.Head
		b.Store.View(func(tx *store.Tx) { head = chain.Load(tx, did) })
		if head.Rev >= rev || backoff.Sleep(ctx, 50*time.Millisecond) != nil {
			return
		}
	}
}

func (r *runner) sendRecords(ctx context.Context, p pair, j *job, repo *verify.Repo, keep func(rkey string) bool) error {
	s := r.Registry.ByNumber(p.number)
	if s == nil {
		return errCalledOff
	}
	template := event.Event{Event: match.Event{
		Kind: event.KindCommit, Operation: event.Create, DID: []byte(p.did), Rev: []byte(repo.Rev),
		Time: event.Timestamp(syntax.TIDTime(repo.Rev)), Proof: event.ProofSigned,
	}}
	if j.Task == resync {
		template.Salt = j.Salt
	}
	if j.Task == fillIn || j.Rev != "" && j.Rev < repo.Rev {
		// Older live events may follow these records, and the last of them must not look like a repeat.
		template.Salt += "ahead"
	}
	c := chunk{pair: p, rev: repo.Rev}
	flush := func() error {
		if err := r.awaitRoom(ctx, keepDownloadFor); err != nil {
			return err
		}
		err := r.change(p, j, func(tx *store.Tx, s *subs.Subscription, j *job) { r.queueChunk(tx, s, j, &c) })
		c.events, c.bytes = c.events[:0], 0
		return err
	}
	missing, err := repo.Walk(j.After, func(path string, cid, record []byte) error {
		collection, rkey, _ := strings.Cut(path, "/")
		e := template
		e.Collection, e.RKey, e.CID, e.Record = []byte(collection), []byte(rkey), cid, record
		if _, matches := s.Set().Match(&e.Event); !matches || !syntax.IsNSID(collection) || !syntax.IsRecordKey(rkey) || !keep(rkey) {
			return ctx.Err()
		}
		e.CID, e.Record = bytes.Clone(cid), bytes.Clone(record)
		if c.events, c.bytes, c.after = append(c.events, e), c.bytes+len(record)+envelopeBytes, path; c.bytes < chunkBytes {
			return nil
		}
		return flush()
	})
	if err != nil {
		return err
	}
	if missing > 0 && j.Task != fillIn {
		return fmt.Errorf("the PDS left %d blocks out of the repository", missing)
	}
	c.last = true
	return flush()
}

// envelopeBytes is about what an event's JSON adds to its record.
const envelopeBytes = 400

// A chunk is the records for one transaction.
type chunk struct {
	pair
	rev, after string
	events     []event.Event
	bytes      int
	last       bool
}

func (r *runner) queueChunk(tx *store.Tx, s *subs.Subscription, j *job, c *chunk) {
	if j.Rev == "" {
		// If a later download finishes the job, the live events since this rev still follow, and put right what it changed.
		j.Rev = c.rev
		r.setFloor(tx, c.pair, floor{rev: c.rev})
		if sync := syncEvent(c.did, c.rev); j.Task == resync && (!j.Unnamed || r.Router.Owes(tx, s, sync)) {
			sync.Salt = j.Salt
			r.Router.Send(tx, sync, c.number)
		}
	}
	var sent int64
	for i := range c.events {
		e := &c.events[i]
		if j.Task == fillIn {
			if rev, cid := lastSent(tx, c.pair, e); rev >= c.rev || bytes.Equal(cid, e.CID) {
				continue
			}
			noteSent(tx, c.pair, e)
		}
		if r.Router.Only(tx, s, e) {
			sent++
		}
	}
	if j.After = max(j.After, c.after); j.History {
		h := loadHistory(tx, c.number)
		h.Records += sent
		saveHistory(tx, c.number, h)
	}
	switch {
	case !c.last:
	case j.Task == fillIn && j.Through > j.Rev: // another hole opened meanwhile
		j.Since, j.Rev, j.After, j.NextAt = j.Rev, "", "", r.nextRepair(c.did, j.Through)
	default:
		*j = job{Phase: j.Phase.released(), Serial: j.Serial, Overflowed: j.Overflowed, Unnamed: j.Unnamed}
		if j.Phase == releasing {
			r.release(tx, s, c.pair, j)
		}
	}
}
