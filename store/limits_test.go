package store

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// A reader takes a queue's numbered messages, and requires a gap for any that it does not get.
type reader struct {
	q            *Queue
	seen         uint64 // the position of the last
	got, dropped uint64
}

func (r *reader) read(t *testing.T, limit int) {
	n := 0
	r.q.Peek(0, func(m Message) bool {
		dropped := droppedBy(m)
		if m.Position <= r.seen || m.Position-r.seen > max(dropped, 1) {
			t.Errorf("position %d, standing for %d dropped, follows %d", m.Position, dropped, r.seen)
		}
		r.seen, r.dropped, n = m.Position, r.dropped+dropped, n+1
		if dropped == 0 {
			r.got++
		}
		return n < limit
	})
	r.q.Ack(r.seen, n)
}

func (r *reader) drain(t *testing.T) { r.read(t, 1<<30) }

func TestEventIsStoredOnce(t *testing.T) {
	s := open(t, t.TempDir(), Options{})
	queues, ids := newQueues(t, s, 200)
	must(t, s.Update(func(tx *Tx) { tx.Append(numbered(1, 1<<20), ids...) }))
	if used := s.Usage().Used; used > 5<<18 {
		t.Errorf("1 MiB in 200 queues takes %d bytes", used)
	}
	for i, q := range queues {
		if len(undelivered(q)) != 1 {
			t.Fatalf("the event is gone after %d queues gave it up", i)
		}
		must(t, s.Update(func(tx *Tx) { tx.RemoveQueue(q) }))
		s.repeat(t.Context(), (*Tx).expire)
	}
	if events, refs := count(s, eventTable), count(s, refTable); events.entries+refs.entries != 0 {
		t.Errorf("left %v events and %v counts", events, refs)
	}
}

func TestFileStaysWithinLimit(t *testing.T) {
	const limit = 8 << 20
	for name, c := range map[string]struct {
		perCommit int
		size      func(*rand.Rand) int
	}{
		"small, in large commits": {600, func(r *rand.Rand) int { return 300 + r.IntN(600) }},
		"pages":                   {50, func(r *rand.Rand) int { return 500 + r.IntN(6000) }},
		"a few huge": {50, func(r *rand.Rand) int {
			if r.IntN(200) == 0 {
				return r.IntN(limit/64) + 9 // as 1 MiB is to 64
			}
			return 300 + r.IntN(1000)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := open(t, t.TempDir(), Options{MaxBytes: limit})
				s.db.NoGrowSync = false
				maintain(t, s, nonePinned)
				queues, ids := newQueues(t, s, 4)
				healthy, late, dead, deadToo := &reader{q: queues[0]}, &reader{q: queues[1]}, &reader{q: queues[2]}, &reader{q: queues[3]}
				random := rand.New(rand.NewPCG(1, 2))
				var n uint64
				for written := 0; written < 5*limit; {
					must(t, s.Update(func(tx *Tx) {
						for range c.perCommit {
							m, to := numbered(n, c.size(random)), []uint64{ids[0], ids[2+n%2]}
							if n%500 == 0 {
								to = append(to, ids[1])
							}
							tx.Append(m, to...)
							key := NumberKey(random.Uint64(), 0, 0, 0)
							tx.Put([]Table{Accounts, Identities, Recent}[n%3], key, make([]byte, 60))
							tx.Mark(MatchedRecord, key[:16], Mark{Queue: ids[0], Note: "did:plc:subject"})
							n, written = n+1, written+len(m.Body)
						}
					}))
					healthy.q.AddDeadLetter(healthy.seen+1, make([]byte, 200))
					healthy.q.LogAttempt(make([]byte, 200))
					healthy.drain(t)
					time.Sleep(100 * time.Millisecond)
				}
				for _, r := range []*reader{late, dead, deadToo} {
					r.drain(t)
				}
				u := s.Usage()
				t.Logf("file %.2f of the limit; the dead queues kept %d and %d of %d", float64(u.File)/limit, dead.got, deadToo.got, n)
				if u.File > limit*5/4 {
					t.Errorf("the file has %d bytes", u.File)
				}
				if healthy.got != n || late.got != (n+499)/500 {
					t.Errorf("of %d, the healthy queue got %d and the small backlog %d", n, healthy.got, late.got)
				}
				for _, r := range []*reader{dead, deadToo} {
					if r.got < n/200 || r.got+r.dropped != n/2 {
						t.Errorf("a dead queue kept %d and was told of %d, out of %d", r.got, r.dropped, n/2)
					}
				}
				if u.Dropped < dead.dropped+deadToo.dropped {
					t.Errorf("counted %d dropped", u.Dropped)
				}
			})
		})
	}
}

