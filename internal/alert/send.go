package alert

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/render"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/wire"
)

const (
	// maxSends bounds the requests to subscriptions' alert URLs. The server's URL always has one more.
	maxSends    = 32
	giveUpAfter = 24 * time.Hour
)

// A send is how the first of one URL's unsent alerts is getting on.
type send struct {
	busy     bool
	failures int
	nextAt   time.Time
}

type result struct {
	number  uint64
	alert   state.Alert
	url     string
	attempt deliver.Attempt
}

func (w *watcher) startSends(ctx context.Context) {
	for number, a := range w.known {
		s := w.sends[number]
		if len(a.Unsent) == 0 || s != nil && (s.busy || time.Now().Before(s.nextAt)) || number != server && w.busy >= maxSends {
			continue
		}
		alert := a.Unsent[0]
		target, ok := w.targetOf(number, alert)
		if !ok {
			continue
		}
		s = cmp.Or(s, &send{})
		s.busy, w.sends[number] = true, s
		w.busy++
		w.sending.Go(func() {
			format := render.Detect(target.URL)
			r := result{number: number, alert: alert, url: target.URL}
			target.URL = format.RequestURL(target.URL)
			r.attempt = w.Sender.Post(context.WithoutCancel(ctx), target, "application/json", body(format, alert))
			w.results <- r
		})
	}
}

// targetOf reports false if a subscription's URL is gone, or has yet to answer its challenge.
func (w *watcher) targetOf(number uint64, alert state.Alert) (deliver.Target, bool) {
	s := w.Registry.ByID(alert.Subscription)
	switch {
	case number == server && s != nil: // The subscription's secret signs too, for a receiver that knows only that.
		return deliver.Target{URL: w.URL, Secret: w.Secret, OldSecret: s.Secret, OldSecretUntil: time.Now().Add(time.Hour)}, true
	case number == server:
		return deliver.Target{URL: w.URL, Secret: w.Secret}, true
	case s == nil:
		return deliver.Target{}, false
	}
	return s.AlertTarget(), s.AlertURL != "" && s.State != wire.Unconfirmed
}

func body(format render.Format, alert state.Alert) []byte {
	if format != render.Events {
		return render.Alert(format, cmp.Or(alert.Name, alert.Subscription), alert.Reason, alert.Message).Body
	}
	b, _ := json.Marshal(wire.Notice{ // It has only plain fields, which cannot fail.
		Type: "alert", Timestamp: alert.At, Subscription: alert.Subscription, Alert: &wire.Alert{Reason: alert.Reason, Message: alert.Message},
	})
	return b
}

func (w *watcher) finishSend(r result) {
	s, a := w.sends[r.number], w.known[r.number]
	w.busy--
	s.busy, s.nextAt = false, time.Now().Add(render.Detect(r.url).Interval())
	if !r.attempt.OK && a != nil {
		if s.failures++; s.failures == 1 {
			w.Log.Warn("an alert was not accepted; it will be tried again", "url", render.MaskURL(r.url), "reason", r.alert.Reason, "error", render.MaskText(r.attempt.Error, r.url))
		}
		s.nextAt = s.nextAt.Add(backoff.Wait(s.failures, time.Second, 5*time.Minute))
		if time.Since(r.alert.At) < giveUpAfter {
			return
		}
	}
	s.failures = 0
	if a != nil && len(a.Unsent) > 0 && a.Unsent[0] == r.alert {
		a.Unsent, w.changed[r.number] = a.Unsent[1:], a
	}
	if a == nil || len(a.Unsent) == 0 {
		delete(w.sends, r.number)
	}
}
