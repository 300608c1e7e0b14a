package store

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"

	bolt "go.etcd.io/bbolt"
)

// Backup writes a consistent copy of the database. The copy is made beside the file first, so that a slow
// reader never holds a transaction open, which would make the file grow.
func (s *Store) Backup(w io.Writer) error {
	if err := s.Update(func(*Tx) {}); err != nil {
		return err
	}
	temp, err := os.CreateTemp(filepath.Dir(s.db.Path()), tempPattern)
	if err != nil {
		return fmt.Errorf("copy the database: %w", err)
	}
	defer os.Remove(temp.Name())
	defer temp.Close()
	var size int64
	err = s.read(func(tx *Tx) (err error) {
		tx.beginBolt(false)
		tx.guard(func() { size, err = tx.bolt.WriteTo(temp) })
		return err
	})
	if err != nil {
		return fmt.Errorf("copy the database (a backup needs as much free disk as the file takes): %w", err)
	}
	_, err = io.Copy(w, io.NewSectionReader(temp, 0, size))
	return err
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
	return info.Size(), after, os.Rename(temp, path)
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
