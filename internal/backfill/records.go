package backfill

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/chain"
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/subs"
	"github.com/hookd/hookd/match"
	"github.com/hookd/hookd/store"
	"github.com/hookd/hookd/verify"
)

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
