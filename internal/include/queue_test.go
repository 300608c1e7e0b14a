package include_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/include"
	"github.com/hookd/hookd/internal/simnet"
)

func hangingHosts(count int) (hosts []string) {
	for i := range count {
		hosts = append(hosts, fmt.Sprintf("hangs%d.test", i))
	}
	return hosts
}

func TestColdProfilesKeepUpAndArePacedPerHost(t *testing.T) {
	inFakeTime(t, include.Options{}, func(t *testing.T, w *world) {
		events := w.posts(640, "one.test")
		w.PDS.Delay(90 * time.Millisecond) // This is 70 ms away, with some left for a busy machine.
		w.PLC.Delay(10 * time.Millisecond)
		w.Handles.Delay(70 * time.Millisecond)
		began, complete := time.Now(), 0
		for batch := range slices.Chunk(events, 80) {
			complete += countComplete(w.add("owner", all, batch...))
		}
		if rate := float64(complete) / time.Since(began).Seconds(); complete != len(events) || rate < 400 || w.most["one.test"] > 40 {
			t.Errorf("%d complete at %.0f a second, with %d requests at once at one host", complete, rate, w.most["one.test"])
		}
	})
}

func TestOnlyAMissIsReported(t *testing.T) {
	inFakeTime(t, include.Options{}, func(t *testing.T, w *world) {
		events := w.posts(5, "pds.test")
		for _, want := range []int{1, 0} {
			misses := 0
			w.Add(t.Context(), "owner", all, events, 1<<20, func() { misses++ })
			if misses != want {
				t.Errorf("%d misses were reported, want %d", misses, want)
			}
		}
	})
}

func TestBatchWaitsOnceForHostsThatHang(t *testing.T) {
	inFakeTime(t, include.Options{}, func(t *testing.T, w *world) {
		w.hang()
		events := slices.Concat(w.posts(150, "hangs.test", "hangs2.test"), w.posts(50, "pds.test"))
		began := time.Now()
		if complete := countComplete(w.add("owner", all, events...)); complete != 50 || time.Since(began) != include.MaxWait {
			t.Errorf("%d complete after %v", complete, time.Since(began))
		}
	})
}

func TestWaitsOfPrefetchedEventsOverlap(t *testing.T) {
	inFakeTime(t, include.Options{}, func(t *testing.T, w *world) {
		w.hang()
		events := w.posts(200, hangingHosts(200)...)
		began := time.Now()
		for _, e := range events {
			w.Prefetch("owner", all, e)
		}
		for _, e := range events {
			w.add("owner", all, e)
		}
		open := 0
		for _, host := range hangingHosts(200) {
			open += w.most[host]
		}
		if time.Since(began) != include.MaxWait || open > 128 {
			t.Errorf("took %v, with %d requests", time.Since(began), open)
		}
	})
}

func TestBacklogDoesNotWaitAgainForAStalledHost(t *testing.T) {
	inFakeTime(t, include.Options{}, func(t *testing.T, w *world) {
		w.hang()
		events := w.posts(600, "hangs.test", "pds.test")
		for _, e := range events { // as verifying the events would have
			if _, err := w.resolver.Resolve(t.Context(), didOf(e), false); err != nil {
				t.Fatal(err)
			}
		}
		began, complete := time.Now(), 0
		for batch := range slices.Chunk(events, 100) {
			complete += countComplete(w.add("owner", all, batch...))
			time.Sleep(time.Millisecond)
		}
		if complete != 300 || time.Since(began) > include.MaxWait+600*time.Millisecond { // Two batches find free slots, and wait briefly.
			t.Errorf("%d complete after %v", complete, time.Since(began))
		}

		w.PDS.Intercept(nil)
		time.Sleep(include.MaxWait)
		if complete := countComplete(w.add("owner", all, w.posts(1, "hangs.test")...)); complete != 1 {
			t.Error("the host has recovered, and its account got no context")
		}
	})
}

func TestOwnersDoNotDelayEachOther(t *testing.T) {
	inFakeTime(t, include.Options{}, func(t *testing.T, w *world) {
		w.hang()
		hanging, shared := w.posts(300, hangingHosts(30)...), w.posts(20, "pds.test")
		for i, e := range hanging {
			w.Prefetch(fmt.Sprint("guest", i/100), all, e)
		}
		time.Sleep(time.Second)
		for _, e := range shared { // These wait in the queue of a guest that has no free slot.
			w.Prefetch("guest0", all, e)
		}
		began := time.Now()
		if complete := countComplete(w.add("owner", all, shared...)); complete != len(shared) || time.Since(began) != 0 {
			t.Errorf("%d complete after %v", complete, time.Since(began))
		}
	})
}

func TestPrefetchIsBounded(t *testing.T) {
	inFakeTime(t, include.Options{}, func(t *testing.T, w *world) {
		w.PLC.Delay(time.Hour)
		taken := 0
		for i := range 5000 {
			if w.Prefetch("owner", all, eventOf(simnet.Written{DID: fmt.Sprintf("did:plc:%s", base32Of(i)), Collection: simnet.Posts, RKey: "1"})) {
				taken++
			}
		}
		if taken < 2000 || taken > 2100 {
			t.Errorf("%d events were taken", taken)
		}
	})
}

func TestOverloadStillServesWhatItCan(t *testing.T) {
	inFakeTime(t, include.Options{}, func(t *testing.T, w *world) {
		w.PDS.Delay(900 * time.Millisecond) // The host can serve 44 a second.
		events := w.posts(700, "pds.test")
		results := make(chan int)
		for _, e := range events {
			go func() { results <- countComplete(w.add("owner", include.Author, e)) }()
			time.Sleep(time.Second / 44 / 2)
		}
		complete := 0
		for range events {
			complete += <-results
		}
		if complete < 450 {
			t.Errorf("%d complete", complete)
		}
	})
}

func TestHostThatAsksForAPauseGetsIt(t *testing.T) {
	inFakeTime(t, include.Options{}, func(t *testing.T, w *world) {
		w.PDS.Throttle(1, time.Minute)
		w.add("owner", all, w.posts(1, "busy.test")...)
		if complete := countComplete(w.add("another", all, w.posts(10, "busy.test", "pds.test")...)); complete != 5 || w.PDS.Requests(simnet.All) != 6 {
			t.Errorf("%d complete after %d requests", complete, w.PDS.Requests(simnet.All))
		}
	})
}
