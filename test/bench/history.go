package main

import (
	"context"
	"fmt"
	"runtime"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
)

// A repositories load is the backfill of some accounts, which share the records equally.
type repositories struct {
	accounts, records int
	deleted           int // If this is not 0, the accounts are in a set, with this many others that do not exist.
}

func (repositories) network() simnet.Options { return simnet.Options{} }

func (r repositories) apply(ctx context.Context, m *measurement) error {
	accounts := make([]*simnet.Account, min(m.scaled(r.accounts), r.accounts))
	each := m.scaled(r.records) / len(accounts)
	for i := range accounts {
		accounts[i] = m.network.NewAccount("")
		accounts[i].Fill(each, func(n int) simnet.Op { return simnet.Post(fmt.Sprint("post number ", n)) })
	}
	s := subscription{dids: didsOf(accounts...), source: wire.FromRepos}
	if r.deleted > 0 {
		s.set = "set:" + ownSet
		if err := m.makeSet(ctx, s.dids, len(accounts)+m.scaled(r.deleted)); err != nil {
			return err
		}
	}
	return m.backfill(ctx, each*len(accounts), s)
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
		m.receiver.expect(noRev, records)
		if err := m.program.subscribe(ctx, m, []subscription{s}, nil); err != nil {
			return err
		}
		return m.receiver.awaitDeliveries(ctx, 0)
	})
}
