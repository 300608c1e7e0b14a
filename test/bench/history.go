package main

import (
	"context"
	"fmt"
	"runtime"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
)

// A repository load is the backfill of one account.
type repository struct{ records int }

func (repository) network() simnet.Options { return simnet.Options{} }

func (r repository) apply(ctx context.Context, m *measurement) error {
	records, account := m.scaled(r.records), m.network.NewAccount("")
	account.Fill(records, func(i int) simnet.Op { return simnet.Post(fmt.Sprint("post number ", i)) })
	return m.backfill(ctx, records, subscription{dids: didsOf(account), source: wire.FromRepos})
}

// An archive load is the backfill of all that Jetstream has.
type archive struct{ bytes int }

func (archive) network() simnet.Options { return simnet.Options{} }

func (a archive) apply(ctx context.Context, m *measurement) error {
	records, err := m.network.EnableJetstream(simnet.JetstreamOptions{Key: jetstreamKey}).Synthesize(m.dir, int64(m.scaled(a.bytes)))
	if err != nil {
		return err
	}
	return m.backfill(ctx, records, subscription{source: wire.FromJetstream})
}

func (m *measurement) backfill(ctx context.Context, records int, s subscription) error {
	runtime.GC() // Collect now, rather than during the measurement.
	return m.measure(records, func() error {
		m.receiver.expect(historyRev, records)
		if err := m.program.subscribe(ctx, m, []subscription{s}, nil); err != nil {
			return err
		}
		return m.receiver.awaitDeliveries(ctx, 0)
	})
}
