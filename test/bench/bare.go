package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/hookd/hookd/internal/simnet"
)

// bare is the program in the folder of that name, which only signs and posts.
type bare struct{ binary string }

func (bare) name() string { return "bare" }

func (b bare) command(_ *measurement, address, _ string) []string { return []string{b.binary, address} }

func (bare) subscribe(context.Context, *measurement, []subscription, []*simnet.Account) error {
	return errors.New("the bare sender has no subscriptions")
}

// A sameRequests load has the bare sender make as many requests as the receiver answered in a run of hookd,
// with bodies of the same mean size, over the same time.
type sameRequests struct{ run result }

func (sameRequests) network() simnet.Options { return simnet.Options{} }

func (s sameRequests) apply(ctx context.Context, m *measurement) error {
	body := fmt.Sprintf("%-*s", s.run.bodyBytes/s.run.requests, `{"rkey":"a"}`)
	return m.measure(s.run.events, func() error {
		m.receiver.expect(noRev, s.run.requests)
		plan := object{"url": m.receiverURL, "body": body, "requests": s.run.requests, "duration": s.run.elapsed}
		if _, err := m.process.call(ctx, http.MethodPost, "/", plan); err != nil {
			return err
		}
		return m.receiver.awaitDeliveries(ctx, 0)
	})
}
