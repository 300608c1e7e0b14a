package store

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	bolt "go.etcd.io/bbolt"
)

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("error = %v, want one that says %q", err, words)
	}
}

func fill(t *testing.T, s *Store, events uint64, ids ...uint64) {
	must(t, s.Update(func(tx *Tx) {
		for n := range events {
			tx.Append(numbered(n, 1000), ids...)
		}
	}))
}

func TestUnusableFileIsRefusedUntouched(t *testing.T) {
	boltFile := func(bucket, key, value string) []byte {
		dir := t.TempDir()
		db, err := bolt.Open(filepath.Join(dir, fileName), 0o600, &bolt.Options{NoFreelistSync: true})
		must(t, err)
		must(t, db.Update(func(tx *bolt.Tx) error {
			b, _ := tx.CreateBucket([]byte(bucket))
			return b.Put([]byte(key), []byte(value))
		}))
		must(t, db.Close())
		return readFile(t, dir)
	}
	s := open(t, t.TempDir(), Options{})
	fill(t, s, 500, newQueue(t, s).ID())
	var backup bytes.Buffer
	must(t, s.Backup(&backup))

	for name, c := range map[string]struct {
		file []byte
		want string
	}{
		"newer":           {boltFile("meta", "version", "4"), "a newer hookd wrote it"},
		"another's":       {boltFile("users", "a", "b"), "not a hookd database"},
		"no version":      {boltFile("meta", "a", "b"), "not a hookd database"},
		"an error's text": {[]byte(`{"error":"AuthenticationRequired"}`), "not a hookd database"},
		"half a backup":   {backup.Bytes()[:backup.Len()/2], "cut short"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			writeFile(t, dir, c.file)
			_, err := Open(dir, Options{})
			wantError(t, err, c.want)
			_, _, err = Compact(dir)
			wantError(t, err, c.want)
			if !bytes.Equal(readFile(t, dir), c.file) {
				t.Error("the file was changed")
			}
		})
	}
}

func TestSecondOpenerIsTold(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, Options{})
	_, err := Open(dir, Options{})
	wantError(t, err, "another hookd is using "+dir)
	_, _, err = Compact(dir)
	wantError(t, err, "another hookd is using "+dir)
	must(t, s.Close())
	open(t, dir, Options{})
}

func TestOpenMakesPrivateFileAndClearsLeftovers(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new [folder]")
	must(t, open(t, dir, Options{}).Close())
	must(t, os.WriteFile(filepath.Join(dir, fileName+".123.tmp"), nil, 0o600))
	s := open(t, dir, Options{})
	entries, err := os.ReadDir(dir)
	must(t, err)
	if info, _ := entries[0].Info(); len(entries) != 1 || info.Mode().Perm() != 0o600 {
		t.Errorf("the folder holds %v, the first with mode %v", entries, info.Mode())
	}
	if u := s.Usage(); u.Used == 0 || u.Used > u.File || u.Limit != 1<<30 {
		t.Errorf("usage = %+v", u)
	}
}

func TestClosedStoreRefusesWritesAndReadsEmpty(t *testing.T) {
	s := open(t, t.TempDir(), Options{})
	q := newQueue(t, s)
	fill(t, s, 3, q.ID())
	must(t, s.Close())
	wantError(t, s.Update(func(*Tx) { t.Error("it ran") }), "closed")
	wantError(t, s.Read(func(*Tx) error { return nil }), "closed")
	if got := undelivered(q); got != nil {
		t.Errorf("read %d messages", len(got))
	}
}

func TestRecoveredPanicCommitsNothing(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, Options{})
	func() {
		defer func() { _ = recover() }()
		_ = s.Update(func(tx *Tx) { tx.Put(Cursors, "relay", []byte("9")); panic("before the events") })
	}()
	wantError(t, s.Update(func(*Tx) {}), "interrupted")
	wantError(t, s.Maintain(t.Context(), nonePinned), "interrupted")
	must(t, s.Close())
	if has(open(t, dir, Options{}), Cursors, "relay") {
		t.Error("half of a transaction was committed")
	}
}

