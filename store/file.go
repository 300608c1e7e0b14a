package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const (
	fileName    = "hookd.db"
	version     = 1
	lockTimeout = 200 * time.Millisecond
)

var errForeign = errors.New("it is not a hookd database")

// openFile takes the file's lock, and writes nothing to a file that exists.
func openFile(dir string, maxBytes int64) (db *bolt.DB, err error) {
	path := filepath.Join(dir, fileName)
	if err = inspect(path); err == nil {
		defer readAhead(path)()
		db, err = bolt.Open(path, 0o600, &bolt.Options{
			Timeout:         lockTimeout,
			FreelistType:    bolt.FreelistMapType,
			NoFreelistSync:  true,                           // else every commit writes the whole list; Close writes it once
			InitialMmapSize: int(2 * min(maxBytes, 32<<30)), // remapping waits for every reader
		})
	}
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, fmt.Errorf("another hookd is using %s: stop it, or give this one its own --data folder", dir)
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("%w: user %d must be able to write to the --data folder", err, os.Getuid())
	case errors.Is(err, bolterrors.ErrInvalid):
		return nil, fmt.Errorf("open %s: %w", path, errForeign)
	case err != nil:
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	db.AllocSize = int(min(maxBytes/64, 16<<20))
	return db, nil
}

// readAhead brings the file into the page cache until it is stopped. After a crash bbolt visits every page to
// find the free ones, and would fetch them from the disk one at a time.
func readAhead(path string) (stop func()) {
	f, _ := os.Open(path) // a nil file only returns errors
	var reading sync.WaitGroup
	reading.Go(func() { _, _ = io.Copy(io.Discard, f) })
	return func() {
		_ = f.Close()
		reading.Wait()
	}
}

// inspect reads only the file's first pages. Opening it for writing may visit every page, and one that is
// missing would end the process with a bus error.
func inspect(path string) error {
	info, err := os.Stat(path)
	if err != nil || info.Size() == 0 {
		return nil // a new database, or a fault that opening it will report
	}
	db, err := bolt.Open(path, 0, &bolt.Options{ReadOnly: true, Timeout: lockTimeout})
	if err != nil {
		return err
	}
	defer db.Close()
	if info, err = os.Stat(path); err != nil { // again, now that nobody can be writing to it
		return err
	}
	return db.View(func(tx *bolt.Tx) error {
		if info.Size() < tx.Size() {
			return fmt.Errorf("it is cut short, at %d of %d bytes: restore a whole backup", info.Size(), tx.Size())
		}
		return checkVersion(tx)
	})
}

func checkVersion(tx *bolt.Tx) error {
	meta := tx.Bucket(metaBucket)
	if meta == nil {
		if name, _ := tx.Cursor().First(); name != nil {
			return errForeign
		}
		return nil
	}
	found, err := strconv.Atoi(string(meta.Get(versionKey)))
	if err != nil {
		return errForeign
	}
	if found > version {
		return fmt.Errorf("a newer hookd wrote it (format %d, and this one reads up to %d): upgrade, or restore a backup", found, version)
	}
	return nil
}
