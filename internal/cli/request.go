package cli

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/hookd/hookd/internal/cli/client"
	"github.com/hookd/hookd/internal/wire"
)

// requestFlags describe a subscription, for create, update and listen.
func requestFlags() []cli.Flag {
	return slices.Concat(filterFlags(), []cli.Flag{
		boolFlag("backfill", "send the records that exist already, and then live events"),
		stringFlag("backfill-source", "`SOURCE` of history: repos or jetstream (default: repos if every filter has accounts)"),
		stringFlag("since", "backfill from this `TIME` or age, such as 2026-01-02 or 3d; from Jetstream, unless --backfill-source is repos"),
		stringFlag("after-seq", "backfill Jetstream's archive after sequence number `N`"),
		stringFlag("before-seq", "backfill Jetstream's archive before sequence number `N`"),
		boolFlag("past-labels", "backfill, and send label filters the labels that were made before"),
		boolFlag("snapshot", "backfill, and stop at the end of history"),
		stringFlag("max-events", "at most `N` events in a request (default: 100)"),
		stringFlag("max-bytes", "at most this `SIZE` in a request (default: 96KiB)"),
		stringFlag("max-wait", "wait this `DURATION` for a batch to fill (default: 0s)"),
		listFlag("header", "send this `HEADER` too, as \"Name: value\"; \"Name:\" removes it"),
		stringFlag("secret", "sign with this `SECRET`, whsec_... (default: generated)"),
	}, outputFlags())
}

// readRequest reads requestFlags. What was not given stays absent, so an update leaves it alone.
func readRequest(r *flagReader) client.Request {
	request := client.Request{Filters: readFilters(r), Backfill: readBackfill(r)}
	request.Batch, request.Headers, request.Secret = readBatch(r), readHeaders(r), readIfSet(r, "secret", nonEmpty)
	readOutput(r, &request)
	return request
}

// readBackfill returns nil if no flag is about history, and a pointer to nil for --backfill=false.
func readBackfill(r *flagReader) **wire.BackfillRequest {
	b := wire.BackfillRequest{
		Source:    readIfSet(r, "backfill-source", oneOf(wire.FromRepos, wire.FromJetstream)),
		Since:     readIfSet(r, "since", sinceNow),
		AfterSeq:  readIfSet(r, "after-seq", parseSequence),
		BeforeSeq: readIfSet(r, "before-seq", parseSequence),
	}
	pastLabels := r.cmd.Bool("past-labels")
	if b.Source == nil && b != (wire.BackfillRequest{}) && !pastLabels {
		b.Source = new(wire.FromJetstream) // Scripts rely on a bound alone meaning Jetstream.
	}
	if r.cmd.IsSet("past-labels") {
		b.Labels = &pastLabels
	}
	if r.cmd.IsSet("snapshot") {
		b.Snapshot = new(r.cmd.Bool("snapshot"))
	}
	implied := b.Source != nil || pastLabels || r.cmd.Bool("snapshot")
	switch {
	case r.cmd.IsSet("backfill") && !r.cmd.Bool("backfill"):
		if implied {
			r.addProblem("backfill", errors.New("it is off, yet other flags ask for history"))
		}
		return new(*wire.BackfillRequest)
	case implied || r.cmd.Bool("backfill"):
		return new(&b)
	case b.Labels != nil:
		r.addProblem("past-labels", errors.New("add --backfill to keep the history of records, or --backfill=false for live events alone"))
	case b.Snapshot != nil:
		r.addProblem("snapshot", errors.New("add --backfill to go on to live events after history, or --backfill=false for live events alone"))
	}
	return nil
}

func sinceNow(typed string) (time.Time, error) { return parseSince(typed, time.Now()) }

func readBatch(r *flagReader) *wire.BatchRequest {
	b := wire.BatchRequest{MaxEvents: readIfSet(r, "max-events", parseCount)}
	if size := readIfSet(r, "max-bytes", parseSize); size != nil {
		b.MaxBytes = new(int(*size))
	}
	if wait := readIfSet(r, "max-wait", parseDuration); wait != nil {
		b.MaxWaitMs = new(int(wait.Milliseconds()))
	}
	if b == (wire.BatchRequest{}) {
		return nil
	}
	return &b
}

func readHeaders(r *flagReader) map[string]*string {
	if !r.cmd.IsSet("header") {
		return nil
	}
	headers := map[string]*string{}
	for _, typed := range r.cmd.StringSlice("header") {
		name, value, ok := strings.Cut(typed, ":")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		_, repeated := headers[name]
		switch {
		case !ok || name == "": // The message does not repeat what was typed, which may be a secret.
			r.addProblem("header", errors.New(`write it as "Name: value"`))
		case repeated:
			r.addProblem("header", errors.New("one name is given twice; join its values with a comma"))
		case value == "":
			headers[name] = nil
		default:
			headers[name] = &value
		}
	}
	return headers
}