func TestUndecodableValueIsReportedAsDamage(t *testing.T) {
	dir, cause := t.TempDir(), errors.New("a row is not JSON")
	s := open(t, dir, Options{})
	fail := func(tx *Tx) { tx.Fail(cause); tx.Get(Keys, "a") }
	readErr := s.Read(func(tx *Tx) error { fail(tx); return nil })
	must(t, s.Err())
	updateErr := s.Update(func(tx *Tx) { tx.Put(Keys, "a", nil); fail(tx) })
	for _, err := range []error{readErr, updateErr, s.Maintain(t.Context(), nonePinned)} {
		wantError(t, err, filepath.Join(dir, fileName)+" is damaged: a row is not JSON: restore a backup")
		if !errors.Is(err, cause) {
			t.Errorf("%v does not wrap its cause", err)
		}
	}
	must(t, s.Close())
	if has(open(t, dir, Options{}), Keys, "a") {
		t.Error("the failed transaction was committed")
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(b []byte) (int, error) { return f(b) }

func TestBackupRestores(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, Options{})
	q := newQueue(t, s)
	fill(t, s, 200, q.ID())
	q.Ack(50, 50)
	want := undelivered(q)

	var backup bytes.Buffer
	must(t, s.Backup(writerFunc(func(b []byte) (int, error) {
		for s.db.Stats().OpenTxN > 0 { // The transaction must end while the reader takes its time.
			runtime.Gosched()
		}
		fill(t, s, 1, q.ID())
		return backup.Write(b)
	})))
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("left behind %v", entries)
	}
	elsewhere := t.TempDir()
	writeFile(t, elsewhere, backup.Bytes())
	if got := undelivered(open(t, elsewhere, Options{}).Queue(q.ID())); !slices.Equal(got, want) {
		t.Errorf("restored %d messages, want %d", len(got), len(want))
	}
}

func TestBackupIsNeverSilentWhileTheCopyIsMade(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got bytes.Buffer
		last := time.Now()
		must(t, throughFile(t.TempDir(), writerFunc(func(b []byte) (int, error) {
			if silence := time.Since(last); silence > time.Second {
				t.Errorf("nothing was sent for %v", silence)
			}
			last = time.Now()
			return got.Write(b)
		}), func(w io.Writer) (err error) {
			for i := 0; i < 90 && err == nil; i++ {
				time.Sleep(time.Second)
				_, err = io.WriteString(w, "part")
			}
			return err
		}))
		if got.String() != strings.Repeat("part", 90) {
			t.Errorf("got %q", &got)
		}
	})
}

func TestBackupEndsWhenEitherSideFails(t *testing.T) {
	dir := t.TempDir()
	gone := writerFunc(func([]byte) (int, error) { return 0, errors.New("the reader has gone") })
	wantError(t, throughFile(dir, gone, func(w io.Writer) (err error) {
		for i := 0; i < 1<<24 && err == nil; i++ {
			_, err = io.WriteString(w, ".")
		}
		if err == nil {
			t.Error("the copy went on with nobody to read it")
		}
		return err
	}), "the reader has gone")
	wantError(t, throughFile(dir, io.Discard, func(w io.Writer) error {
		_, _ = io.WriteString(w, "half")
		return errors.New("the disk is full")
	}), "the disk is full")
	if entries, _ := os.ReadDir(dir); len(entries) != 0 {
		t.Errorf("left behind %v", entries)
	}
}

func TestNewFileIsSmall(t *testing.T) {
	if size := open(t, t.TempDir(), Options{}).Usage().File; size > 17<<20 {
		t.Errorf("a new file has %d bytes", size)
	}
	if size := initialMapSize("windows", 1<<30); size != 0 {
		t.Errorf("on Windows a new file would have %d bytes", size)
	}
}

func TestGapHasABodyWithNoOptionsSet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, err := Open(t.TempDir(), Options{})
		must(t, err)
		defer s.Close()
		q := newQueue(t, s)
		fill(t, s, 2, q.ID())
		time.Sleep(73 * time.Hour)
		s.repeat(t.Context(), (*Tx).expire)
		want := `{"dropped":2,"from":"2000-01-01T00:00:00Z","to":"2000-01-01T00:00:00Z"}`
		if got := undelivered(q); !slices.Equal(got, []string{want}) {
			t.Errorf("the queue holds %q", got)
		}
	})
}

func TestCompactShrinksAndKeepsEverything(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, Options{})
	queues, ids := newQueues(t, s, 2)
	fill(t, s, 10, ids[0])
	fill(t, s, 4000, ids[1])
	must(t, s.Update(func(tx *Tx) { tx.RemoveQueue(queues[1]) }))
	s.repeat(t.Context(), (*Tx).expire)
	want := undelivered(queues[0])
	must(t, s.Close())

	before, after, err := Compact(dir)
	must(t, err)
	if after > before/4 || after != int64(len(readFile(t, dir))) {
		t.Errorf("compacted from %d to %d bytes", before, after)
	}
	s = open(t, dir, Options{})
	if id := newQueue(t, s).ID(); id != 3 {
		t.Errorf("the next queue is number %d, want 3", id)
	}
	fill(t, s, 1, ids[0])
	if got := undelivered(s.Queue(ids[0])); len(got) != 11 || !slices.Equal(got[:10], want) {
		t.Errorf("%d messages, want the 10 from before and a new one", len(got))
	}
	_, _, err = Compact(t.TempDir())
	wantError(t, err, "--data")
}
