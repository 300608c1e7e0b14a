package store

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestRoomIsTakenFromQueuesThatTakeNoDelivery(t *testing.T) {
	const limit, rounds = 4 << 20, 70 // A round is a tenth of a second.
	for name, c := range map[string]struct {
		deadFail   bool // whether the dead queues' requests fail; if not they hang, or are paused
		headStart  int  // events that each dead queue has a second before the healthy one gets any
		backlog    int  // what the healthy queue is filled to in each round
		every      int  // rounds between its requests
		batch      int
		failsFirst bool // each of its batches is accepted at the second attempt
		restart    bool
	}{
		"a batch that takes seconds to fill": {headStart: 25, backlog: 300, every: 30, batch: 1000},
		"a slow backfill":                    {headStart: 25, backlog: 250, every: 5, batch: 5},
		"all begin together":                 {deadFail: true, backlog: 300, every: 60, batch: 1000},
		"a request fails now and then":       {deadFail: true, headStart: 25, backlog: 250, every: 10, batch: 100, failsFirst: true},
		"a restart":                          {headStart: 25, backlog: 300, every: 30, batch: 1000, restart: true},
		"half of the disk":                   {headStart: 25, backlog: 1500, every: 10, batch: 100},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dir := t.TempDir()
				s := open(t, dir, Options{MaxBytes: limit})
				_, ids := newQueues(t, s, 101)
				feedDead := func(events int) {
					must(t, s.Update(func(tx *Tx) {
						for i := range 100 * events {
							tx.Append(numbered(0, 1000), ids[1+i%100])
						}
					}))
					for _, id := range ids[1:] {
						if c.deadFail {
							s.Queue(id).SetFailing()
						}
					}
				}
				if feedDead(c.headStart); c.headStart > 0 {
					time.Sleep(time.Second)
				}
				healthy := &reader{q: s.Queue(ids[0])}
				for round := 1; round <= rounds; round++ {
					fill(t, s, uint64(c.backlog)-healthy.q.Stats().Queued, ids[0])
					if c.failsFirst {
						healthy.q.SetFailing()
					}
					feedDead(1)
					if time.Sleep(100 * time.Millisecond); round%c.every == 0 {
						healthy.read(t, c.batch)
					}
					if c.restart && round == 40 {
						must(t, s.Close())
						s = open(t, dir, Options{MaxBytes: limit})
						healthy.q = s.Queue(ids[0])
					}
				}
				if healthy.drain(t); healthy.dropped != 0 || s.Usage().Dropped == 0 {
					t.Errorf("the healthy queue lost %d of the %d that were dropped", healthy.dropped, s.Usage().Dropped)
				}
			})
		})
	}
}

func TestSmallStoppedBacklogOutlastsOneThatFillsTheDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, t.TempDir(), Options{MaxBytes: 4 << 20})
		queues, ids := newQueues(t, s, 2)
		paused, slow := &reader{q: queues[0]}, &reader{q: queues[1]}
		fill(t, s, 100, ids[0])
		paused.q.SetFailing()
		for range 100 {
			time.Sleep(time.Minute)
			fill(t, s, 100, ids[1])
			slow.read(t, 2)
		}
		if paused.drain(t); paused.got != 100 || slow.dropped == 0 {
			t.Errorf("the small backlog kept %d of 100, and the large one lost %d", paused.got, slow.dropped)
		}
	})
}

func TestQueuesThatStoppedLongAgoShareTheRoomEvenly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, t.TempDir(), Options{MaxBytes: 4 << 20})
		queues, ids := newQueues(t, s, 2)
		for _, id := range ids {
			fill(t, s, 1, id)
			time.Sleep(time.Hour)
		}
		for i := range 200 {
			fill(t, s, 50, ids[i%2])
		}
		if first, second := queues[0].Stats().Queued, queues[1].Stats().Queued; min(first, second) < max(first, second)/2 {
			t.Errorf("they kept %d and %d", first, second)
		}
	})
}
