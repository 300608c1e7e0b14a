package display

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/hookd/hookd/internal/wire"
)

// Status writes the state of the whole service.
func Status(w io.Writer, s wire.Status) error {
	var t table
	t.field("Version", s.Version)
	t.field("Service DID", s.ServiceDID)
	t.field("Started", age(s.StartedAt))
	for _, u := range s.Upstreams {
		t.field("Upstream", Upstream(u))
	}
	t.field("Per second", fmt.Sprintf("%.1f read, %.1f matched, %.1f delivered", s.Rates.FramesPerSec, s.Rates.MatchedPerSec, s.Rates.DeliveredPerSec))
	t.field("Subscriptions", subscriptionCounts(s))
	t.field("Open breakers", number(s.OpenBreakers))
	t.field("Events", fmt.Sprintf("%s queued, %s waiting for a key", number(s.Queued), number(s.Waiting)))
	t.field("Disk", fmt.Sprintf("%s used of %s, in a file of %s", Size(s.Disk.Used), Size(s.Disk.Limit), Size(s.Disk.File)))
	var rejected []string
	for _, reason := range slices.Sorted(maps.Keys(s.Rejections)) {
		if n := s.Rejections[reason]; n > 0 {
			rejected = append(rejected, number(n)+" "+reason)
		}
	}
	t.field("Rejected", cmp.Or(join(", ", rejected...), "nothing"))
	return t.write(w)
}

func subscriptionCounts(s wire.Status) string {
	var states []string
	for _, state := range slices.Sorted(maps.Keys(s.ByState)) {
		if n := s.ByState[state]; n > 0 {
			states = append(states, number(n)+" "+string(state))
		}
	}
	return join(": ", number(s.Subscriptions), join(", ", states...))
}

// Upstream describes a stream and its health.
func Upstream(u wire.Upstream) string {
	name := join(" ", u.Kind, u.DID, u.URL)
	switch {
	case !u.Connected:
		return join(": ", name+" is not connected", u.LastError)
	case u.LastEvent.IsZero():
		return name + " is connected, and has sent nothing yet"
	}
	return fmt.Sprintf("%s is connected, lag %s, last event %s", name, milliseconds(u.LagMs), age(u.LastEvent))
}

// Key writes a key that was just made.
func Key(w io.Writer, k wire.Key) error {
	var t table
	t.field("ID", k.ID)
	t.field("Name", k.Name)
	t.field("Owner", k.Owner)
	t.field("Key", k.Key)
	return t.write(w)
}

// Keys writes a table of API keys.
func Keys(w io.Writer, keys []wire.Key) error {
	t := table{{"ID", "OWNER", "CREATED", "NAME"}}
	for _, k := range keys {
		t.row(k.ID, k.Owner, moment(k.CreatedAt), k.Name)
	}
	return t.write(w)
}
