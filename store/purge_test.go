package store

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"
)

// A queueFixture is a queue in a store so small that a purge or a replay takes many commits.
type queueFixture struct {
	*Queue
	t   *testing.T
	dir string
}

func newQueueFixture(t *testing.T) *queueFixture {
	f := &queueFixture{t: t, dir: t.TempDir()}
	s := f.open()
	f.check(s.Update(func(tx *Tx) { f.Queue = tx.NewQueue() }))
	t.Cleanup(func() { _ = f.s.Close() })
	return f
}

func (f *queueFixture) open() *Store {
	s, err := Open(f.dir, Options{
		MaxBytes:  2 << 20,
		Gap:       func(n uint64, _, _ time.Time) []byte { return fmt.Append(nil, "dropped:", n) },
		PurgedGap: func(n uint64, _, _ time.Time) []byte { return fmt.Append(nil, "purged:", n) },
	})
	f.check(err)
	return s
}

func (f *queueFixture) reopen() {
	f.check(f.s.Close())
	f.Queue = f.open().Queue(f.id)
}

func (f *queueFixture) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *queueFixture) add(bodies string) {
	f.check(f.s.Update(func(tx *Tx) {
		for body := range strings.FieldsSeq(bodies) {
			tx.Append(Message{Body: []byte(body)}, f.id)
		}
	}))
}

// expect checks the count that a call returned, and what is then undelivered.
func (f *queueFixture) expect(want string) func(uint64, error) {
	return func(count uint64, err error) {
		f.t.Helper()
		f.check(err)
		got := fmt.Sprint(count, " dead:", f.Stats().Dead)
		f.Peek(0, func(m Message) bool { got += " " + string(m.Body); return true })
		if got != want || f.s.Usage().Damaged > 0 {
			f.t.Errorf("got %q and %d damaged values, want %q", got, f.s.Usage().Damaged, want)
		}
	}
}

func TestPurgeLeavesOneGapAndWhatWasDelivered(t *testing.T) {
	f := newQueueFixture(t)
	f.expect("0 dead:0")(f.Purge())
	f.add("a b" + strings.Repeat(" x", 500))
	f.Ack(1, 1)
	f.AddDeadLetter(3, nil) // It is finished before the message ahead of it.
	f.expect("500 dead:1 purged:500")(f.Purge())
	f.reopen()
	f.add("c")
	f.expect("1 dead:1 purged:501")(f.Purge())
	f.expect("0 dead:1 purged:501")(f.Purge())
	if events, _ := f.s.Size(eventTable); events != 2 || f.Stats().Queued != 1 {
		t.Errorf("%d events are stored and %d queued, want 2 and 1", events, f.Stats().Queued)
	}
	f.add("d")
	f.expect("2 dead:0 a x purged:501 d")(f.Replay(time.Time{}))
}

func TestReplaySendsEachMessageOnce(t *testing.T) {
	f := newQueueFixture(t)
	f.add("a redriven dead b")
	f.AddDeadLetter(2, nil)
	f.AddDeadLetter(3, nil)
	f.Ack(4, 2)
	f.check(f.s.Update(func(tx *Tx) { tx.Redrive(f.Queue, 1) }))
	f.Ack(5, 1)
	f.reopen()
	f.expect("0 dead:1")(f.Replay(time.Now().Add(time.Hour)))
	f.expect("4 dead:0 a dead b redriven")(f.Replay(time.Time{}))

	f.add(strings.Repeat(" x", 200))
	for position := range uint64(205) {
		f.AddDeadLetter(position+1, nil)
	}
	f.Ack(205, 0)
	f.reopen()
	f.expect("204 dead:0 a dead b redriven" + strings.Repeat(" x", 200))(f.Replay(time.Time{}))
}

func TestAGapCountsARedrivenOrPurgedMessageOnce(t *testing.T) {
	f := newQueueFixture(t)
	drop := func(positions int) (uint64, error) {
		err := f.s.Update(func(tx *Tx) { tx.dropOldest(f.Queue, math.MaxUint64, positions) })
		return f.s.Usage().Dropped, err
	}
	f.add("a redriven b")
	f.AddDeadLetter(2, nil)
	f.Ack(3, 2)
	f.check(f.s.Update(func(tx *Tx) { tx.Redrive(f.Queue, 1) }))
	f.Ack(4, 1)
	f.add("x x x")
	f.expect("3 dead:0 purged:3")(f.Purge())
	f.expect("3 dead:0 a b redriven purged:3")(f.Replay(time.Time{}))

	f.expect("1 dead:0 dropped:1 b redriven purged:3")(drop(2))
	f.Ack(1, 1) // The request that had the first message has succeeded after all.
	f.expect("1 dead:0 b redriven purged:3")(drop(0))
	f.expect("3 dead:0 dropped:5")(drop(100))
}
