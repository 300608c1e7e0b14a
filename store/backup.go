package store

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"runtime"

	bolt "go.etcd.io/bbolt"
)

// Backup writes a consistent copy of the database. The copy goes through a temporary file beside it, so that a
// slow reader never holds a transaction open, which would make the database grow. Its first bytes reach w at
// once, because a proxy closes a connection that is silent for as long as a large copy takes.
func (s *Store) Backup(w io.Writer) error {
	if err := s.Update(func(*Tx) {}); err != nil {
		return err
	}
	return s.copyFile(w)
}

func (s *Store) copyFile(w io.Writer) error {
	return throughFile(filepath.Dir(s.path), w, func(temp io.Writer) error {
		return s.read(func(tx *Tx) (err error) {
			tx.beginBolt(false)
			tx.guard(func() { _, err = tx.bolt.WriteTo(temp) })
			if err != nil {
				err = fmt.Errorf("copy the database (a backup needs as much free disk as the file takes): %w", err)
			}
			return err
		})
	})
}

// throughFile passes on to w what produce writes, as it is written, and never makes produce wait for w.
func throughFile(dir string, w io.Writer, produce func(io.Writer) error) error {
	temp, err := os.CreateTemp(dir, tempPattern)
	if err != nil {
		return fmt.Errorf("copy the database: %w", err)
	}
	defer os.Remove(temp.Name())
	defer temp.Close()
	var produceErr error
	grown := make(chan struct{}, 1)
	go func() {
		defer close(grown)
		produceErr = produce(signallingWriter{temp, grown})
	}()
	unsent := io.NewSectionReader(temp, 0, math.MaxInt64)
	for range grown {
		if err == nil {
			_, err = io.Copy(w, unsent)
		}
		if err != nil {
			_ = temp.Close() // This makes produce fail at its next write.
		}
	}
	return cmp.Or(err, produceErr)
}

// A signallingWriter leaves a signal in a channel after each write, unless one is still there.
type signallingWriter struct {
	w       io.Writer
	written chan<- struct{}
}

func (s signallingWriter) Write(b []byte) (int, error) {
	n, err := s.w.Write(b)
	select {
	case s.written <- struct{}{}:
	default:
	}
	return n, err
}

// Copy copies the database in dir to a new folder without changing it, and returns its size. No hookd may be using it.
func Copy(dir, copyDir string) (size int64, err error) {
	path := filepath.Join(dir, fileName)
	if _, err := os.Stat(path); err != nil {
		return 0, fmt.Errorf("%w: is that the --data folder?", err)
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
	path := filepath.Join(dir, fileName)
	info, err := os.Stat(path)
	if err != nil {
		return 0, 0, fmt.Errorf("%w: is that the --data folder?", err)
	}
	source, _, err := openFile(path, info.Size(), newDamageLog(path, slog.New(slog.DiscardHandler)))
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
	return info.Size(), after, rename(temp, path)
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