func TestDeliveredGoBeforeAnyBacklog(t *testing.T) {
	const limit = 4 << 20
	s := open(t, t.TempDir(), Options{MaxBytes: limit}) // with no Maintain, writers make their own room
	queues, ids := newQueues(t, s, 2)
	fill(t, s, 1500, ids[0])
	healthy := &reader{q: queues[1]}
	for range 200 {
		fill(t, s, 50, ids[1])
		healthy.drain(t)
		if used := s.Usage().Used; used > limit {
			t.Fatalf("%d bytes are in use", used)
		}
	}
	kept := 0
	healthy.q.Kept(0, func(Message) bool { kept++; return true })
	if backlog := len(undelivered(queues[0])); backlog != 1500 || s.Usage().Dropped != 0 || kept < 500 {
		t.Errorf("the backlog has %d of 1500, and %d delivered are kept", backlog, kept)
	}
}

func TestRetentionHoldsOverEveryTable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, t.TempDir(), Options{Retention: time.Hour})
		maintain(t, s, func(key string) bool { return key == "pinned" })
		q := newQueue(t, s)
		start := time.Now()
		fill(t, s, 5, q.ID())
		q.AddDeadLetter(1, nil)
		q.LogAttempt([]byte("failed"))
		q.Ack(2, 1)
		lifetimes := map[Table]time.Duration{Accounts: time.Hour, Recent: time.Hour, Tokens: 2 * time.Hour, Identities: 24 * time.Hour}
		must(t, s.Update(func(tx *Tx) {
			for _, table := range []Table{Accounts, Recent, Tokens, Identities, Cursors, Keys} {
				tx.Put(table, "key", nil)
			}
			tx.Put(Accounts, "pinned", nil)
			tx.Mark(SentAccount, "key", Mark{Queue: q.ID()})
		}))
		for _, age := range []time.Duration{59 * time.Minute, 63 * time.Minute, 119 * time.Minute, 123 * time.Minute, 25 * time.Hour} {
			time.Sleep(age - time.Since(start))
			for table, lifetime := range lifetimes {
				if got := has(s, table, "key"); got != (age < lifetime) {
					t.Errorf("after %v, %s has its entry: %v", age, tables[table].name, got)
				}
			}
			for _, table := range []Table{eventTable, deadTable, attemptTable} {
				if got := count(s, table).entries; (got > 0) != (age < time.Hour) {
					t.Errorf("after %v, %s has %d entries", age, tables[table].name, got)
				}
			}
		}
		if got := undelivered(q); len(got) != 1 || got[0] != string(gapText(4, start, start)) || q.Stats().Dead != 0 || s.Usage().Dropped != 4 {
			t.Errorf("the queue holds %q, with %+v and %+v", got, q.Stats(), s.Usage())
		}
		if !has(s, Accounts, "pinned") || !has(s, Cursors, "key") || !has(s, Keys, "key") || !has(s, markTable, SentAccount.key("key")) {
			t.Error("something that is kept for ever has gone")
		}
	})
}

func TestMaintainRestsWhenNothingCanGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, t.TempDir(), Options{MaxBytes: 1 << 20})
		maintain(t, s, nonePinned)
		must(t, s.Update(func(tx *Tx) { tx.Put(Held, "big", make([]byte, 1<<20)) }))
		time.Sleep(10 * time.Second) // fake time would stand still if it spun
		if !has(s, Held, "big") {
			t.Error("it dropped what is not its own")
		}
	})
}

