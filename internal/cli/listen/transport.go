package listen

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/hookd/hookd/internal/cli/display"
	"github.com/hookd/hookd/internal/wire"
)

// A transport takes each webhook in place of the network. It prints the events once they are accepted,
// so that a retry does not print them twice.
type transport struct {
	Options
	running      context.Context // When it ends, requests in flight are cancelled, so that the service stops at once.
	client       *http.Client
	finished     chan error // receives once, when no more is to be printed
	receiverDown atomic.Bool

	mu               sync.Mutex
	printed          int
	finishedPrinting bool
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
	var batch wire.EventList
	if err := json.Unmarshal(body, &batch); err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.finishedPrinting {
		return nil, errors.New("stopping")
	}
	resp := &http.Response{StatusCode: http.StatusNoContent, Body: http.NoBody}
	if t.Forward != nil {
		if resp, err = t.forward(req, body, display.Count(len(batch.Events), "event")); err != nil {
			return nil, err
		}
	}
	if resp.StatusCode/100 == 2 {
		t.printLocked(batch.Events)
	}
	return resp, nil
}

func (t *transport) forward(req *http.Request, body []byte, events string) (*http.Response, error) {
	ctx, cancel := context.WithCancel(req.Context()) // The request's own context ends once the answer is read.
	defer context.AfterFunc(t.running, cancel)()
	out, err := http.NewRequestWithContext(ctx, req.Method, t.Forward.String(), bytes.NewReader(body))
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
		display.Note(t.Notes, "-> no answer in time for %s. The request will be made again.", events)
	case err != nil:
		err = errors.Unwrap(err)
		if !wasDown {
			display.Note(t.Notes, "-> no answer: %v. Events wait until the receiver is up.", err)
		}
	case resp.StatusCode/100 == 2:
		display.Note(t.Notes, "-> HTTP %d for %s", resp.StatusCode, events)
	case resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusBadRequest:
		display.Note(t.Notes, "-> HTTP %d for %s. Does the receiver have the secret, and check the raw body?", resp.StatusCode, events)
	default:
		display.Note(t.Notes, "-> HTTP %d for %s. Only 2xx is success.", resp.StatusCode, events)
	}
	return resp, err
}

func (t *transport) printLocked(events []json.RawMessage) {
	for _, event := range events {
		err := t.Feed.Print(event)
		t.printed++
		if err != nil || t.printed == t.Count {
			t.finishedPrinting = true
			t.finished <- err
			return
		}
	}
}
