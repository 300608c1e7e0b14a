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
	if s.Cluster != nil {
		for _, n := range s.Cluster.Nodes {
			t.field("Node", node(n))
		}
	}
	t.field("Subscriptions", subscriptionCounts(s))
	t.field("Open breakers", number(s.OpenBreakers))
	if s.Disk.Limit == 0 { // A guest is told only of the upstreams and of what is its own.
		t.field("Events", number(s.Queued)+" queued")
		return t.write(w)
	}
	t.field("Per second", fmt.Sprintf("%s read, %s matched, %s delivered", rate(s.Rates.FramesPerSec), rate(s.Rates.MatchedPerSec), rate(s.Rates.DeliveredPerSec)))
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

// rate shows only a rate of nothing as 0.
func rate(perSecond float64) string {
	if perSecond > 0 && perSecond < 0.1 {
		return fmt.Sprintf("%.2g", perSecond)
	}
	return fmt.Sprintf("%.1f", perSecond)
}

func node(n wire.Node) string {
	work := "delivers"
	if n.Reading {
		work = "reads the upstreams, and delivers"
	}
	return fmt.Sprintf("%s %s %s", n.ID, work, Count(n.Subscriptions, "subscription"))
}

func subscriptionCounts(s wire.Status) string {
	var states []string
	for _, state := range slices.Sorted(maps.Keys(s.ByState)) {
		if n := s.ByState[state]; n > 0 {
			states = append(states, number(n)+" "+string(state))
		}
	}
	counts := join(": ", number(s.Subscriptions), join(", ", states...))
	if s.Failing > 0 {
		counts += fmt.Sprintf("; %s failing, which `hookd subs list --state failing` shows", number(s.Failing))
	}
	return counts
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
