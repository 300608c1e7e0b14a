// Package listen runs the real pipeline in-process for one subscription, and prints or forwards its webhooks.
//
// The subscription is made and watched through the API like any other. Only the last step differs:
// its requests go to a transport in this package in place of the network, so batches, signatures and retries are the service's own.
package listen

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/hookd/hookd/internal/cli/client"
	"github.com/hookd/hookd/internal/cli/display"
	"github.com/hookd/hookd/internal/cli/ephemeral"
	"github.com/hookd/hookd/internal/render"
	"github.com/hookd/hookd/internal/server"
	"github.com/hookd/hookd/internal/wire"
)

// placeholderURL is the subscription's URL, which is never dialled. The user's own URL is usually private, and
// to register it the guard would have to allow private addresses, which would apply to strangers' DID documents too.
const placeholderURL = "https://example.com/hookd-listen"

const (
	checkEvery = 100 * time.Millisecond
	retryEvery = time.Second // A receiver under development restarts often, so it is retried sooner than usual.
)

// Options configure a run. Notes must not be nil.
type Options struct {
	Service server.Config  // its upstreams
	Request client.Request // without a URL
	Forward *url.URL       // nil only prints: the events, or in another format the requests' bodies
	Count   int            // events after which to return; 0 is no limit
	Feed    display.Feed
	Notes   io.Writer
}

// Format is the one that the server would choose if Forward were the subscription's URL.
func (o Options) Format() render.Format {
	switch {
	case o.Request.Format != nil:
		return render.Format(*o.Request.Format)
	case o.Request.Body != nil:
		return render.Custom
	case o.Forward != nil:
		return render.Detect(o.Forward.String())
	}
	return render.Events
}

// Run returns when ctx ends, Count events have come, or a snapshot is complete.
func Run(ctx context.Context, o Options) error {
	o.Request.Format = new(string(o.Format()))
	t := newTransport(ctx, o)
	o.Service.Webhooks = &http.Client{Transport: t, CheckRedirect: noRedirects}
	o.Request.URL = new(placeholderURL)
	return ephemeral.Run(ctx, o.Service, func(ctx context.Context, service *server.Server) error {
		api := &client.Client{URL: service.URL(), Token: service.AdminToken()}
		sub, err := api.Create(ctx, o.Request)
		if err != nil {
			return err
		}
		display.NoteWarnings(o.Notes, sub.Warnings)
		w := &watcher{ref: api.Subscription(sub.ID), transport: t, notes: o.Notes, reported: map[string]string{}}
		return w.run(ctx)
	})
}

// A watcher tells the user what changes in the subscription's stats.
type watcher struct {
	ref       client.Subscription
	transport *transport
	notes     io.Writer

	ready, historyDone bool
	reported           map[string]string // the last problem printed for each upstream and set, and for the backfill
	retriedAt          time.Time
	dead               uint64
	queuedEvents
}

func (w *watcher) run(ctx context.Context) error {
	for tick := time.Tick(checkEvery); ; {
		sub, err := w.ref.Get(ctx)
		if err != nil {
			return err
		}
		w.reportUpstreams(sub.Stats.Upstreams, w.reportSets(sub.Stats.Sets))
		w.reportHistory(sub.Stats.Backfill)
		if err := w.reportDeadLetters(ctx, sub.Stats.Dead); err != nil {
			return err
		}
		if w.transport.Forward != nil && w.transport.Format() != render.Events {
			if done, err := w.printQueued(ctx, sub.Stats); done || err != nil {
				return err
			}
		}
		switch {
		case sub.State == wire.Disabled:
			return errors.New("stopped: " + w.transport.mask(sub.StateReason) + "; fix the receiver, and start again")
		case sub.State == wire.Done && sub.Stats.Queued == 0:
			return nil
		case w.transport.receiverDown.Load() && time.Since(w.retriedAt) > retryEvery:
			w.retriedAt = time.Now()
			if _, err := w.ref.Resume(ctx); err != nil {
				return fmt.Errorf("retry: %w", err)
			}
		}
		select {
		case <-tick:
		case err := <-w.transport.finished:
			return err
		case <-ctx.Done():
			return nil
		}
	}
}

// reportSets returns whether all are ready.
func (w *watcher) reportSets(sets []wire.SetStats) (ready bool) {
	ready = true
	for _, set := range sets {
		ready = ready && set.State == wire.SetReady
		// The count is left out of what is compared, since it changes all the time.
		if state := set.State + set.Error; w.reported[set.Set] != state {
			w.reported[set.Set] = state
			display.Note(w.notes, "The set %s.", display.SetStats(set))
		}
	}
	return ready
}

func (w *watcher) reportUpstreams(upstreams []wire.Upstream, setsReady bool) {
	ready := setsReady && len(upstreams) > 0
	for _, u := range upstreams {
		ready = ready && u.Connected
		if key := u.Kind + u.DID; u.Connected {
			delete(w.reported, key)
		} else if u.LastError != "" {
			w.reportOnce(key, "The "+display.Upstream(u)+". Trying again.")
		}
	}
	if ready && !w.ready {
		display.Note(w.notes, "Ready. Ctrl-C stops it.")
	}
	w.ready = ready
}

func (w *watcher) reportHistory(p *wire.BackfillProgress) {
	switch {
	case p == nil || w.historyDone:
	case p.State == wire.BackfillDone:
		w.historyDone = true
		display.Note(w.notes, "History is read: %s.", display.Count(p.Records, "record"))
		display.NoteFailures(w.notes, p)
	case p.Error != "":
		w.reportOnce("backfill", "The backfill is held up: "+p.Error)
	}
}

func (w *watcher) reportOnce(about, text string) {
	if w.reported[about] != text {
		w.reported[about] = text
		display.Note(w.notes, "%s", text)
	}
}
