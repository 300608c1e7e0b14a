// Package demo runs the real service between a simulated network and a receiver, all on loopback.
package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/netip"
	"net/url"
	"time"

	"github.com/hookd/hookd/internal/cli/client"
	"github.com/hookd/hookd/internal/cli/display"
	"github.com/hookd/hookd/internal/cli/ephemeral"
	"github.com/hookd/hookd/internal/server"
	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
)

// waitTimeout bounds each wait for something that takes milliseconds, so that a fault gives an error and not a hang.
const waitTimeout = 30 * time.Second

// Options configure a run. Notes and Log must not be nil.
type Options struct {
	Count   int // events to print, without pauses; 0 prints one a second until the context ends
	Listen  string
	Version string
	Feed    display.Feed
	Notes   io.Writer
	Log     *slog.Logger
}

type demo struct {
	Options
	script *script
	events chan json.RawMessage // events whose webhook had a valid signature
}

// Run returns once Count events are printed or ctx ends, having removed all that it made.
func Run(ctx context.Context, o Options) error {
	network, err := simnet.New(simnet.Options{KeepEvents: 1000})
	if err != nil {
		return err
	}
	defer network.Close()
	receiver, err := simnet.NewReceiver()
	if err != nil {
		return err
	}
	defer receiver.Close()

	d := &demo{Options: o, script: newScript(network), events: make(chan json.RawMessage)}
	d.Feed.Names = d.script.names()
	return ephemeral.Run(ctx, d.config(network.URL), func(ctx context.Context, service *server.Server) error {
		if err := d.register(ctx, service, receiver); err != nil {
			return err
		}
		if d.Count > 0 {
			return d.printCount(ctx)
		}
		return d.printUntilStopped(ctx)
	})
}

func (d *demo) config(network string) server.Config {
	return server.Config{
		Relay: network, PLC: network, HandleResolver: network, Jetstream: network, Labeler: d.script.labeler.DID,
		Allow: []string{d.script.bot.DID}, AllowNet: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")},
		Listen: d.Listen, Version: d.Version, Log: d.Log,
	}
}

// register subscribes as the bot's author would: over REST, with a JWT signed by the bot's account.
func (d *demo) register(ctx context.Context, service *server.Server, receiver *simnet.Receiver) error {
	receiver.Discard()
	receiver.Answer(func(hook *simnet.Webhook) simnet.Answer {
		var body wire.EventList
		_ = json.Unmarshal(hook.Body, &body) // The receiver has already checked that it is JSON.
		for _, event := range body.Events {
			select {
			case d.events <- event:
			case <-ctx.Done():
			}
		}
		return simnet.Answer{}
	})
	api := &client.Client{URL: service.URL(), Token: d.script.bot.Token(service.ServiceDID(), "dev.hookd.createSubscription")}
	sub, err := api.Create(ctx, client.Request{
		SubscriptionRequest: wire.SubscriptionRequest{Name: new("demo-bot"), URL: &receiver.URL, Secret: &receiver.Secret},
		Filters:             filters,
	})
	if err != nil {
		return fmt.Errorf("register the demo's webhook: %w", err)
	}
	display.Note(d.Notes, "hookd is reading a simulated network. bot.test has registered %s for:", sub.ID)
	for _, f := range filters {
		display.Note(d.Notes, "  %s", f)
	}
	if d.Count == 0 {
		display.Note(d.Notes, "Ctrl-C stops it.")
	}
	display.Note(d.Notes, "Dashboard: %s/#token=%s", service.URL(), url.QueryEscape(service.AdminToken()))
	display.Note(d.Notes, "Each event below was verified by hookd, and its webhook's signature by the receiver.")
	display.Note(d.Notes, "")

	connecting, cancel := context.WithTimeout(ctx, waitTimeout)
	defer cancel()
	if err := d.script.awaitReaders(connecting); err != nil {
		return fmt.Errorf("wait for hookd to read the simulated network (--log-level info shows more): %w", err)
	}
	return nil
}

func (d *demo) printUntilStopped(ctx context.Context) error {
	for tick := time.Tick(time.Second); ctx.Err() == nil; {
		select {
		case <-tick:
			d.script.next()
		case event := <-d.events:
			if err := d.Feed.Print(event); err != nil {
				return err
			}
		case <-ctx.Done():
		}
	}
	return nil
}

func (d *demo) printCount(ctx context.Context) error {
	for range d.Count {
		d.script.next()
		select {
		case event := <-d.events:
			if err := d.Feed.Print(event); err != nil {
				return err
			}
		case <-time.After(waitTimeout):
			return fmt.Errorf("no webhook came for %v; --log-level info shows more", waitTimeout)
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}
