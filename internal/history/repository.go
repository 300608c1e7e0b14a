package history

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/atproto/pds"
	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/engine"
	"github.com/hookd/hookd/internal/state"
)

const (
	// keepDownloadFor is how long a download stays on disk for a receiver that takes nothing.
	keepDownloadFor = time.Minute
	// eventOverhead is about how many bytes an event's JSON adds to its record.
	eventOverhead = 400
)

// doJob takes one account's job as far as it can go now. It returns only the database's errors.
func (r *runner) doJob(ctx context.Context, scope state.Scope) error {
	for ctx.Err() == nil && r.Registry.ByNumber(r.number) != nil {
		j, err := r.DB.Job(scope)
		switch {
		case err != nil:
		case j.Phase == state.Releasing:
			err = r.release(ctx, scope)
		case j.Task == state.NoTask || j.NextAt.After(time.Now()):
			return nil
		default:
			err = r.tryDownload(ctx, j)
		}
		if err != nil && !errors.Is(err, engine.ErrStale) {
			return err
		}
	}
	return nil
}

// tryDownload makes one attempt at a job, and tells the engine if it fails.
func (r *runner) tryDownload(ctx context.Context, j *state.Job) error {
	send := r.sendRepository
	if j.Task == state.PastLabels {
		send = r.sendPastLabels
	}
	err := send(ctx, j)
	if err == nil || ctx.Err() != nil || errors.Is(err, engine.ErrStale) || errors.Is(err, errReceiverStalled) {
		return nil
	}
	if busy, ok := errors.AsType[pds.BusyError](err); ok {
		return r.Engine.Postpone(j, busy.Wait)
	}
	absent, isAbsent := errors.AsType[pds.AbsentError](err)
	return r.Engine.FailJob(j, engine.Failure{Err: err, Absent: isAbsent, Status: absent.Status, UnknownDID: errors.Is(err, identity.ErrNotFound)})
}

func (r *runner) sendRepository(ctx context.Context, j *state.Job) error {
	if err := r.waitForReceiver(ctx, 0); err != nil {
		return err
	}
	if err := r.Engine.BeginDownload(j); err != nil {
		return err
	}
	s := r.Registry.ByNumber(r.number)
	if s == nil {
		return engine.ErrStale
	}
	repo, err := r.openRepository(ctx, s.Owner, j)
	if err != nil {
		return err
	}
	defer repo.close()
	if needed := max(j.Through, j.Rev); repo.rev < needed {
		return fmt.Errorf("the PDS is at rev %s, behind %s", repo.rev, needed)
	}
	wanted := r.keysSince(j)
	if j.Task == state.Repair {
		if err := r.waitForLiveCommit(ctx, j.DID, repo.rev); err != nil {
			return err
		}
		if wanted, err = keysToRepair(repo, j.Since); err != nil {
			return err
		}
	}
	return r.sendRecords(ctx, j, repo, wanted)
}

// A repository is a verified download.
type repository struct {
	rev string
	// walk visits the records after a path. If another node has the download, it can be called only once, with the job's After.
	walk  func(after string, visit func(path string, cid, record []byte) error) (missing int, err error)
	close func()
}

// openRepository keeps repairs on this node, because they are small and are walked twice.
func (r *runner) openRepository(ctx context.Context, owner string, j *state.Job) (*repository, error) {
	if r.OtherNode != nil && j.Task != state.Repair {
		if node := r.OtherNode(j.DID); node != nil {
			return openRemote(ctx, node, owner, j)
		}
	}
	repo, closeRepo, err := r.downloads.open(ctx, owner, downloadKey{j.DID, j.Since}, j.AskedAt)
	if err != nil {
		return nil, err
	}
	return &repository{repo.Rev, repo.Walk, closeRepo}, nil
}

// keysSince chooses the record keys that a backfill's `since` lets through.
func (r *runner) keysSince(j *state.Job) func(rkey string) bool {
	var since string
	if s := r.Registry.ByNumber(r.number); s != nil && s.Backfill != nil && !s.Backfill.Since.IsZero() && (j.FirstHistory || !s.BackfillsFromJetstream()) {
		since = syntax.TID(s.Backfill.Since, 0)
	}
	return func(rkey string) bool { return rkey >= since || !syntax.IsTID(rkey) }
}

// keysToRepair chooses the record keys that a repair sends.
//
// The PDS was asked only for what changed since a rev. Some servers send everything all the same, and after a
// migration every record looks changed, but a bot must not get old records in bulk. So unless the download is
// plainly a small part of the repository, only the keys that are dated after the rev are sent.
func keysToRepair(repo *repository, since string) (func(rkey string) bool, error) {
	const maxOtherKeys = 100
	isNew := func(rkey string) bool { return syntax.IsTID(rkey) && rkey > since }
	var otherKeys int
	var anyOld bool
	missing, err := repo.walk("", func(path string, _, _ []byte) error {
		if _, rkey, _ := strings.Cut(path, "/"); !isNew(rkey) {
			otherKeys, anyOld = otherKeys+1, anyOld || syntax.IsTID(rkey)
		}
		return nil
	})
	onlyChanges := otherKeys <= maxOtherKeys && (missing > 0 || !anyOld)
	return func(rkey string) bool { return onlyChanges || isNew(rkey) }, err
}

// waitForLiveCommit gives an account's commits up to a rev a moment to arrive live, in case they are on their way.
func (s *service) waitForLiveCommit(ctx context.Context, did, rev string) error {
	for deadline := time.Now().Add(2 * time.Second); time.Now().Before(deadline); {
		if head, err := s.DB.Head(did); err != nil || head.Rev >= rev {
			return err
		}
		if err := backoff.Sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

func (r *runner) sendRecords(ctx context.Context, j *state.Job, repo *repository, wanted func(rkey string) bool) error {
	chunk, size := engine.Chunk{Rev: repo.rev}, 0
	queue := func() error {
		if err := r.waitForReceiver(ctx, keepDownloadFor); err != nil {
			return err
		}
		err := r.Engine.QueueRecords(j, chunk)
		chunk.Records, size = chunk.Records[:0], 0
		return err
	}
	missing, err := repo.walk(j.After, func(path string, cid, record []byte) error {
		s := r.Registry.ByNumber(r.number)
		if s == nil {
			return engine.ErrStale
		}
		collection, rkey, _ := strings.Cut(path, "/")
		if !syntax.IsNSID(collection) || !syntax.IsRecordKey(rkey) || !wanted(rkey) {
			return ctx.Err()
		}
		m, err := r.Engine.Match(ctx, s, engine.RecordEvent(j.DID, repo.rev, collection, rkey, cid, record))
		if err != nil || !m.Matches {
			return ctx.Err()
		}
		m.Event.CID, m.Event.Record = bytes.Clone(cid), bytes.Clone(record) // Walk reuses their memory.
		chunk.Records, size = append(chunk.Records, m), size+len(record)+eventOverhead
		if size < engine.ChunkBytes {
			return nil
		}
		return queue()
	})
	if err != nil {
		return err
	}
	if missing > 0 && j.Task != state.Repair {
		return fmt.Errorf("the PDS left %d blocks out of the repository", missing)
	}
	chunk.Last = true
	return queue()
}
