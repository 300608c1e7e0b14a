package store

import (
	"bytes"
	"log/slog"
	"path/filepath"
	"testing"

	bolt "go.etcd.io/bbolt"
)

// asFormat1 rewrites an open store's buckets in format 1. The server's tests open a file that a release wrote.
func asFormat1(t *testing.T, s *Store) []byte {
	dir := t.TempDir()
	db, err := bolt.Open(filepath.Join(dir, fileName), 0o600, &bolt.Options{NoSync: true, NoGrowSync: true})
	must(t, err)
	must(t, db.Update(func(old *bolt.Tx) error {
		meta, _ := old.CreateBucket([]byte("meta"))
		must(t, meta.Put([]byte("version"), []byte("1")))
		return s.read(func(tx *Tx) error {
			for table := range tableCount {
				b, _ := old.CreateBucket([]byte(table.name()))
				b.FillPercent = tables[table].fill
				must(t, b.SetSequence(s.summary.tables[table].sequence))
				tx.scanStored(table, "", "", func(key string, stored []byte) bool {
					must(t, b.Put([]byte(key), bytes.Clone(stored)))
					return true
				})
			}
			return nil
		})
	}))
	must(t, db.Close())
	return readFile(t, dir)
}

func TestMigrationCanBeKilledAfterAnyCommit(t *testing.T) {
	const extra = 400
	s := open(t, t.TempDir(), sampleOptions)
	writeSample(t, s)
	large := newQueue(t, s)
	fill(t, s, extra, large.ID())
	dir, old := t.TempDir(), asFormat1(t, s)
	writeFile(t, dir, old)

	migrating, err := newStore(filepath.Join(dir, fileName), Options{MaxBytes: 1 << 20, Log: slog.New(slog.DiscardHandler)})
	must(t, err)
	defer migrating.db.Close()
	files := [][]byte{old, readFile(t, dir)}
	for more := true; more; files = append(files, readFile(t, dir)) {
		_, err := migrating.commit(func(tx *Tx) { more = tx.migrate() })
		must(t, err)
	}
	if grown := len(files[len(files)-1]); len(files) < 6 || grown > len(old)*3/2 {
		t.Errorf("%d steps took the file from %d to %d bytes", len(files), len(old), grown)
	}

	for step, file := range files {
		restarted := t.TempDir()
		writeFile(t, restarted, file)
		s := open(t, restarted, sampleOptions)
		r := &reader{q: s.Queue(large.ID())}
		if r.drain(t); r.got != extra || checkSample(t, s) != 0 || s.Usage().Damaged != 0 {
			t.Errorf("after step %d, %d of %d events are left, with %+v", step, r.got, extra, s.Usage())
		}
		if id := newQueue(t, s).ID(); id != large.ID()+1 {
			t.Errorf("after step %d, the next queue is number %d", step, id)
		}
		checkStillWorks(t, s)
	}
}

func TestAFileOfFormat2IsMarkedSoThatItsReleaseRefusesIt(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, sampleOptions)
	writeSample(t, s)
	must(t, s.db.Update(func(tx *bolt.Tx) error { return tx.Bucket([]byte("meta")).Put([]byte("version"), []byte("2")) }))
	must(t, s.Close())

	s = open(t, dir, sampleOptions)
	must(t, s.db.View(func(tx *bolt.Tx) error {
		if format := string(tx.Bucket([]byte("meta")).Get([]byte("version"))); format != "3" {
			t.Errorf("the format is %s", format)
		}
		return nil
	}))
	if lost := checkSample(t, s); lost != 0 {
		t.Errorf("%d values are lost", lost)
	}
}
