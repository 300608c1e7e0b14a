package display

import (
	"bufio"
	"io"

	"github.com/hookd/hookd/internal/wire"
)

// Set writes a set that its owner fills.
func Set(w io.Writer, s wire.Set) error {
	var t table
	t.field("Name", s.Name)
	t.field("In a filter", "set:"+s.Name)
	t.field("Members", number(s.Count))
	t.field("Subscriptions", number(s.Subscriptions))
	t.field("Created", moment(s.CreatedAt))
	return t.write(w)
}

// Sets writes a table of sets.
func Sets(w io.Writer, sets []wire.Set) error {
	t := table{{"NAME", "MEMBERS", "SUBSCRIPTIONS", "CREATED"}}
	for _, s := range sets {
		t.row(s.Name, number(s.Count), number(s.Subscriptions), moment(s.CreatedAt))
	}
	return t.write(w)
}

// Members writes one DID to a line, so that the result can be read again as a file of accounts.
func Members(w io.Writer, dids []string) error {
	buffered := bufio.NewWriter(w)
	for _, did := range dids {
		_ = Line(buffered, "%s", did) // Flush returns the first error.
	}
	return buffered.Flush()
}

// SetStats describes a set that a subscription names.
func SetStats(s wire.SetStats) string {
	state := " is " + s.State
	if s.State == wire.SetFailed {
		state = " has failed"
	}
	return join(": ", s.Set+state+", with "+Count(s.Members, "member"), s.Error)
}
