package identity

import (
	"context"
	"sync"
	"testing"
	"time"
)

func TestFloodOfIdentityEventsCausesFewLookupsAndStarvesNobody(t *testing.T) {
	for name, answer := range map[string]reply{
		"a quick directory": {body: documentOf(alice, oldKey, "")},
		"a slow directory":  {body: documentOf(alice, oldKey, ""), delay: 5 * time.Second},
		"a missing DID":     {status: 404},
	} {
		inWorld(t, Options{}, func(w *world) {
			w.serveDID(alice, answer)
			flood, stop := context.WithTimeout(w.t.Context(), time.Minute)
			defer stop()
			var running sync.WaitGroup
			running.Go(func() {
				for ; flood.Err() == nil; time.Sleep(20 * time.Millisecond) {
					w.Invalidate(alice)
				}
			})
			var longest time.Duration
			for ; flood.Err() == nil; time.Sleep(10 * time.Millisecond) {
				began := time.Now()
				_, _ = w.Resolve(w.t.Context(), alice, false)
				longest = max(longest, time.Since(began))
			}
			running.Wait()
			if len(w.asked()) > 150 || longest > 2*answer.delay+3*time.Second {
				t.Errorf("%s: %d requests, and a caller waited %v", name, len(w.asked()), longest)
			}
		})
	}
}

func TestLastOfManyIdentityEventsIsNotMissed(t *testing.T) {
	inWorld(t, Options{}, func(w *world) {
		for i := range 50 {
			key := []string{oldKey, newKey}[i%2]
			w.publish(alice, key, "")
			w.Invalidate(alice)
			w.wantKey(alice, key)
		}
	})
}
