package store

import (
	"context"
	"encoding/binary"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line may choose another
	os.Exit(m.Run())
}

// A tester is a *testing.T, a *testing.B or a *rapid.T.
type tester interface {
	Helper()
	Fatal(...any)
	Cleanup(func())
}

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func gapText(dropped uint64, from, to time.Time) []byte {
	return fmt.Appendf(nil, "gap %d %d %d", dropped, from.UnixMilli(), to.UnixMilli())
}

func damagedText(dropped uint64, from, to time.Time) []byte {
	return append(gapText(dropped, from, to), " damaged"...)
}

// open does not wait for the disk, which no test here could tell from the page cache.
func open(t tester, dir string, o Options) *Store {
	t.Helper()
	o.Gap, o.DamagedGap = gapText, damagedText
	s, err := Open(dir, o)
	must(t, err)
	s.db.NoSync, s.db.NoGrowSync = true, true
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func maintain(t *testing.T, s *Store, pinned func(string) bool) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- s.Maintain(ctx, pinned) }()
	t.Cleanup(func() { cancel(); must(t, <-done) })
}

func nonePinned(string) bool { return false }

func newQueues(t tester, s *Store, n int) (queues []*Queue, ids []uint64) {
	must(t, s.Update(func(tx *Tx) {
		for range n {
			q := tx.NewQueue()
			queues, ids = append(queues, q), append(ids, q.ID())
		}
	}))
	return queues, ids
}

func newQueue(t tester, s *Store) *Queue {
	queues, _ := newQueues(t, s, 1)
	return queues[0]
}

// numbered is a message of at least 9 bytes that says which it is.
func numbered(n uint64, size int) Message {
	body := make([]byte, size)
	binary.BigEndian.PutUint64(body[1:], n)
	return Message{Body: body}
}

// droppedBy returns how many messages a gap stands for, and 0 for any other message.
func droppedBy(m Message) (dropped uint64) {
	_, _ = fmt.Sscanf(string(m.Body[:min(len(m.Body), 32)]), "gap %d", &dropped)
	return dropped
}

func undelivered(q *Queue) (bodies []string) {
	q.Peek(0, func(m Message) bool { bodies = append(bodies, string(m.Body)); return true })
	return bodies
}

func has(s *Store, table Table, key string) (found bool) {
	s.view(func(tx *Tx) { found = tx.Get(table, key) != nil })
	return found
}

// count returns the entries that a table's bucket really holds.
func count(s *Store, table Table) (size tableSummary) {
	s.view(func(tx *Tx) {
		tx.Scan(table, "", "", func(key string, value []byte) bool {
			size.entries++
			size.bytes += int64(entryOverhead + len(key) + len(value))
			return true
		})
	})
	return size
}

func startFold(s *Store) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.journal.foldNow = true
}

func foldAll(t tester, s *Store) {
	for range 2 { // a fold that is under way, and then what has been written since
		startFold(s)
		for must(t, s.Update(func(*Tx) {})); s.hasStaged(); {
			must(t, s.Update(func(*Tx) {}))
		}
	}
}

func readFile(t tester, dir string) []byte {
	b, err := os.ReadFile(filepath.Join(dir, fileName))
	must(t, err)
	return b
}

func writeFile(t tester, dir string, b []byte) {
	must(t, os.WriteFile(filepath.Join(dir, fileName), b, 0o600))
}
