package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hookd/hookd/internal/state"
)

// databaseFile is what package store calls the file in its folder.
const databaseFile = "hookd.db"

// openCopy returns the log of a local copy of the cluster's database, which is up to date. It fetches one if the folder
// has none. It deletes one that is of no use, and then returns an error, so that the next call fetches it.
func (s *shared) openCopy(ctx context.Context, folder string, o state.Options) (*commitLog, error) {
	fetched, err := s.fetchIfMissing(ctx, folder)
	if err != nil {
		return nil, err
	}
	db, err := state.Open(folder, o)
	if errors.Is(err, state.ErrDamaged) && !fetched {
		return nil, deleteIfStale(folder, errStaleCopy)
	} else if err != nil {
		return nil, fatal(err)
	}
	log := newCommitLog(s, db)
	if db.Usage().Damaged > 0 && !fetched {
		err = errStaleCopy
	} else {
		err = log.catchUp(ctx)
	}
	if err != nil {
		_ = db.Close()
		return nil, deleteIfStale(folder, err)
	}
	return log, nil
}

// deleteIfStale returns the error that ended the use of a copy, which must be closed.
func deleteIfStale(folder string, cause error) error {
	if errors.Is(cause, errStaleCopy) {
		if err := os.Remove(filepath.Join(folder, databaseFile)); err != nil {
			return fatal(err)
		}
	}
	return cause
}

func (s *shared) fetchIfMissing(ctx context.Context, folder string) (fetched bool, err error) {
	if _, err := os.Stat(filepath.Join(folder, databaseFile)); !errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	index, _, err := s.snapshotIndex(ctx)
	if err != nil || index.Current.Name == "" {
		return false, err
	}
	s.Log.Info("fetching the database from NATS", "bytes", index.Current.Bytes)
	return true, writeDatabase(folder, func(file io.Writer) error { return s.download(ctx, index.Current, file) })
}

// writeDatabase gives the file its name only when it is whole.
func writeDatabase(folder string, write func(io.Writer) error) error {
	path := filepath.Join(folder, databaseFile)
	err := os.MkdirAll(folder, 0o700)
	var file *os.File
	if err == nil {
		file, err = os.OpenFile(path+".new.tmp", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	}
	if err != nil {
		return fatal(fmt.Errorf("--data: %w", err))
	}
	defer os.Remove(file.Name())
	if err := errors.Join(write(file), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