func TestOnlyNewestMarksAreKept(t *testing.T) {
	s := open(t, t.TempDir(), Options{})
	s.markLimit = 10
	queues, ids := newQueues(t, s, 2)
	must(t, s.Update(func(tx *Tx) {
		tx.Mark(SentAccount, "0", Mark{Queue: ids[1]})
		for i := range 15 {
			tx.Mark(SentAccount, fmt.Sprint(i), Mark{Queue: ids[0]})
		}
	}))
	if !queues[0].HasLostMarks(SentAccount) || queues[0].HasLostMarks(MatchedRecord) || queues[1].HasLostMarks(SentAccount) {
		t.Error("the wrong queue has lost marks")
	}
	foldAll(t, s)
	must(t, s.Update(func(tx *Tx) { tx.sweep(markTable, false) }))
	s.markLimit = maxMarks
	s.view(func(tx *Tx) {
		if first := tx.Marks(SentAccount, "0"); len(first) != 1 || first[0].Queue != ids[1] || len(tx.Marks(SentAccount, "5")) != 1 {
			t.Errorf("the first key has %v", first)
		}
	})
	if got, lost := count(s, markTable).entries, s.QueuesWithLostMarks(SentAccount); got != 11 || len(lost) != 1 {
		t.Errorf("%d keys are left, and %v have lost marks", got, lost)
	}
}

func TestReadersRaceTrimming(t *testing.T) {
	const total = 20_000
	commits := []chan struct{}{make(chan struct{}, 1), make(chan struct{}, 1)}
	s := open(t, t.TempDir(), Options{MaxBytes: 1 << 20, OnQueued: func(uint64) {
		for _, c := range commits {
			select {
			case c <- struct{}{}:
			default:
			}
		}
	}})
	maintain(t, s, nonePinned)
	queues, ids := newQueues(t, s, 3)
	fill(t, s, 1, ids...)
	written := make(chan struct{})
	var readers sync.WaitGroup
	for i, pace := range []int{5, 1000} {
		readers.Go(func() {
			for r := (&reader{q: queues[i]}); r.seen < total+1 && !t.Failed(); r.read(t, pace) {
				select {
				case <-commits[i]:
				case <-written:
				}
			}
		})
	}
	readers.Go(func() {
		for last := uint64(0); last < total/2; {
			found := false
			queues[2].Peek(0, func(m Message) bool { last, found = m.Position, true; return false })
			if queues[2].Stats(); !found {
				t.Error("a backlog looked empty")
				return
			}
		}
	})
	for range total / 50 {
		fill(t, s, 50, ids...)
	}
	close(written)
	readers.Wait()
}

func TestManyBacklogsAreTrimmedTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // In fake time all have waited equally long.
		s := open(t, t.TempDir(), Options{MaxBytes: 16 << 20})
		queues, ids := newQueues(t, s, 102)
		small, healthy := queues[0], queues[1]
		fill(t, s, 4, small.ID())
		fill(t, s, 1, healthy.ID())
		fill(t, s, 8, ids[2:]...)
		healthy.Ack(1, 1)
		must(t, s.Update(func(tx *Tx) { tx.makeRoom() }))
		if dropped := s.Usage().Dropped; dropped != 100*5 || len(undelivered(small)) != 4 {
			t.Errorf("one step dropped %d messages, and left the small backlog %d of 4", dropped, len(undelivered(small)))
		}
	})
}

func TestLargeValuesTakeNoAdjacentPages(t *testing.T) {
	s := open(t, t.TempDir(), Options{})
	q, large := newQueue(t, s), numbered(1, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(large.Body)
	must(t, s.Update(func(tx *Tx) {
		tx.Append(large, q.ID())
		tx.Put(Waiting, "frame", large.Body)
	}))
	q.AddDeadLetter(1, nil)
	foldAll(t, s)
	s.view(func(tx *Tx) {
		letter, _ := tx.deadLetter(q, 1)
		for _, got := range []string{undelivered(q)[0], string(letter.Body), string(tx.Get(Waiting, "frame"))} {
			if got != string(large.Body) {
				t.Error("a value came back changed")
			}
		}
		for table := range tableCount {
			if n := tx.bolt.Bucket(table.bucketName()).Stats().LeafOverflowN; n > 0 {
				t.Errorf("%s has %d overflow pages", tables[table].name, n)
			}
		}
	})
}

// BenchmarkUpkeep is one step of expiry and of making room, with a reading of Usage.
func BenchmarkUpkeep(b *testing.B) {
	for _, idle := range []int{100, 100_000} {
		b.Run(fmt.Sprint("idle=", idle), func(b *testing.B) {
			s := open(b, b.TempDir(), Options{})
			newQueues(b, s, idle)
			foldAll(b, s)
			for b.Loop() {
				must(b, s.Update(func(tx *Tx) { tx.expire(); tx.makeRoom() }))
				s.Usage()
				s.QueuesWithLostMarks(SentAccount)
			}
		})
	}
}
