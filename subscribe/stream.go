package subscribe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/backoff"
)

const maxServerText = 200 // bytes of a host's message that are kept

// A Position is a place in one host's stream. The zero Position is the live end.
type Position struct {
	// Seq is the last event read, or 0 if there has been none.
	Seq int64
	// Time is about when Seq was read or, if Seq is 0, when listening began.
	Time time.Time
}

// A Gap is a stretch of time from which events may be missing.
type Gap struct {
	From, To time.Time
	Cause    string // for people to read
}

// A Stream reads one host. Set its fields before Run and leave them alone afterwards.
//
// The callbacks run one at a time on Run's goroutine, and all but OnFrame may be nil. They may
// block, which slows the host down and is not taken for a stall. An error from one ends Run.
type Stream struct {
	URL    string       // the host, bare or as a ws(s) or http(s) URL
	Labels bool         // read subscribeLabels instead of subscribeRepos
	Client *http.Client // nil is a client tuned for reading a firehose; redirects are never followed
	From   Position
	Log    *slog.Logger // nil discards

	// OnFrame is given every sequenced frame, in order. The frame is reused once it returns.
	OnFrame func(*Frame) error
	// OnListen is given the position to save when the stream has joined the live end, before any
	// frame: on first connecting with a zero From, and again if it ever has to abandon its cursor.
	OnListen func(Position) error
	// OnGap is called before the first frame after a gap or, if the stream had to abandon its
	// cursor, as soon as it has reconnected.
	OnGap func(Gap) error
	// OnReject is told why a frame, or part of one, was refused. Reasons are a fixed snake_case set.
	OnReject func(reason string)

	mu        sync.Mutex
	status    Status
	downSince time.Time
	eventTime []byte // the last event's datetime; it is parsed only in Status
}

// A run is the state that is kept from one connection to the next. Only Run's goroutine uses it.
type run struct {
	*Stream
	endpoint string
	client   *http.Client
	log      *slog.Logger

	seq        int64     // the last sequence number read, or 0
	beforeJump int64     // the sequence number before the last huge jump, or 0
	listened   time.Time // From.Time, or when the live end was last joined
	rejoin     bool      // there is no position, so the next connection joins the live end
	searching  bool      // frames older than listened are being passed over
	pendingGap string    // the cause of a gap that is yet to be reported, or empty
	atPosition positionFailures
	maxSilence time.Duration // how long the host may send no event
}

// A callbackError comes from the caller and not from the host, so it ends Run.
type callbackError struct{ error }

// Run reads the stream, reconnecting as often as it takes. It returns the context's error, a
// callback's error, or at once if URL is not valid. It may be called only once.
func (s *Stream) Run(ctx context.Context) error {
	r, err := newRun(s)
	if err != nil {
		return err
	}
	var delay reconnectDelay
	var logged string
	for {
		c := r.nextConnection()
		err := c.serve(ctx)
		if stop, ok := errors.AsType[callbackError](err); ok || ctx.Err() != nil {
			s.setConnection(false, r.seq, "")
			return cmp.Or(stop.error, ctx.Err())
		}
		r.recordOutcome(c, err)

		wait := delay.after(c, err)
		if delay.failures == 0 {
			logged = ""
			s.markDown()
		}
		text := syntax.Clean(err.Error(), 2*maxServerText)
		s.setConnection(false, r.seq, text)
		level := slog.LevelWarn
		if text == logged || errors.Is(err, errStalled) && !c.progressed {
			level = slog.LevelDebug
		}
		logged = text
		r.log.Log(ctx, level, "stream is down", "error", text, "retry", wait.Round(time.Millisecond))
		if err := backoff.Sleep(ctx, wait); err != nil {
			return err
		}
	}
}

func newRun(s *Stream) (*run, error) {
	host, err := syntax.ServerURL(s.URL)
	if err != nil {
		return nil, fmt.Errorf("stream URL: %w", err)
	}
	r := &run{
		Stream:   s,
		endpoint: host + "/xrpc/com.atproto.sync.subscribeRepos",
		client:   socketClient(cmp.Or(s.Client, defaultClient()), !s.Labels),
		log:      cmp.Or(s.Log, slog.New(slog.DiscardHandler)).With("host", host),
		seq:      s.From.Seq,
		listened: s.From.Time,
		rejoin:   s.From.Seq == 0 && s.From.Time.IsZero(),
	}
	if s.Labels {
		r.endpoint = host + "/xrpc/com.atproto.label.subscribeLabels"
	}
	r.maxSilence = r.longestSilence()
	s.markDown()
	s.setConnection(false, r.seq, "")
	return r, nil
}

func (r *run) reject(reason error) {
	if r.OnReject != nil {
		r.OnReject(reason.Error())
	}
}

// reportGap reports the pending gap, which ended at the given time.
func (r *run) reportGap(to time.Time) error {
	gap := Gap{From: r.listened, To: to, Cause: r.pendingGap}
	if status := r.Status(); status.Frames > 0 && !status.LastEvent.Before(r.listened) {
		gap.From = status.LastEvent.Add(-status.Lag)
	}
	if !gap.To.After(gap.From) {
		gap.To = time.Now()
	}
	r.pendingGap = ""
	r.log.Warn("events may be missing", "cause", gap.Cause, "from", gap.From, "to", gap.To)
	if r.OnGap == nil {
		return nil
	}
	return fromCallback(r.OnGap(gap))
}

func fromCallback(err error) error {
	if err != nil {
		return callbackError{err}
	}
	return nil
}
