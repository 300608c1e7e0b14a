package store

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"

	bolt "go.etcd.io/bbolt"
)

// This file works on a database that no Store has open.

func findFile(dir string) (path string, size int64, err error) {
	path = filepath.Join(dir, fileName)
	info, err := os.Stat(path)
	if err != nil {
		return "", 0, fmt.Errorf("%w: is that the --data folder?", err)
	}
	return path, info.Size(), nil
}

// Copy copies the database in dir to a new folder without changing it, and returns its size. No hookd may be using it.
func Copy(dir, copyDir string) (size int64, err error) {
	path, _, err := findFile(dir)
	if err != nil {
		return 0, err
	}
	locked, file, err := openBolt(path, bolt.Options{ReadOnly: true})
	if err != nil {
		return 0, explainOpenError(path, err)
	}
	defer locked.Close()
	if err := os.Mkdir(copyDir, 0o700); err != nil {
		return 0, err
	}
	copied, err := os.Create(filepath.Join(copyDir, fileName))
	if err != nil {
		return 0, err
	}
	size, err = io.Copy(copied, file)
	return size, errors.Join(err, copied.Close())
}

// Compact rewrites the database in dir without its free pages, and returns the file's size before and after.
// No hookd may be using it.
func Compact(dir string) (before, after int64, err error) {
	path, before, err := findFile(dir)
	if err != nil {
		return 0, 0, err
	}
	source, _, err := openFile(path, before, newDamageLog(path, slog.New(slog.DiscardHandler)))
	if err != nil {
		return 0, 0, err
	}
	defer source.Close()
	if err := removeLeftovers(dir); err != nil {
		return 0, 0, err
	}
	temp := path + ".compact.tmp"
	defer os.Remove(temp)
	if after, err = compactInto(temp, source); err != nil {
		return 0, 0, fmt.Errorf("write the compacted copy (the database is unchanged): %w", err)
	}
	// Windows cannot replace an open file, which also protects a hookd that has opened it meanwhile.
	// Elsewhere it is the lock on source that does so.
	if runtime.GOOS == "windows" {
		_ = source.Close()
	}
	return before, after, rename(temp, path)
}

func compactInto(path string, source *bolt.DB) (size int64, err error) {
	db, err := bolt.Open(path, 0o600, &bolt.Options{NoGrowSync: true}) // so the file ends with its last page
	if err != nil {
		return 0, err
	}
	if err := errors.Join(bolt.Compact(db, source, 8<<20), db.Close()); err != nil {
		return 0, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}
