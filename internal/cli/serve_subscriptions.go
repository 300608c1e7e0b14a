package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/cli/client"
	"github.com/hookd/hookd/internal/cli/subsfile"
	"github.com/hookd/hookd/internal/server"
)

// serveWithFile runs the service, and applies the file of --subscriptions through its API. A file that is at fault
// stops the service, so that a bad deployment does not pass for a good one.
func serveWithFile(ctx context.Context, cmd *cli.Command, config server.Config) error {
	file, err := readSubscriptionsFile(cmd.String("subscriptions"))
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	tried := make(chan struct{})
	config.FileApplied = tried
	service, err := startServer(ctx, config)
	if err != nil {
		return err
	}
	applied := make(chan error, 1)
	go func() {
		options := subsfile.Options{AcceptHandleChanges: cmd.Bool("accept-handle-changes")}
		err := applyAtStart(ctx, service, file, options, config.Log, sync.OnceFunc(func() { close(tried) }))
		if ctx.Err() != nil {
			err = nil
		} else if err != nil {
			stop()
		}
		applied <- err
	}()
	err = service.Wait()
	stop()
	return cmp.Or(err, <-applied)
}

// applyAtStart tries for as long as the failure may pass: the directory may be down, a cluster may have no reader yet,
// or another node may be applying the same file. It calls ready after the first try that does not find the file at fault,
// because somebody else's outage must not take hookd out of service.
func applyAtStart(ctx context.Context, service *server.Server, file *subsfile.File, o subsfile.Options, log *slog.Logger, ready func()) error {
	url, err := localURL(strings.TrimPrefix(service.URL(), "http://"))
	if err != nil {
		return err
	}
	direct := &http.Client{Transport: &http.Transport{}} // The admin token must not go to a proxy.
	defer direct.CloseIdleConnections()
	api := &client.Client{URL: url, Token: service.AdminToken(), HTTP: direct}
	for failures := 1; ; failures++ {
		err := applyAndLog(ctx, api, file, o, log)
		if err != nil && (ctx.Err() != nil || !mayPass(err)) {
			return err
		}
		if ready(); err == nil {
			return nil
		}
		log.Warn("the subscriptions file is not applied yet; trying again", "err", maskURLs(err.Error()))
		if err := backoff.Sleep(ctx, backoff.Wait(failures, 250*time.Millisecond, time.Minute)); err != nil {
			return err
		}
	}
}

func mayPass(err error) bool {
	status := client.StatusOf(err)
	return status >= http.StatusInternalServerError || status == http.StatusPreconditionFailed || errors.Is(err, client.ErrUnreachable)
}

func applyAndLog(ctx context.Context, api *client.Client, file *subsfile.File, o subsfile.Options, log *slog.Logger) error {
	plan, err := subsfile.NewPlan(ctx, api, file, o)
	if err != nil {
		return err
	}
	for _, warning := range plan.Warnings {
		log.Warn("the subscriptions file may be wrong", "warning", maskURLs(warning))
	}
	changes := 0
	err = plan.Apply(ctx, func(step subsfile.Step) {
		effects := effectsOf(step)
		if step.Secret != "" && checksSignatures(*step.After) {
			effects = append(effects, fmt.Sprintf("Its secret was generated, and is never logged. Give one in the file, or run `hookd subs rotate-secret %s`.", step.After.ID))
		}
		if step.Action != subsfile.Keep {
			changes++
			log.Info("the subscriptions file made a change", "change", describeStep(step, false))
		}
		for _, effect := range effects {
			log.Warn("a subscription of the file needs attention", "name", step.Name, "reason", maskURLs(effect))
		}
	})
	if err == nil {
		log.Info("the subscriptions file is applied", "changes", changes)
	}
	return err
}
