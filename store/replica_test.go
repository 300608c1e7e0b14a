package store

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"testing"
)

// A replica is a copy of a store, and the changes that it has yet to apply.
type replica struct {
	dir       string
	s         *Store
	pending   [][]byte
	published int
}

func newReplica(t tester, of *Store, dir string, o Options) *replica {
	var snapshot bytes.Buffer
	must(t, of.Snapshot(&snapshot))
	writeFile(t, dir, snapshot.Bytes())
	r := &replica{dir: dir, s: open(t, dir, o)}
	of.Replicate(r.publish)
	return r
}

func (r *replica) publish(changes []byte) (string, error) {
	r.pending, r.published = append(r.pending, slices.Clone(changes)), r.published+1
	return strconv.Itoa(r.published), nil
}

func (r *replica) catchUp(t tester) {
	must(t, r.s.Apply(strconv.Itoa(r.published), r.pending...))
	r.pending = nil
}

func TestACopyTellsOfWritesAndThenOfQueues(t *testing.T) {
	first := open(t, t.TempDir(), Options{})
	var told []string
	r := newReplica(t, first, t.TempDir(), Options{
		OnWritten: func(table Table, key []byte) { told = append(told, table.name()+" "+string(key)) },
		OnQueued:  func(uint64) { told = append(told, "queued") },
	})
	q := newQueue(t, first)
	must(t, first.Update(func(tx *Tx) {
		tx.Append(Message{Body: []byte("one")}, q.ID())
		tx.Put(Subscriptions, "a", nil)
		tx.Put(Cursors, "b", nil)
	}))
	r.catchUp(t)
	if want := []string{"subscriptions a", "cursors b", "queued"}; !slices.Equal(told, want) {
		t.Errorf("told %q, want %q", told, want)
	}
	must(t, r.s.Close())
	if got := open(t, r.dir, Options{}).Position(); got != "2" || first.Position() != "2" {
		t.Errorf("the copy is at %q and the first store at %q, want both at 2", got, first.Position())
	}
}

func TestWhatCannotBePublishedIsNotCommitted(t *testing.T) {
	dir, refusal := t.TempDir(), errors.New("refused")
	s := open(t, dir, Options{})
	s.Replicate(func([]byte) (string, error) { return "", refusal })
	if err := s.Update(func(tx *Tx) { tx.Put(Keys, "a", nil) }); err != refusal { //nolint:errorlint // It must not be blamed on the disk.
		t.Fatalf("Update = %v", err)
	}
	must(t, s.Close())
	if has(open(t, dir, Options{}), Keys, "a") {
		t.Error("the file holds what was not published")
	}
}

func FuzzChanges(f *testing.F) {
	f.Add(append(appendNumbers(nil, 5, 1, 7, uint64(Keys), 1, 2), "k\x00v"...))
	f.Add(append(appendNumbers(nil, 5, 0, uint64(queueTable), 8, 0), NumberKey(1)...))
	f.Fuzz(func(t *testing.T, b []byte) {
		if c, ok := decodeChanges(b); ok {
			c.visit(func(table Table, key, _ []byte) {
				if tables[table].journaled && !foldable(table, uint64(len(key))) {
					t.Fatalf("a key of %d bytes passed for %s", len(key), table.name())
				}
			})
		}
	})
}
