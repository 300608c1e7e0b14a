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

// patience bounds each wait for something that takes milliseconds, so a fault is an error and not a hang.
const patience = 30 * time.Second

// Options shape a run.
type Options struct {
	Count   int // events to print, without pauses; 0 goes on at a reader's pace until the context ends
	Listen  string
	Version string
	Feed    display.Feed
	Notes   io.Writer
	Log     *slog.Logger
}

type demo struct {
	Options
	story  *story
	events chan json.RawMessage // those whose webhook was well signed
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

	d := &demo{Options: o, story: newStory(network), events: make(chan json.RawMessage)}
	d.Feed.Names = d.story.names()
	return ephemeral.Run(ctx, d.config(network.URL), func(ctx context.Context, service *server.Server) error {
		if err := d.register(ctx, service, receiver); err != nil {
			return err
		}
		if d.Count > 0 {
			return d.playCount(ctx)
		}
		return d.play(ctx)
	})
}

func (d *demo) config(network string) server.Config {
	return server.Config{
		Relay: network, PLC: network, HandleResolver: network, Jetstream: network, Labeler: d.story.labeler.DID,
		Allow: []string{d.story.bot.DID}, AllowNet: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")},
		Listen: d.Listen, Version: d.Version, Log: d.Log,
	}
}

// register subscribes as the bot's author would: over REST, with a JWT signed by the bot's account.
func (d *demo) register(ctx context.Context, service *server.Server, receiver *simnet.Receiver) error {
	receiver.Discard()
	receiver.Answer(func(hook *simnet.Webhook) simnet.Answer {
		var body wire.EventList
		_ = json.Unmarshal(hook.Body, &body) // the receiver has decoded it already
		for _, event := range body.Events {
			select {
			case d.events <- event:
			case <-ctx.Done():
			}
		}
		return simnet.Answer{}
	})
	api := &client.Client{URL: service.URL(), Token: d.story.bot.Token(service.ServiceDID(), "dev.hookd.createSubscription")}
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

	connecting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := d.story.awaitReaders(connecting); err != nil {
		return fmt.Errorf("wait for hookd to read the simulated network (--log-level info shows more): %w", err)
	}
	return nil
}

func (d *demo) play(ctx context.Context) error {
	for beat := time.Tick(time.Second); ctx.Err() == nil; {
		select {
		case <-beat:
			d.story.next()
		case event := <-d.events:
			if err := d.Feed.Print(event); err != nil {
				return err
			}
		case <-ctx.Done():
		}
	}
	return nil
}

func (d *demo) playCount(ctx context.Context) error {
	for range d.Count {
		d.story.next()
		select {
		case event := <-d.events:
			if err := d.Feed.Print(event); err != nil {
				return err
			}
		case <-time.After(patience):
			return fmt.Errorf("no webhook came for %v; --log-level info shows more", patience)
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}
