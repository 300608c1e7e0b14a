package main

import (
	"context"
	"runtime"

	"github.com/hookd/hookd/internal/simnet"
)

// A labels load is one labeler's labels, one to a frame, as Ozone sends them.
type labels struct {
	count int
	past  bool // whether they come as a backfill, or else all at once on the live stream, as they do after an outage
}

func (labels) network() simnet.Options { return simnet.Options{} }

func (l labels) apply(ctx context.Context, m *measurement) error {
	labeler := m.network.NewLabeler("")
	frames := make([]simnet.Frame, m.scaled(l.count))
	for i := range frames {
		frames[i] = labeler.Frame(simnet.Label{URI: silentDID(i), Val: "spam"})
	}
	subs := []subscription{{labeler: labeler.DID, pastLabels: l.past}}
	if l.past {
		labeler.Stream.Publish(frames...)
		return m.backfill(ctx, len(frames), subs[0])
	}
	if err := m.program.subscribe(ctx, m, subs, nil); err != nil {
		return err
	}
	if err := labeler.Stream.WaitReaders(ctx, 1); err != nil {
		return err
	}
	runtime.GC() // Collect now, rather than during the measurement.
	return m.measure(len(frames), func() error {
		m.receiver.expect(noRev, len(frames))
		labeler.Stream.Publish(frames...)
		return m.receiver.awaitDeliveries(ctx, 0)
	})
}
