package store

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"testing"
)

func FuzzJournalReplay(f *testing.F) {
	seed := &Store{journal: journal{active: overlay{}}}
	seed.Stage(Cursors, "relay", []byte("7"))
	seed.Stage(Accounts, "did:plc:a", nil)
	seed.Stage(queueTable, NumberKey(1), []byte{1, 1, 2})
	f.Add(seed.journal.pending[0])
	f.Add([]byte{byte(Cursors), 1, 1, 'k', 'v'})
	f.Add([]byte{byte(queueTable), 1, 0, 'k'})
	f.Add([]byte{byte(journalTable), 1, 0, 'k'})
	f.Add(bytes.Repeat([]byte{0xff}, 11))
	f.Fuzz(func(t *testing.T, record []byte) {
		first := journal{active: overlay{}}
		if first.replay(record) != nil {
			return
		}
		// Whatever is accepted can be written again, and comes back the same but for its time.
		s := &Store{journal: journal{active: overlay{}}}
		for at, value := range first.active {
			if value != nil {
				value = value[stampSize:]
			}
			s.Stage(at.table, at.key, value)
			if at.table == queueTable {
				KeyNumber(at.key)
			}
		}
		second := journal{active: overlay{}}
		for _, record := range s.journal.pending {
			must(t, second.replay(record))
		}
		if !maps.EqualFunc(first.active, second.active, func(a, b []byte) bool {
			return a == nil && b == nil || a != nil && b != nil && bytes.Equal(a[stampSize:], b[stampSize:])
		}) {
			t.Fatalf("replayed %v, then %v", first.active, second.active)
		}
	})
}

func TestMalformedJournalIsRefused(t *testing.T) {
	s := open(t, t.TempDir(), Options{})
	must(t, s.Update(func(tx *Tx) {
		tx.insert(journalTable, NumberKey(tx.Sequence(journalTable)), []byte{byte(Cursors), 9, 9})
	}))
	dir := t.TempDir()
	writeFile(t, dir, readFile(t, filepath.Dir(s.path)))
	_, err := Open(dir, Options{})
	wantError(t, err, "journal is malformed: restore a backup")
}

func TestJournalStaysSmall(t *testing.T) {
	s := open(t, t.TempDir(), Options{})
	for commit := range 200 {
		must(t, s.Update(func(tx *Tx) {
			for i := range 300 {
				tx.Put(Accounts, fmt.Sprint("did:plc:", commit*300+i), make([]byte, 50))
			}
		}))
		if size := count(s, journalTable).bytes; size > 2*512<<10 {
			t.Fatalf("the journal holds %d bytes after %d commits", size, commit)
		}
	}
	if !has(s, Accounts, "did:plc:0") || len(s.journal.active)+len(s.journal.frozen) > 20_000 {
		t.Errorf("%d and %d keys are in memory", len(s.journal.active), len(s.journal.frozen))
	}
}

// BenchmarkCommit writes events with their accounts' revs and a cursor, and acknowledges them.
// It waits for the disk, as the service does.
func BenchmarkCommit(b *testing.B) {
	for _, c := range []struct{ events, queues, fanout int }{{1, 1, 1}, {10, 1, 1}, {1000, 1, 1}, {10, 10_000, 10}} {
		b.Run(fmt.Sprintf("events=%d,queues=%d", c.events, c.queues), func(b *testing.B) {
			s := open(b, b.TempDir(), Options{MaxBytes: 256 << 20})
			s.db.NoSync = false
			queues, ids := newQueues(b, s, c.queues)
			random, message := rand.New(rand.NewPCG(1, 1)), numbered(1, 700)
			before := s.db.Stats()
			b.ReportAllocs()
			for b.Loop() {
				var touched []*Queue
				must(b, s.Update(func(tx *Tx) {
					for range c.events {
						first := random.IntN(c.queues - c.fanout + 1)
						tx.Append(message, ids[first:first+c.fanout]...)
						tx.Put(Accounts, NumberKey(random.Uint64N(100_000), 0, 0, 0), message.Body[:48])
						touched = append(touched, queues[first:first+c.fanout]...)
					}
					tx.Put(Cursors, "relay", message.Body[:16])
				}))
				for _, q := range touched {
					q.Ack(1<<62, 1)
				}
			}
			after := s.db.Stats()
			b.ReportMetric(float64(after.TxStats.GetPageAlloc()-before.TxStats.GetPageAlloc())/float64(b.N*c.events), "written-B/event")
		})
	}
}
