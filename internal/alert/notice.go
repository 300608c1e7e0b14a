package alert

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hookd/hookd/internal/render"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/wire"
)

const (
	// quietTime ends a spell of gaps, dead letters or disk trouble. Only the first of a spell is told.
	quietTime = time.Hour
	// A subscription's URL may have this many alerts waiting, and the server's this many. Past that, the oldest go.
	maxUnsent, maxUnsentForServer = 10, 100
)

// notice looks at the server, and at each subscription whose alerts go anywhere.
func (w *watcher) notice() error {
	for _, s := range w.Registry.WithAlertURL() {
		if err := w.load(s.Number); err != nil {
			return err
		}
	}
	if w.URL != "" {
		if err := w.loadTroubled(); err != nil {
			return err
		}
		w.noticeServer()
	}
	for _, number := range slices.Sorted(maps.Keys(w.known)) {
		switch s := w.Registry.ByNumber(number); {
		case number == server:
		case s == nil:
			delete(w.known, number)
		case s.AlertURL != "" || w.URL != "":
			w.noticeSubscription(s, w.known[number])
		}
	}
	if a := w.known[server]; a != nil && !a.Watched {
		a.Watched, w.changed[server] = true, a
	}
	w.hasLooked = true
	return nil
}

// loadTroubled loads what is known of the server, and of the subscriptions that are or have been in trouble.
// The others may be very many, and take no memory here and no room in the database.
func (w *watcher) loadTroubled() error {
	troubled := []uint64{server}
	for id := range w.Sender.Failing() {
		if s := w.Registry.ByID(id); s != nil {
			troubled = append(troubled, s.Number)
		}
	}
	for s := range w.Registry.AllWithoutFilters() {
		gaps, deadLetters := w.DB.Troubles(s.Number)
		isTroubled := s.State == wire.Disabled || gaps > 0 || deadLetters > 0
		if !isTroubled && !w.hasLooked { // It may have recovered from what was told before a restart.
			a, err := w.DB.Alerts(s.Number)
			if err != nil {
				return err
			}
			isTroubled = a.Failing || a.Disabled
		}
		if isTroubled {
			troubled = append(troubled, s.Number)
		}
	}
	for _, number := range troubled {
		if err := w.load(number); err != nil {
			return err
		}
	}
	return nil
}

func (w *watcher) noticeSubscription(s *subscription.Subscription, a *state.Alerts) {
	tell := func(reason, format string, args ...any) {
		w.changed[s.Number] = a
		w.tell(s, reason, render.MaskText(fmt.Sprintf(format, args...), s.URL, s.AlertURL))
	}
	stats := w.Sender.Stats(s.ID)
	failingFor := time.Since(cmp.Or(stats.FailingSince, time.Now()))
	switch disabled := s.State == wire.Disabled; {
	case disabled && !a.Disabled:
		a.Disabled, a.ToldAt = true, time.Now()
		tell(reasonDisabled, "The subscription was disabled: %s. Its events are still queued; resume it when the endpoint works.", s.StateReason)
	case s.Delivering() && failingFor >= w.After && !a.Failing:
		a.Failing, a.ToldAt = true, time.Now()
		tell(reasonFailing, "Requests to %s have failed for %v: %s. hookd keeps trying.",
			render.MaskURL(s.URL), failingFor.Round(time.Second), cmp.Or(stats.LastError, "no answer was accepted"))
	case s.Delivering() && (a.Failing || a.Disabled) && stats.FailingSince.IsZero() && stats.LastSuccess.After(a.ToldAt):
		a.Failing, a.Disabled = false, false
		tell(reasonRecovered, "%s is accepting requests again.", render.MaskURL(s.URL))
	}
	gaps, deadLetters := w.DB.Troubles(s.Number)
	watched := a.Watched || w.URL != "" && w.known[server].Watched
	if !watched && time.Since(s.CreatedAt) > time.Minute { // Its troubles so far are from before it had alerts.
		a.Gaps.Seen, a.DeadLetters.Seen = gaps, deadLetters
	}
	if !a.Watched {
		a.Watched, w.changed[s.Number] = true, a
	}
	if w.beginsSpell(s.Number, &a.DeadLetters, deadLetters) {
		tell(reasonDeadLetter, "An event could not be delivered, and became a dead letter. See why with: hookd subs dead-letters %s", s.ID)
	}
	if w.beginsSpell(s.Number, &a.Gaps, gaps) {
		tell(reasonGap, "The subscription was sent a gap, so events may be missing. See it with: hookd subs events %s", s.ID)
	}
}

// beginsSpell takes in a count's present value, and reports whether it has risen for the first time in a while.
func (w *watcher) beginsSpell(number uint64, c *state.Count, now uint64) bool {
	if now == c.Seen {
		return false
	}
	w.changed[number] = w.known[number]
	rose, wasQuiet := now > c.Seen, time.Since(c.RoseAt) >= quietTime
	if c.Seen = now; rose {
		c.RoseAt = time.Now()
	}
	return rose && wasQuiet
}

func (w *watcher) noticeServer() {
	a, upstream := w.known[server], w.Upstream()
	if upstream.Connected {
		w.downSince = time.Time{}
	} else {
		w.downSince = cmp.Or(w.downSince, time.Now())
	}
	switch down := time.Since(w.downSince); {
	case !upstream.Connected && down >= w.After && !a.Failing:
		a.Failing = true
		w.tell(nil, reasonUpstream, fmt.Sprintf("hookd has not been able to read %s for %v: %s. Events are late, and will come if it is back in time.",
			upstream.URL, down.Round(time.Second), cmp.Or(upstream.LastError, "it does not answer")))
	case upstream.Connected && a.Failing:
		a.Failing = false
		w.tell(nil, reasonRecovered, fmt.Sprintf("hookd is reading %s again.", upstream.URL))
	}

	// A full database is normal, because delivered events are kept for replay. Losing undelivered ones to it is not.
	usage := w.DB.Usage()
	lost := usage.Damaged - w.damaged
	if usage.Used >= usage.Limit/2 { // Otherwise it was --retention that dropped them.
		lost += usage.Dropped - w.dropped
	}
	w.damaged, w.dropped = usage.Damaged, usage.Dropped
	if w.beginsSpell(server, &a.Dropped, a.Dropped.Seen+lost) {
		w.tell(nil, reasonDisk, fmt.Sprintf("The database is full or damaged: it uses %d of %d MiB (--max-disk), has dropped %d undelivered events, and has found %d damaged values.",
			usage.Used>>20, usage.Limit>>20, usage.Dropped, usage.Damaged))
	}
}

// tell makes an alert about a subscription, or if that is nil about the server.
func (w *watcher) tell(s *subscription.Subscription, reason, message string) {
	alert := state.Alert{Reason: reason, Message: message, At: wire.Time(time.Now())}
	if s != nil {
		alert.Subscription, alert.Name = s.ID, s.Name
	}
	if s != nil && s.AlertURL != "" && s.AlertURL != w.URL {
		w.addUnsent(s.Number, alert, maxUnsent)
	}
	if w.URL != "" {
		w.addUnsent(server, alert, maxUnsentForServer)
	}
}

func (w *watcher) addUnsent(number uint64, alert state.Alert, limit int) {
	a := w.known[number]
	if len(a.Unsent) >= limit {
		w.Log.Warn("too many alerts are waiting, so the oldest was dropped", "subscription", a.Unsent[0].Subscription, "reason", a.Unsent[0].Reason)
		a.Unsent = a.Unsent[1:]
	}
	a.Unsent, w.changed[number] = append(a.Unsent, alert), a
}
