package store

import (
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

// A receiver may be sent a batch, and accept it only after trimming has put a gap in its place.
func TestDeliveredAndDroppedAddUpToWhatWasQueued(t *testing.T) {
	s := open(t, t.TempDir(), Options{MaxBytes: 64 << 20})
	rapid.Check(t, func(rt *rapid.T) {
		q := newQueue(rt, s)
		var queued, accounted uint64
		var inFlight []Message
		send := func(limit int) {
			q.Peek(0, func(m Message) bool {
				m.Body = slices.Clone(m.Body)
				inFlight = append(inFlight, m)
				return len(inFlight) < limit
			})
		}
		accept := func() {
			for _, m := range inFlight {
				dropped := droppedBy(m)
				accounted += max(dropped, 1)
			}
			q.Ack(inFlight[len(inFlight)-1].Position, len(inFlight))
			inFlight = nil
		}
		few := rapid.IntRange(1, 6)
		for _, step := range rapid.SliceOfN(rapid.SampledFrom([]string{"append", "gap", "send", "answer", "trim", "expire"}), 20, 60).Draw(rt, "steps") {
			switch {
			case step == "append":
				events := 2 * few.Draw(rt, "events")
				must(rt, s.Update(func(tx *Tx) {
					for range events {
						queued++
						tx.Append(numbered(queued, 9), q.ID())
					}
				}))
			case step == "gap":
				lost := uint64(few.Draw(rt, "lost"))
				queued += lost
				must(rt, s.Update(func(tx *Tx) { tx.AppendGap(Message{Body: gapText(lost, tx.now, tx.now)}, lost, tx.now, q.ID()) }))
			case step == "trim":
				budget := few.Draw(rt, "budget")
				must(rt, s.Update(func(tx *Tx) {
					tx.dropDelivered(q, math.MaxUint64, math.MaxInt)
					tx.dropUndelivered(q, math.MaxUint64, budget)
				}))
			case step == "expire":
				foldAll(rt, s)
				must(rt, s.Update(func(tx *Tx) { tx.now = tx.now.Add(2 * s.opts.Retention); tx.sweep(deadTable, false) }))
			case inFlight == nil:
				send(rapid.SampledFrom([]int{1, 1, 3, 8}).Draw(rt, "batch"))
			case step == "send": // The request has failed.
				inFlight = nil
			case len(inFlight) == 1 && rapid.Bool().Draw(rt, "refused"):
				q.AddDeadLetter(inFlight[0].Position, nil)
				q.Ack(inFlight[0].Position, 0)
				inFlight = nil
			default:
				accept()
			}
		}
		if inFlight != nil {
			accept()
		}
		must(rt, s.Update(func(tx *Tx) { tx.Redrive(q, math.MaxUint64) }))
		if send(math.MaxInt); inFlight != nil {
			accept()
		}
		if accounted != queued {
			rt.Fatalf("the receiver got or was told of %d events, of %d", accounted, queued)
		}
	})
}

func TestExpiredDeadLettersBecomeOneGap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, woken := t.TempDir(), 0
		s := open(t, dir, Options{Retention: time.Hour, OnQueued: func(uint64) { woken++ }})
		q, start := newQueue(t, s), time.Now()
		for position, wait := range []time.Duration{time.Minute, time.Minute, 40 * time.Minute, 30 * time.Minute} {
			fill(t, s, 1, q.ID())
			q.AddDeadLetter(uint64(position+1), nil)
			q.Ack(uint64(position+1), 0)
			time.Sleep(wait)
		}
		foldAll(t, s)
		woken = 0
		s.sweepAll(t.Context())
		if dropped := s.Usage().Dropped; woken != 1 || dropped != 3 {
			t.Errorf("the queue's reader was woken %d times, and %d are counted as dropped", woken, dropped)
		}
		must(t, s.Close())
		q = open(t, dir, Options{}).Queue(q.ID())
		if got := undelivered(q); !slices.Equal(got, []string{string(gapText(3, start, start.Add(2*time.Minute)))}) || q.Stats().Dead != 1 {
			t.Errorf("the queue holds %q, with %+v", got, q.Stats())
		}
	})
}

func TestDamagedDeadLetterTakesNoOtherWithIt(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, sampleOptions)
	q := newQueue(t, s)
	fill(t, s, 3, q.ID())
	for i, attempt := range []string{"damaged attempt", "whole attempt", "damaged attempt"} {
		q.AddDeadLetter(uint64(i+1), []byte(attempt))
	}
	q.Ack(3, 0)
	must(t, s.Close())
	s = openDamaged(t, dir, garble(readFile(t, dir), "damaged attempt"))
	s.sweepAll(t.Context())
	q = s.Queue(q.ID())
	got := undelivered(q)
	if len(got) != 1 || !strings.HasPrefix(got[0], "gap 1 ") || !strings.HasSuffix(got[0], "damaged") || q.Stats().Dead != 2 {
		t.Errorf("the queue holds %q, with %+v", got, q.Stats())
	}
}

func TestCallersGapKeepsItsBodyAndThenItsCountAndTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, t.TempDir(), Options{Retention: time.Hour})
		q, start := newQueue(t, s), time.Now()
		must(t, s.Update(func(tx *Tx) { tx.AppendGap(Message{Body: []byte("upstream")}, 7, start.Add(-time.Hour), q.ID()) }))
		q.AddDeadLetter(1, nil)
		q.Ack(1, 0)
		must(t, s.Update(func(tx *Tx) { tx.Redrive(q, 1); tx.AppendGap(Message{Body: []byte("chain")}, 0, time.Time{}, q.ID()) }))
		if got := undelivered(q); !slices.Equal(got, []string{"upstream", "chain"}) {
			t.Errorf("the queue holds %q", got)
		}
		time.Sleep(2 * time.Hour)
		s.repeat(t.Context(), (*Tx).expire)
		if got := undelivered(q); !slices.Equal(got, []string{string(gapText(8, start.Add(-time.Hour), start))}) || count(s, eventTable).entries != 0 {
			t.Errorf("after expiry the queue holds %q, and the log %+v", got, count(s, eventTable))
		}
	})
}
