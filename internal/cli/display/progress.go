package display

import (
	"fmt"
	"io"
	"strings"

	"github.com/hookd/hookd/internal/wire"
)

const barCells = 20

// A Bar shows a backfill's progress.
type Bar struct {
	Out   io.Writer
	Width int // the terminal's columns; 0 writes a new line for each change

	shown string
}

// Show draws the bar, with a remark after it unless that is empty.
func (b *Bar) Show(p wire.BackfillProgress, remark string) {
	share := 0.0
	if p.State == wire.BackfillDone {
		share = 1
	} else if p.Total > 0 {
		share = min(max(float64(p.Done)/float64(p.Total), 0), 0.99)
	}
	full := int(share * barCells)
	line := fmt.Sprintf("[%s%s] %3d%%  %s", strings.Repeat("#", full), strings.Repeat("-", barCells-full), int(share*100), clean(join("; ", progress(p), remark)))
	switch {
	case line == b.shown:
	case b.Width > 1: // Writing to the last column would wrap the line.
		fmt.Fprintf(b.Out, "\r%-*.*s", b.Width-1, b.Width-1, line)
	default:
		fmt.Fprintln(b.Out, line)
	}
	b.shown = line
}

// End moves past the bar's line.
func (b *Bar) End() {
	if b.Width > 1 && b.shown != "" {
		fmt.Fprintln(b.Out)
	}
}

func progress(p wire.BackfillProgress) string {
	if p.Source == wire.FromRepos && p.Total == 0 { // Past labels come from no account's repository.
		return Count(p.Records, "record")
	}
	if p.Source == wire.FromRepos {
		return fmt.Sprintf("%s from %s of %s", Count(p.Records, "record"), number(p.Done), Count(p.Total, "account"))
	}
	return Count(p.Records, "record") + " from Jetstream"
}

// NoteFailures names the accounts that a backfill, which may be nil, had to leave out.
func NoteFailures(w io.Writer, p *wire.BackfillProgress) {
	if p == nil {
		return
	}
	for _, failure := range p.Failed {
		Note(w, "Not backfilled: %s: %s", failure.DID, failure.Error)
	}
}
