package display

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/hookd/hookd/internal/render"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
)

const maxValues = 5 // how many values of each list in a filter are shown

// Subscriptions writes a table of subscriptions, with owners if there are several.
func Subscriptions(w io.Writer, list []wire.Subscription) error {
	t := table{{"ID", "NAME", "STATE", "QUEUED", "DELIVERED", "DEAD", "URL", "OWNER"}}
	for _, s := range list {
		status := state(s)
		if len(s.Warnings) > 0 {
			status += ", " + Count(len(s.Warnings), "warning")
		}
		t.row(s.ID, s.Name, status, number(s.Stats.Queued), number(s.Stats.Delivered), number(s.Stats.Dead), truncate(render.MaskURL(s.URL), maxDetail), Handles(s.Handles).beside(s.Owner))
	}
	if !slices.ContainsFunc(list, func(s wire.Subscription) bool { return s.Owner != list[0].Owner }) {
		for i, row := range t {
			t[i] = row[:len(row)-1]
		}
	}
	return t.write(w)
}

// state adds the worst of a subscription's troubles, so that a list does not hide it.
func state(s wire.Subscription) string {
	backfill := s.Stats.Backfill
	switch {
	case s.State == wire.Disabled || s.State == wire.Unconfirmed:
	case s.Stats.Failing():
		return string(s.State) + " (failing)"
	case slices.ContainsFunc(s.Stats.Sets, func(set wire.SetStats) bool { return set.State == wire.SetFailed }):
		return string(s.State) + " (a set has failed)"
	case backfill != nil && backfill.State == wire.BackfillDone && (backfill.Error != "" || len(backfill.Failed) > 0):
		return string(s.State) + " (history is incomplete)"
	}
	return string(s.State)
}

// Subscription writes one subscription's settings and stats.
func Subscription(w io.Writer, s wire.Subscription) error {
	var t table
	t.field("ID", s.ID)
	t.field("Name", s.Name)
	t.field("Owner", Handles(s.Handles).beside(s.Owner))
	t.field("URL", render.MaskURL(s.URL))
	t.field("State", join(": ", state(s), s.StateReason))
	for _, f := range s.Filters {
		t.field("Filter", filter(f, s.Handles))
	}
	t.field("Format", s.Format)
	t.field("Body", strings.Join(strings.Fields(s.Body), " "))
	t.field("Include", strings.Join(s.Include, ", "))
	t.field("Delivery", delivery(s.Delivery))
	t.field("Batch", fmt.Sprintf("up to %s or %s, waiting %s", Count(s.Batch.MaxEvents, "event"), Size(int64(s.Batch.MaxBytes)), milliseconds(int64(s.Batch.MaxWaitMs))))
	t.field("Headers", strings.Join(slices.Sorted(maps.Keys(s.Headers)), ", "))
	t.field("Alert URL", render.MaskURL(s.AlertURL))
	t.stats(s.Stats, s.Handles)
	t.field("ETag", strings.Trim(s.ETag, `"`))
	if !s.OldSecretUntil.IsZero() {
		t.field("Old secret", "also signs until "+moment(s.OldSecretUntil))
	}
	t.field("Secret", s.Secret)
	return t.write(w)
}

// NoteWarnings tells what is legal and probably wrong.
func NoteWarnings(w io.Writer, warnings []wire.Warning) {
	for _, warning := range warnings {
		Note(w, "Warning: %s: %s", warning.Field, warning.Message)
	}
}

func delivery(d wire.Delivery) string {
	if d.Concurrency == 0 { // An older server has no such settings.
		return ""
	}
	text := fmt.Sprintf("%s at a time, timeout %s", Count(d.Concurrency, "request"), milliseconds(int64(d.TimeoutMs)))
	if d.MaxRequestsPerSecond > 0 {
		text += fmt.Sprintf(", at most %v a second", d.MaxRequestsPerSecond)
	}
	if len(d.SuccessStatuses) > 0 {
		text += ", success is 2xx"
	}
	for _, status := range d.SuccessStatuses {
		text += fmt.Sprint(" or ", status)
	}
	return text
}

