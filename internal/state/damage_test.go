package state

import (
	"bytes"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hookd/hookd/store"
)

func TestDamagedEventIsAGapThatSaysSo(t *testing.T) {
	dir, log := t.TempDir(), new(bytes.Buffer)
	path, options := filepath.Join(dir, "hookd.db"), Options{MaxBytes: 8 << 20, Log: slog.New(slog.NewTextHandler(log, nil))}
	db, err := Open(dir, options)
	if err != nil {
		t.Fatal(err)
	}
	writeErr := db.store.Update(func(tx *store.Tx) { tx.Append(store.Message{Body: []byte("pay 1000")}, tx.NewQueue().ID()) })
	closeErr := db.Close()
	file, readErr := os.ReadFile(path)
	flipErr := os.WriteFile(path, bytes.ReplaceAll(file, []byte("pay 1000"), []byte("pay 9000")), 0o600)
	db, err = Open(dir, options)
	if err := errors.Join(writeErr, closeErr, readErr, flipErr, err); err != nil {
		t.Fatal(err)
	}
	defer db.Close()

	events := db.Queue(1).Listing(nil).Events(0, 10).Items
	if len(events) != 1 || !bytes.Contains(events[0], []byte(`"reason":"damaged"`)) || !bytes.Contains(events[0], []byte(`"dropped":1`)) {
		t.Errorf("the queue holds %s", events)
	}
	if !strings.Contains(log.String(), path) {
		t.Errorf("the log does not name the file: %q", log)
	}
}
