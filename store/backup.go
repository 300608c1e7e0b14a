package store

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"

	"github.com/hookd/hookd/internal/wakeup"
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
	wakeup.Send(s.written)
	return n, err
}
