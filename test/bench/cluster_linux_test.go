package main

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/natstest"
	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/test/internal/harness"
)

func TestEachKindOfClusterScenarioRunsSmall(t *testing.T) {
	if testing.Short() {
		t.Skip("builds and runs hookd")
	}
	for _, name := range []string{"cost-wide", "stop", "takeover-queued"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel() // They mostly wait, for NATS to start and for leases to end.
			var table strings.Builder
			err := run(t.Context(), options{hookd: harness.Binary(t), runs: 1, scale: 0.002, cluster: true}, []string{name}, &table)
			if errors.Is(err, natstest.ErrNotInstalled) {
				t.Skip(err)
			} else if err != nil || !strings.Contains(table.String(), "| "+name) {
				t.Errorf("%v\n%s", err, &table)
			}
		})
	}
}

func TestPostReceiverTellsRepeatsFromLoss(t *testing.T) {
	r, a := newPostReceiver(0), new(simnet.Account)
	r.add(a)
	r.posted[a] = make([]time.Time, 3)
	r.arrive(0, 0)
	r.arrive(0, 0)
	if _, repeats, lost := r.outcome(); repeats != 1 || lost != nil {
		t.Errorf("after a repeat: %d repeats, and %v", repeats, lost)
	}
	r.arrive(0, 2)
	if _, _, lost := r.outcome(); lost == nil {
		t.Error("a repeat made up for a loss")
	}
}
