package main

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/hookd/hookd/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestEveryScenarioRunsSmall(t *testing.T) {
	if testing.Short() {
		t.Skip("builds and runs hookd")
	}
	var table strings.Builder
	if err := run(t.Context(), options{hookd: harness.Binary(t), runs: 1, scale: 0.002}, nil, &table); err != nil {
		t.Fatal(err)
	}
	if rows := strings.Count(table.String(), "| hookd "); rows != len(scenarios) {
		t.Errorf("%d rows for %d scenarios:\n%s", rows, len(scenarios), &table)
	}
	if !strings.Contains(table.String(), "| bare ") {
		t.Errorf("the bare sender has no row:\n%s", &table)
	}
}

func TestReceiverNoticesLossAndRepeats(t *testing.T) {
	r := newReceiver()
	r.expect("a", 1)
	r.expect("b", 1)
	r.count([]byte(`[{"rev":"a"},{"rev":"a"}]`), time.Now())
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if r.awaitDeliveries(ended, 0) == nil {
		t.Error("a repeat made up for a loss")
	}
	r.count([]byte(`{"rev":"b"}`), time.Now())
	if _, repeated := r.received(); repeated == nil || r.awaitDeliveries(ended, 0) != nil {
		t.Errorf("after the last delivery: %d undelivered, and %v", r.undelivered, repeated)
	}
}
