package fault

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/match"
)

func TestFaultsLoseNothing(t *testing.T) {
	t.Parallel()
	s := newScript(newWorld(t, simnet.Options{Seed: *seed}))
	for run := range *kills {
		s.runUntilKill(run)
	}
	s.endFaults()
	s.checkDeliveries()
}

// checkDeliveries waits for all that is owed, and compares what came with the model.
func (s *script) checkDeliveries() {
	t := s.T
	defer func() { // This runs even if something is missing.
		var wrong []string
		for _, sub := range s.subscribers {
			wrong = slices.Concat(wrong, s.wrongDeliveries(sub), wrongContext(sub))
		}
		if len(wrong) > 0 {
			t.Errorf("wrongly delivered, %s", summary(wrong))
		}
		if t.Failed() {
			t.Logf("the faults, by step: %s", strings.Join(s.steps, ", "))
		}
	}()

	var excused int
	s.await(func() string {
		var missing []string
		lost := s.lostInResets(s.subscribers)
		excused = 0
		for _, sub := range s.subscribers {
			problems, count := s.missing(sub, lost)
			missing, excused = append(missing, problems...), excused+count
		}
		s.resume("gone")
		return summary(missing)
	})
	s.await(func() string {
		status := s.status()
		return unless(status.Queued == 0 && status.Waiting == 0, "%d events are queued, and %d wait for a key", status.Queued, status.Waiting)
	})

	for name, failures := range s.failures {
		s.faults["receiver "+name] = int(failures.Load())
		if failures.Load() == 0 {
			t.Errorf("the receiver %s never failed", name)
		}
	}
	if !s.overlapped.Load() {
		t.Error("the parallel subscriber never had two requests at once")
	}
	var delivered, accepted int
	for _, sub := range s.subscribers {
		delivered += len(simnet.FirstArrivals(sub.receiver.Events()))
		accepted += sub.receiver.Count()
		dead, err := s.api().Subscription(sub.name).DeadLetters(t.Context(), 0)
		s.must(err)
		if sub.refusal == 0 && len(dead) > 0 || sub.refusal != 0 && (len(dead) != 1 || !bytes.Contains(dead[0].Event, []byte(badText))) {
			t.Errorf("%s has the wrong dead letters: %+v", sub.name, dead)
		}
	}
	t.Logf("seed %d: %d facts, %d deliveries, %d repeats, %d excused by a gap; faults: %v",
		*seed, len(s.facts), delivered, accepted-delivered, excused, s.faults)
}

func TestRepairThatOvertakesLiveEventsEndsWithTheLastVersion(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simnet.Options{})
	alice := w.network.NewAccount("")
	c := &changingAccounts{world: w, followed: []*simnet.Account{alice}}
	receiver := w.subscribe("bot", match.Filter{DIDs: []string{alice.DID}}, nil, nil)
	holdsAll := func() string {
		got := simnet.Fold(simnet.FirstArrivals(receiver.Events()))
		return unless(maps.Equal(got, c.posts()), "the receiver holds %v, want %v", got, c.posts())
	}
	alice.Write(simnet.Post("first"))
	alice.Withhold(simnet.Post("lost"))
	var late []simnet.Frame
	for _, op := range []simnet.Op{simnet.Post("shows the gap"), simnet.Put(simnet.Posts, "key", c.record()), simnet.Put(simnet.Posts, "key", c.record())} {
		late = append(late, alice.Withhold(op).Frame)
	}
	w.network.Relay.Publish(late[0])
	w.await(holdsAll)
	w.network.Relay.Publish(late[1:]...)
	alice.Write(simnet.Post("last"))
	w.await(holdsAll)
}
