// Package display writes the API's answers for a terminal.
//
// Names, records and receivers' answers are strangers' text, so every line passes through Line, a
// table or JSON, and none of those lets a control or direction character out.
package display

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"

	"github.com/hookd/hookd/internal/atproto/syntax"
)

// Line writes one line.
func Line(w io.Writer, format string, args ...any) error {
	_, err := fmt.Fprintln(w, clean(fmt.Sprintf(format, args...)))
	return err
}

// Note is Line for a remark beside a command's output. It ignores errors, because the remark is not the result.
func Note(w io.Writer, format string, args ...any) { _ = Line(w, format, args...) }

// JSON writes v, indented.
func JSON(w io.Writer, v any) error { return writeJSON(w, v, "  ") }

// writeJSON also escapes the control characters that JSON permits, so that the value is unchanged and the
// terminal does not act on them.
func writeJSON(w io.Writer, v any, indent string) error {
	var encoded, safe bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(v); err != nil {
		return err
	}
	for _, r := range encoded.String() {
		if r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	_, err := safe.WriteTo(w)
	return err
}

type table [][]string

func (t *table) row(cells ...string) { *t = append(*t, cells) }

// field adds a name and its value, unless that is empty.
func (t *table) field(name, value string) {
	if value != "" {
		t.row(name, value)
	}
}

func (t table) write(w io.Writer) error {
	var aligned bytes.Buffer
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, cells := range t {
		for i, cell := range cells {
			cells[i] = cmp.Or(clean(cell), "-")
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	_ = columns.Flush() // Writing to a buffer cannot fail.
	_, err := aligned.WriteTo(w)
	return err
}

func clean(text string) string { return syntax.Clean(text, math.MaxInt) }

// truncate cuts text to at most limit characters, on one line.
func truncate(text string, limit int) string {
	runes := []rune(strings.Join(strings.Fields(clean(text)), " "))
	if len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return string(runes)
}

// join leaves out the parts that are empty.
func join(separator string, parts ...string) string {
	var kept []string
	for _, part := range parts {
		if part != "" {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, separator)
}

func number[N int | int64 | uint64](n N) string { return humanize.Comma(int64(n)) }

// Count is a number and its noun, as in "1 event" and "1,200 events".
func Count[N int | int64 | uint64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}

// Size is a number of bytes, as in "64 MiB".
func Size(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }

func age(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return humanize.Time(t)
}

func moment(t time.Time) string { return t.Local().Format(time.DateTime) }

func milliseconds(n int64) string { return (time.Duration(n) * time.Millisecond).String() }
