package display

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// eventContext is what a subscription's include adds to an event.
type eventContext struct {
	Author author
	Links  struct {
		Web   string
		Blobs []struct{ URL string }
	}
	Refs map[string]*struct {
		Record json.RawMessage
		Author author
	}
	Missing []string
}

type author struct{ Handle, DisplayName string }

func (a author) String() string {
	if a.Handle == "" {
		return ""
	}
	return join(" ", "@"+a.Handle, truncate(a.DisplayName, maxDetail))
}

// table has a row for each part that is there.
func (c eventContext) table() (t table) {
	const indent = "          " // past the event's time
	t.field(indent+"author", c.Author.String())
	for _, uri := range slices.Sorted(maps.Keys(c.Refs)) {
		about := "is gone"
		if ref := c.Refs[uri]; ref != nil {
			about = join(": ", ref.Author.String(), truncate(recordDetail(ref.Record), maxDetail))
		}
		t.field(indent+"ref", join(" ", uri, about))
	}
	t.field(indent+"link", c.Links.Web)
	for _, blob := range c.Links.Blobs {
		t.field(indent+"blob", blob.URL)
	}
	t.field(indent+"missing", strings.Join(c.Missing, ", "))
	return t
}
