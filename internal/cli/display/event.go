package display

import (
	"cmp"
	"encoding/json"
	"io"
	"strings"
	"time"
)

const maxDetail = 100 // characters

// event has the fields that a summary shows. A record's fields may have any type.
type event struct {
	ID, Kind, DID, Time, Proof string
	Status                     string // Only a listed event has one.
	Live                       bool
	Commit                     struct {
		Operation, Collection, RKey, RecordError string
		Record                                   json.RawMessage
		Matched                                  []string
	}
	Identity struct{ Handle string }
	Account  struct {
		Active bool
		Status string
	}
	Sync  struct{ Rev string }
	Label struct {
		URI, Val string
		Neg      bool
	}
	Member struct {
		Set    string
		Active bool
	}
	Gap struct {
		Reason  string
		Dropped int64
	}
	Context eventContext
}

func parseEvent(raw json.RawMessage) (e event) {
	_ = json.Unmarshal(raw, &e) // A summary shows as much as could be read.
	return e
}

func (e event) when(layout string) string {
	t, err := time.Parse(time.RFC3339, e.Time)
	if err != nil {
		return truncate(e.Time, len(layout))
	}
	return t.Local().Format(layout)
}

// summary says what happened, and then the most telling detail.
func (e event) summary() (what, detail string) {
	switch e.Kind {
	case "commit":
		c := e.Commit
		what = c.Operation + " " + c.Collection
		detail = cmp.Or(c.RecordError, recordDetail(c.Record), c.RKey)
		if c.Matched != nil {
			detail = "had matched " + strings.Join(c.Matched, ", ")
		}
	case "identity":
		detail = e.Identity.Handle
	case "account":
		detail = "active"
		if !e.Account.Active {
			detail = cmp.Or(e.Account.Status, "inactive")
		}
	case "sync":
		detail = "reset at " + e.Sync.Rev
	case "label":
		what, detail = "label "+e.Label.Val, "on "+e.Label.URI
		if e.Label.Neg {
			what = "unlabel " + e.Label.Val
		}
	case "member":
		detail = "left " + e.Member.Set
		if e.Member.Active {
			detail = "joined " + e.Member.Set
		}
	case "gap":
		detail = e.Gap.Reason
		if meaning := gapMeanings[detail]; meaning != "" {
			detail += ": " + meaning
		}
		if e.Gap.Dropped > 0 {
			detail += ", " + Count(e.Gap.Dropped, "event") + " dropped"
		}
	}
	return cmp.Or(what, e.Kind), detail
}

var gapMeanings = map[string]string{
	"expired":    "queued events outlasted the retention or the disk",
	"upstream":   "the upstream could not resume where hookd had stopped",
	"loading":    "a set was not up to date",
	"chain":      "the account's commits did not join up",
	"unverified": "something that might have matched could not be verified",
	"damaged":    "events were damaged on disk",
	"purged":     "somebody dropped the backlog",
}

// recordDetail is a record's text, or else what it points at.
func recordDetail(raw json.RawMessage) string {
	var record struct{ Text, Subject json.RawMessage }
	var text, subject string
	var ref struct{ URI string }
	_ = json.Unmarshal(raw, &record)
	switch {
	case json.Unmarshal(record.Text, &text) == nil && text != "":
		return `"` + text + `"`
	case json.Unmarshal(record.Subject, &subject) == nil:
		return subject
	case json.Unmarshal(record.Subject, &ref) == nil:
		return ref.URI
	}
	return ""
}

// A Feed prints events as they arrive, one to a line, with any context below.
type Feed struct {
	Out   io.Writer
	JSON  bool
	Names *strings.Replacer // replaces DIDs with handles; nil leaves the DIDs
}

// Print writes one event, as a webhook carries it.
func (f Feed) Print(raw json.RawMessage) error {
	if f.JSON {
		return writeJSON(f.Out, raw, "")
	}
	e := parseEvent(raw)
	who := cmp.Or(e.DID, "-")
	what, detail := e.summary()
	if f.Names != nil {
		who, detail = f.Names.Replace(who), f.Names.Replace(detail)
	}
	if !e.Live {
		what += " (history)"
	}
	if err := Line(f.Out, "%s  %-10s  %-14s  %-28s  %s", e.when(time.TimeOnly), who, "proof="+e.Proof, what, truncate(detail, maxDetail)); err != nil {
		return err
	}
	return e.Context.table().write(f.Out)
}

// PrintBody writes a request's body on one line. With JSON, a text becomes a JSON string.
func (f Feed) PrintBody(body []byte, isJSON bool) error {
	switch {
	case isJSON:
		return writeJSON(f.Out, json.RawMessage(body), "")
	case f.JSON:
		return writeJSON(f.Out, string(body), "")
	}
	return Line(f.Out, "%s", body)
}

// Events writes a table of events.
func Events(w io.Writer, events []json.RawMessage, handles Handles) error {
	t := table{{"TIME", "ID", "STATUS", "ACCOUNT", "PROOF", "EVENT", "DETAIL"}}
	for _, raw := range events {
		e := parseEvent(raw)
		what, detail := e.summary()
		t.row(e.when(time.DateTime), e.ID, e.Status, handles.beside(e.DID), e.Proof, what, truncate(detail, maxDetail))
	}
	return t.write(w)
}