func (t *table) stats(s wire.Stats, handles Handles) {
	t.field("Events", fmt.Sprintf("%s queued, %s delivered, %s dead", number(s.Queued), number(s.Delivered), number(s.Dead)))
	t.field("Oldest queued", age(s.OldestQueued))
	t.field("Last match", age(s.LastMatch))
	t.field("Last success", age(s.LastSuccess))
	t.field("Last error", join(": ", age(s.LastErrorAt), s.LastError))
	t.field("Next attempt", age(s.NextAttempt))
	if s.Breaker != "closed" {
		t.field("Breaker", s.Breaker)
	}
	if s.WhereErrors > 0 {
		t.field("Where errors", number(s.WhereErrors))
	}
	for _, u := range s.Upstreams {
		t.field("Upstream", Upstream(u))
	}
	for _, set := range s.Sets {
		set.Set = handles.beside(set.Set)
		t.field("Set", SetStats(set))
	}
	if b := s.Backfill; b != nil {
		t.field("Backfill", join(": ", b.State+", "+progress(*b), b.Error))
		for _, f := range b.Failed {
			t.field("Not backfilled", handles.beside(f.DID)+": "+f.Error)
		}
	}
}

// filter names each field by its flag.
func filter(f match.Filter, handles Handles) string {
	list := func(flag string, values []string) string {
		switch {
		case len(values) == 0:
			return ""
		case len(values) > maxValues:
			return fmt.Sprintf("%s %s and %s more", flag, handles.list(values[:maxValues]), number(len(values)-maxValues))
		}
		return flag + " " + handles.list(values)
	}
	if f.Where != "" {
		f.Where = "where " + f.Where
	}
	return join("; ", list("did", f.DIDs), list("did-in", f.DIDsIn), list("did-not-in", f.DIDsNotIn),
		list("collection", f.Collections), list("operation", f.Operations), list("kind", f.Kinds), list("subject", f.Subjects),
		list("subject-in", f.SubjectsIn), list("keyword", f.Keywords), list("keyword-field", f.KeywordFields), list("domain", f.Domains),
		list("lang", f.Langs), list("embed", f.Embeds), list("label", f.Labels), list("label-from", f.Labelers), f.Where)
}

func result(a wire.Attempt) string {
	if a.OK {
		return fmt.Sprintf("HTTP %d", a.Status)
	}
	return a.Error
}

// Attempt writes one request's outcome, with the receiver's whole answer.
func Attempt(w io.Writer, a wire.Attempt) error {
	var t table
	t.field("Webhook ID", a.WebhookID)
	t.field("Result", result(a))
	t.field("Took", milliseconds(a.DurationMs))
	t.field("Answer", strings.TrimSpace(a.Response))
	return t.write(w)
}

// Attempts writes a table of requests.
func Attempts(w io.Writer, attempts []wire.Attempt) error {
	t := table{{"TIME", "WEBHOOK ID", "TYPE", "EVENTS", "TOOK", "RESULT", "ANSWER"}}
	for _, a := range attempts {
		t.row(moment(a.Time), a.WebhookID, a.Type, number(a.Events), milliseconds(a.DurationMs), result(a), truncate(a.Response, maxDetail))
	}
	return t.write(w)
}

// DeadLetters writes a table of refused events.
func DeadLetters(w io.Writer, letters []wire.DeadLetter, handles Handles) error {
	t := table{{"REFUSED", "ID", "ACCOUNT", "EVENT", "RESULT", "ANSWER"}}
	for _, letter := range letters {
		e, a := parseEvent(letter.Event), letter.Attempt
		what, _ := e.summary()
		t.row(moment(a.Time), e.ID, handles.beside(e.DID), what, result(a), truncate(a.Response, maxDetail))
	}
	return t.write(w)
}
