package display

import (
	"io"
	"strings"

	"github.com/hookd/hookd/internal/wire"
)

// Preview writes the events that matched, and then the body of each request that would be made.
func Preview(w io.Writer, p wire.Preview) error {
	var names []string
	for did, handle := range p.Handles {
		names = append(names, did, handle)
	}
	feed := Feed{Out: w, Names: strings.NewReplacer(names...)}
	for _, event := range p.Events {
		if err := feed.Print(event); err != nil {
			return err
		}
	}
	if len(p.Requests) > 0 {
		_ = Line(w, "") // The next write fails too.
	}
	for _, request := range p.Requests {
		if err := feed.PrintBody([]byte(request.Body), strings.Contains(request.ContentType, "json")); err != nil {
			return err
		}
	}
	return nil
}
