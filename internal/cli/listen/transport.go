package listen

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hookd/hookd/internal/cli/display"
	"github.com/hookd/hookd/internal/render"
	"github.com/hookd/hookd/internal/wire"
)

// A transport takes each webhook in place of the network. It prints the events once they are accepted,
// so that a retry does not print them twice. Only requests in the format "events" hold any.
type transport struct {
	Options
	running      context.Context // When it ends, requests in flight are cancelled, so that the service stops at once.
	client       *http.Client
	finished     chan error // receives once, when no more is to be printed
	receiverDown atomic.Bool

	mu               sync.Mutex
	printed          int
	finishedPrinting atomic.Bool
}

func newTransport(running context.Context, o Options) *transport {
	return &transport{Options: o, running: running, client: &http.Client{CheckRedirect: noRedirects}, finished: make(chan error, 1)}
}

func noRedirects(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	defer req.Body.Close()
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return nil, err
	}
	what := "a message"
	var batch wire.EventList
	if t.Format() == render.Events {
		if err := json.Unmarshal(body, &batch); err != nil {
			return nil, err
		}
		what = display.Count(len(batch.Events), "event")
	}
	if t.finishedPrinting.Load() {
		return nil, errors.New("stopping")
	}
	resp := &http.Response{StatusCode: http.StatusNoContent, Body: http.NoBody}
	if t.Forward != nil {
		if resp, err = t.forward(req, body, what); err != nil {
			return nil, err
		}
	} else if t.Format() != render.Events {
		t.print(func() error { return t.Feed.PrintBody(body, req.Header.Get("Content-Type") == "application/json") })
	}
	if t.accepted(resp.StatusCode) {
		for _, event := range batch.Events {
			t.print(func() error { return t.Feed.Print(event) })
		}
	}
	return resp, nil
}

func (t *transport) accepted(status int) bool {
	d := t.Request.Delivery
	return status/100 == 2 || d != nil && slices.Contains(d.SuccessStatuses, status)
}

// mask hides the secrets of Forward, which the service cannot do because it knows only placeholderURL.
func (t *transport) mask(text string) string {
	if t.Forward == nil {
		return text
	}
	return render.MaskText(text, t.Forward.String())
}

func (t *transport) forward(req *http.Request, body []byte, what string) (*http.Response, error) {
	ctx, cancel := context.WithCancel(req.Context()) // The request's own context ends once the answer is read.
	defer context.AfterFunc(t.running, cancel)()
	out, err := http.NewRequestWithContext(ctx, req.Method, t.Format().RequestURL(t.Forward.String()), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	out.Header = req.Header.Clone()
	resp, err := t.client.Do(out)
	slow := ctx.Err() != nil
	wasDown := t.receiverDown.Swap(err != nil && !slow)
	switch {
	case t.running.Err() != nil:
	case slow:
		display.Note(t.Notes, "-> no answer in time for %s. The request will be made again.", what)
	case err != nil:
		err = errors.Unwrap(err)
		if !wasDown {
			display.Note(t.Notes, "-> no answer: %s. Events wait until the receiver is up.", t.mask(err.Error()))
		}
	case t.accepted(resp.StatusCode):
		display.Note(t.Notes, "-> HTTP %d for %s", resp.StatusCode, what)
	case t.Format() != render.Events: // The receiver is somebody else's, so its answer is all there is to go on.
		display.Note(t.Notes, "-> HTTP %d for %s: %s", resp.StatusCode, what, t.mask(peek(resp)))
	case resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusBadRequest:
		display.Note(t.Notes, "-> HTTP %d for %s. Does the receiver have the secret, and check the raw body?", resp.StatusCode, what)
	default:
		display.Note(t.Notes, "-> HTTP %d for %s. Only 2xx is success, unless --success-status adds to it.", resp.StatusCode, what)
	}
	return resp, err
}

// peek returns the start of an answer's body, and leaves the whole to be read.
func peek(resp *http.Response) string {
	const size = 1024
	buffered := bufio.NewReaderSize(resp.Body, size)
	start, _ := buffered.Peek(size) // Most are shorter.
	resp.Body = struct {
		io.Reader
		io.Closer
	}{buffered, resp.Body}
	return string(start)
}

// print calls write unless enough has been printed, and counts what it wrote as one.
func (t *transport) print(write func() error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.finishedPrinting.Load() {
		return
	}
	err := write()
	if t.printed++; err != nil || t.printed == t.Count {
		t.finishedPrinting.Store(true)
		t.finished <- err
	}
}
