package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/hookd/hookd/internal/simnet"
)

const (
	adminToken    = "a-token-for-the-benchmark-only"
	jetstreamKey  = "a-key-for-the-benchmark-only"
	parallelCalls = 64 // requests at once
)

// A program turns the firehose into webhooks.
type program interface {
	name() string
	command(m *measurement, address, data string) []string
	subscribe(ctx context.Context, m *measurement, subs []subscription, everyone []*simnet.Account) error
}

type hookd struct{ binary string }

func (hookd) name() string { return "hookd" }

func (h hookd) command(m *measurement, address, data string) []string {
	network := m.network.URL
	return append([]string{
		h.binary, "serve", "--listen", address, "--data", data, "--admin-token", adminToken, "--allow-private",
		"--relay", network, "--plc", network, "--plc-rate", "0", "--handle-resolver", network,
		"--jetstream", network, "--jetstream-key", jetstreamKey,
	}, m.flags...)
}

func (hookd) subscribe(ctx context.Context, m *measurement, subs []subscription, _ []*simnet.Account) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelCalls)
	for i, s := range subs {
		group.Go(func() error {
			_, err := m.process.call(ctx, http.MethodPost, "/v1/subscriptions", s.request(m.receiverURL, i))
			return err
		})
	}
	return group.Wait()
}

// oldHookd is a second build, to compare the first with.
type oldHookd struct{ hookd }

func (oldHookd) name() string { return "old" }

// tap is cmd/tap of github.com/bluesky-social/indigo. It has one webhook URL, so one subscription.
type tap struct{ binary string }

func (tap) name() string { return "Tap" }

func (p tap) command(m *measurement, address, data string) []string {
	return []string{
		p.binary, "run", "--bind", address, "--db-url", "sqlite://" + filepath.Join(data, "tap.db"), "--log-level", "warn",
		"--relay-url", m.network.URL, "--plc-url", m.network.URL, "--webhook-url", m.receiverURL,
		"--firehose-parallelism", "1", "--outbox-parallelism", "8", // its fastest on two cores
	}
}

// subscribe waits while Tap backfills each account, as it must before it follows one. Unless the subscription asks for
// that backfill, it is not what is measured, so the PDS is made to send only a recent commit.
func (tap) subscribe(ctx context.Context, m *measurement, subs []subscription, everyone []*simnet.Account) error {
	dids := subs[0].dids
	if subs[0].source != "" {
		_, err := m.process.call(ctx, http.MethodPost, "/repos/add", object{"dids": dids})
		return err
	}
	if dids == nil {
		dids = didsOf(everyone...)
	}
	since := everyone[len(everyone)-1].Rev()
	for _, did := range dids {
		m.network.Account(did).Withhold(simnet.Post("hello"))
	}
	m.network.PDS.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		r.URL.RawQuery += "&since=" + since
		return false
	})
	if _, err := m.process.call(ctx, http.MethodPost, "/repos/add", object{"dids": dids}); err != nil {
		return err
	}
	for _, did := range dids {
		err := awaitTrue(ctx, "the backfill of "+did, func() bool {
			info, _ := m.process.call(ctx, http.MethodGet, "/info/"+did, nil)
			return bytes.Contains(info, []byte(`"active"`))
		})
		if err != nil {
			return fmt.Errorf("add accounts: %w", err)
		}
	}
	return nil
}
