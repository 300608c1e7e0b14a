// Package alert tells somebody when a subscription or the server is in trouble.
//
// One goroutine looks at everything about once a second (notice.go). What it has noticed and the alerts that follow are
// stored together, so each spell of trouble is told once, whatever restarts come between. Each alert URL is then sent
// its alerts in order, until it accepts them (send.go).
package alert

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/wire"
)

// These are the reasons for an alert.
const (
	reasonFailing    = "failing"
	reasonDisabled   = "disabled"
	reasonDeadLetter = "deadLetter"
	reasonGap        = "gap"
	reasonRecovered  = "recovered"
	reasonUpstream   = "upstream"
	reasonDisk       = "disk"
)

// server is the number under which the server's own troubles, and the alerts for its URL, are kept.
const server = 0

// A Sender is a [deliver.Dispatcher].
type Sender interface {
	Stats(id string) deliver.Stats
	Failing() map[string]bool
	Post(ctx context.Context, t deliver.Target, contentType string, body []byte) deliver.Attempt
}

// Options are the parts that alerts rely on. All are required unless they say otherwise.
type Options struct {
	DB       *state.DB
	Registry *subscription.Registry
	Sender   Sender
	Upstream func() wire.Upstream // It describes the relay or Jetstream.
	Log      *slog.Logger

	URL    string        // This gets every alert. It may be empty.
	Secret string        // It signs the requests to URL.
	After  time.Duration // A failure must last this long to be told. 0 is five minutes.
}

// Only Run's goroutine uses a watcher.
type watcher struct {
	Options
	known     map[uint64]*state.Alerts // These are the ones to look at. They are as stored, but for those in changed.
	changed   map[uint64]*state.Alerts
	hasLooked bool
	downSince time.Time // The upstream has not been connected since then.
	// These are the database's counters as they were last seen. They start at zero with the process.
	dropped, damaged uint64

	busy    int // This many requests are in flight.
	sends   map[uint64]*send
	results chan result
	sending sync.WaitGroup
}

// Run watches until ctx ends, or until the database fails.
func Run(ctx context.Context, o Options) error {
	o.After = cmp.Or(o.After, 5*time.Minute)
	w := &watcher{
		Options: o, known: map[uint64]*state.Alerts{}, changed: map[uint64]*state.Alerts{},
		sends: map[uint64]*send{}, results: make(chan result, maxSends+1),
	}
	look := time.NewTimer(0)
	defer look.Stop()
	for {
		select {
		case <-ctx.Done():
			w.sending.Wait()
			for len(w.results) > 0 {
				w.finishSend(<-w.results)
			}
			return w.save()
		case r := <-w.results:
			w.finishSend(r)
		case <-look.C:
			start := time.Now()
			if err := w.notice(); err != nil {
				return err
			}
			look.Reset(min(max(time.Second, 100*time.Since(start)), time.Minute)) // Looking should take a hundredth of the time.
		}
		if err := w.save(); err != nil {
			return err
		}
		w.startSends(ctx)
	}
}

func (w *watcher) load(number uint64) (err error) {
	if w.known[number] == nil {
		w.known[number], err = w.DB.Alerts(number)
	}
	return err
}

func (w *watcher) save() error {
	if len(w.changed) == 0 {
		return nil
	}
	defer clear(w.changed)
	return w.DB.SaveAlerts(w.changed)
}
