package store

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"

	bolt "go.etcd.io/bbolt"
)

// The limit on file size is the whole process's, so the writing is done by a child.
func TestFullDiskLeavesLastCommitWhole(t *testing.T) {
	const variable, batch = "STORE_TEST_FULL_DISK", 50
	if dir := os.Getenv(variable); dir != "" {
		s, err := Open(dir, Options{MaxBytes: 16 << 20})
		must(t, err)
		q := newQueue(t, s)
		must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: 1 << 20}))
		commits := uint64(0)
		for ; err == nil && commits < 100; commits++ {
			err = s.Update(func(tx *Tx) {
				for range batch {
					tx.Append(numbered(commits, 1000), q.ID())
				}
				tx.Put(Cursors, "relay", []byte(NumberKey(commits+1)))
			})
		}
		wantError(t, err, "the disk is full")
		wantError(t, s.Update(func(*Tx) {}), "the disk is full")
		wantError(t, s.Maintain(t.Context(), nonePinned), "the disk is full")
		if got := uint64(len(undelivered(q))); got != (commits-1)*batch {
			t.Fatalf("%d messages can be read after %d good commits", got, commits-1)
		}
		must(t, s.Close())
		fmt.Println(commits - 1)
		return
	}

	dir := t.TempDir()
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), variable+"="+dir)
	out, err := child.CombinedOutput()
	var commits uint64
	if _, scanErr := fmt.Sscan(string(out), &commits); err != nil || scanErr != nil {
		t.Fatalf("%v: %s", err, out)
	}
	s := open(t, dir, Options{})
	s.view(func(tx *Tx) {
		if cursor := KeyNumber(string(tx.Get(Cursors, "relay"))); cursor != commits {
			t.Errorf("the cursor is %d after %d commits", cursor, commits)
		}
	})
	if got := uint64(len(undelivered(s.Queue(1)))); got != commits*batch {
		t.Errorf("%d messages after %d commits", got, commits)
	}
	must(t, s.db.View(func(tx *bolt.Tx) error { return <-tx.Check() }))
}
