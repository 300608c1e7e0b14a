package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/hookd/hookd/internal/cluster/stream"
	"github.com/hookd/hookd/internal/state"
)

// Migrate moves the database in a stopped hookd's folder into a cluster that has no subscription, key or set.
// It works on a copy, because opening a database of an older format changes it. It returns how many events were queued.
func Migrate(ctx context.Context, data string, o NATS) (queued uint64, err error) {
	scratch, err := os.MkdirTemp("", "hookd-migrate-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(scratch)
	db, err := state.OpenCopy(data, filepath.Join(scratch, "single"))
	if err != nil {
		return 0, err
	}
	defer db.Close()
	conn, err := stream.Connect(o.Options)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	s, err := openShared(ctx, conn, o)
	if err != nil {
		return 0, err
	}
	var at position
	for err = stream.ErrConflict; errors.Is(err, stream.ErrConflict); { // Nodes that are running keep moving their cursor.
		at, err = s.claimLog(ctx, filepath.Join(scratch, "cluster"))
	}
	if err == nil {
		err = s.breakLease(ctx, readerLease) // A reader with nothing to commit would not notice the claim.
	}
	if err == nil {
		err = s.moveIn(ctx, db, at)
	}
	return db.Usage().Queued, err
}

// claimLog ends the log of an empty cluster with a commit that fits no copy, so that each node waits for the snapshot.
func (s *shared) claimLog(ctx context.Context, folder string) (at position, err error) {
	after, err := s.endOfEmptyLog(ctx, folder)
	if err != nil {
		return at, err
	}
	at.id = rand.Text()
	at.seq, err = s.put(ctx, s.subject(commitsSubject), after, encode(&commitPart{ID: at.id, After: afterMigration}))
	return at, err
}

func (s *shared) endOfEmptyLog(ctx context.Context, folder string) (uint64, error) {
	log, err := s.openCopy(ctx, folder, state.Options{})
	if errors.Is(err, errMigrated) { // An earlier migration got no further than its claim.
		last, err := s.log.Last(ctx, s.subject(commitsSubject))
		return last.Seq, err
	} else if err != nil {
		return 0, err
	}
	defer log.db.Close()
	if !log.db.IsEmpty() {
		return 0, fmt.Errorf("the cluster %q already has subscriptions, keys or sets: delete them, or choose another --nats-prefix", s.Prefix)
	}
	return log.seen, nil
}

func (s *shared) moveIn(ctx context.Context, db *state.DB, at position) error {
	_, lastReport, err := s.reports.Size(ctx)
	if err != nil {
		return err
	}
	// The file may be a backup of another cluster.
	err = db.Update(func(c *state.Change) {
		c.PutShares(&state.Shares{})
		c.PutReportsRead(&state.ReportsRead{Seq: lastReport})
	})
	if err == nil {
		err = db.Apply(at.String())
	}
	if err != nil {
		return err
	}
	made, replaced, err := s.upload(ctx, db)
	if err != nil {
		return fmt.Errorf("upload the database (it is safe to run this again): %w", err)
	}
	return s.deleteReplaced(ctx, made, replaced)
}
