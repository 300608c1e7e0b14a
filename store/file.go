package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const (
	fileName    = "hookd.db"
	tempPattern = fileName + ".*.tmp"
	lockTimeout = 200 * time.Millisecond
)

// createFile makes an empty database if there is none. The file takes its name only when it is whole, so that
// an empty file under that name is always a sign of damage.
func createFile(path string) error {
	if !isMissing(path) {
		return nil
	}
	temp, err := os.CreateTemp(filepath.Dir(path), tempPattern)
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	if err := temp.Close(); err != nil {
		return err
	}
	db, err := bolt.Open(temp.Name(), 0o600, nil)
	if err != nil {
		return err
	}
	if err := db.Close(); err != nil || !isMissing(path) { // Another hookd may have created it meanwhile.
		return err
	}
	return rename(temp.Name(), path)
}

func isMissing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// rename is os.Rename, made durable on the systems that can sync a folder.
func rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	if dir, err := os.Open(filepath.Dir(to)); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
	return nil
}

// openFile inspects a database and opens it for writing. The file that it returns belongs to db.
func openFile(path string, maxBytes int64, damage *damageLog) (db *bolt.DB, file *os.File, err error) {
	if err = inspect(path, damage); err == nil {
		db, file, err = openBolt(path, bolt.Options{
			FreelistType:    bolt.FreelistMapType,
			NoFreelistSync:  true, // Otherwise every commit writes the whole list. Close writes it once.
			InitialMmapSize: initialMapSize(runtime.GOOS, maxBytes),
		})
	}
	if err != nil {
		return nil, nil, explainOpenError(path, err)
	}
	db.AllocSize = int(min(maxBytes/64, 16<<20))
	return db, file, nil
}

func openBolt(path string, o bolt.Options) (db *bolt.DB, file *os.File, err error) {
	o.Timeout = lockTimeout
	o.OpenFile = func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
		file, err = os.OpenFile(name, flag, mode)
		return file, err
	}
	db, err = bolt.Open(path, 0o600, &o)
	return db, file, err
}

// initialMapSize is more than the file should ever need, because mapping it again waits for every reader.
// On Windows bbolt makes the file as large as the map, so there the map starts small and grows.
func initialMapSize(goos string, maxBytes int64) int {
	if goos == "windows" {
		return 0
	}
	return int(2 * min(maxBytes, 32<<30))
}

func explainOpenError(path string, err error) error {
	_, damaged := errors.AsType[*damageError](err)
	switch {
	case damaged:
		return err
	case errors.Is(err, bolterrors.ErrTimeout):
		return fmt.Errorf("another hookd is using %s: stop it, or give this one its own --data folder", filepath.Dir(path))
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w: user %d must be able to write to the --data folder", err, os.Getuid())
	default:
		return fmt.Errorf("open %s: %w", path, err)
	}
}

// removeLeftovers deletes the temporary files that a crash left behind.
func removeLeftovers(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if leftover, _ := filepath.Match(tempPattern, entry.Name()); leftover {
			err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}
