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

func (r repository) apply(ctx context.Context, t *trial) error {
	records, account := t.scaled(r.records), t.network.NewAccount("")
	account.Fill(records, func(i int) simnet.Op { return simnet.Post(fmt.Sprint("post number ", i)) })
	return t.backfill(ctx, records, subscription{dids: didsOf(account), source: wire.FromRepos})
}

// An archive load is the backfill of all that Jetstream has.
type archive struct{ bytes int }

func (archive) network() simnet.Options { return simnet.Options{} }

func (a archive) apply(ctx context.Context, t *trial) error {
	records, err := t.network.EnableJetstream(simnet.JetstreamOptions{Key: jetstreamKey}).Synthesize(t.dir, int64(t.scaled(a.bytes)))
	if err != nil {
		return err
	}
	return t.backfill(ctx, records, subscription{source: wire.FromJetstream})
}

func (t *trial) backfill(ctx context.Context, records int, s subscription) error {
	runtime.GC() // now, rather than during the measurement
	return t.measure(records, func() error {
		t.receiver.expect(history, records)
		if err := t.program.subscribe(ctx, t, []subscription{s}, nil); err != nil {
			return err
		}
		return t.receiver.settle(ctx, 0)
	})
}
