// Package jetstream reads a Jetstream v2 server: its archive of sealed segments, and its live socket.
//
// Both give the same Event, with records as CBOR, so callers treat them as they do the firehose.
// Nothing here can be verified, because Jetstream keeps no signatures.
//
// The archive is far larger than memory and is consumed at a webhook receiver's pace. So it is
// decoded as it streams in, and only a few compressed blocks are read ahead. If the server closes a
// download that is waiting for the receiver, it resumes at the byte where it stopped.
package jetstream

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/guard"
)

var (
	// ErrKey means that the archive wants a key and was given none, or refused the one given.
	ErrKey = errors.New("the Jetstream archive needs a valid API key")
	// ErrCursorTooOld means that the socket cannot continue from a sequence number.
	ErrCursorTooOld = errors.New("the Jetstream socket cannot resume from this cursor")
	// ErrCorrupt means that archive data failed a check or a limit. No progress is reported past it.
	ErrCorrupt = errors.New("corrupt Jetstream archive data")
)

const (
	firstRetry    = 200 * time.Millisecond
	longestRetry  = time.Minute
	maxRetryAfter = time.Hour
	maxAnswer     = 32 << 20 // a full page of a plan is about 13 MiB
)

var defaultClient = &http.Client{Transport: guard.TrustedTransport()}

// Client is safe for concurrent use. Only URL is required.
type Client struct {
	URL      string
	Key      string // sent on archive requests only
	HTTP     *http.Client
	Log      *slog.Logger
	OnReject func(reason string) // an event was passed over; the reasons are a fixed set
	OnRetry  func(error)         // an archive request will be tried again; called from any goroutine

	testTimeout time.Duration // 0 outside tests
}

// timeout is how long the server may be silent while an answer is expected.
func (c *Client) timeout() time.Duration { return cmp.Or(c.testTimeout, 30*time.Second) }

func (c *Client) log() *slog.Logger { return cmp.Or(c.Log, slog.New(slog.DiscardHandler)) }

func (c *Client) reject(reason rejection) {
	if c.OnReject != nil {
		c.OnReject(string(reason))
	}
}

// key returns Key without the "Bearer " or the line end that may have been pasted with it.
func (c *Client) key() string {
	return strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(c.Key), "Bearer "))
}

func (c *Client) endpoint(method string, query url.Values) (string, error) {
	base, err := syntax.ServerURL(c.URL)
	if err != nil {
		return "", fmt.Errorf("--jetstream: %w", err)
	}
	return strings.TrimSuffix(base+"/xrpc/network.bsky.jetstream."+method+"?"+query.Encode(), "?"), nil
}

// CheckKey makes one cheap request, without retrying. If the key is at fault, the error wraps ErrKey.
func (c *Client) CheckKey(ctx context.Context) error {
	resp, err := c.send(ctx, request{method: "listSegments", query: url.Values{"limit": {"1"}}})
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

// request is a call to the archive: a POST if it has a body.
type request struct {
	method string
	query  url.Values
	header http.Header
	body   []byte
}

// A temporaryError is a fault after which the request is tried again.
type temporaryError struct {
	error
	retryAfter time.Duration
}

func (e temporaryError) Unwrap() error { return e.error }

// A statusError is an answer other than success.
type statusError struct {
	status        int
	name, message string
}

func (e statusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s %s", e.status, e.name, e.message))
}

func (c *Client) readStatusError(resp *http.Response) statusError {
	var body struct{ Error, Message string }
	_ = json.NewDecoder(io.LimitReader(resp.Body, 4096)).Decode(&body) // a proxy's answer is not JSON; the status will do
	return statusError{resp.StatusCode, c.loggable(body.Error), c.loggable(body.Message)}
}

// loggable makes the server's text safe for a log, and hides the key if the text repeats it.
func (c *Client) loggable(text string) string {
	if key := c.key(); key != "" {
		text = strings.ReplaceAll(text, key, "[key]")
	}
	return syntax.Clean(text, 200)
}

// send makes one request, and returns only a 200 or a 206.
func (c *Client) send(ctx context.Context, r request) (*http.Response, error) {
	target, err := c.endpoint(r.method, r.query)
	if err != nil {
		return nil, err
	}
	key := c.key()
	if strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, fmt.Errorf("%w: --jetstream-key has a space or a character that no key has", ErrKey)
	}
	watch := newWatchdog(ctx, c.timeout())
	req, err := http.NewRequestWithContext(watch.ctx, http.MethodGet, target, bytes.NewReader(r.body))
	if err != nil {
		watch.Close()
		return nil, err
	}
	req.Header = guard.Header()
	maps.Copy(req.Header, r.header)
	if r.body != nil {
		req.Method = http.MethodPost
		req.Header.Set("Content-Type", "application/json")
	}
	if key != "" {
		req.Header.Set("Authorization", "Bearer "+key)
	}
	resp, err := cmp.Or(c.HTTP, defaultClient).Do(req)
	if err != nil {
		watch.Close()
		return nil, temporaryError{error: fmt.Errorf("%s: %w", r.method, err)}
	}
	watch.wrapBody(resp)
	if resp.StatusCode == http.StatusOK || resp.StatusCode == http.StatusPartialContent {
		return resp, nil
	}
	defer resp.Body.Close()
	return nil, c.failure(r.method, resp)
}

func (c *Client) failure(method string, resp *http.Response) error {
	err := fmt.Errorf("%s: %w", method, c.readStatusError(resp))
	switch status := resp.StatusCode; {
	case status == http.StatusTooManyRequests, status == http.StatusRequestTimeout, status >= 500:
		return temporaryError{err, guard.RetryAfter(resp.Header, time.Now(), maxRetryAfter)}
	case status != http.StatusUnauthorized && status != http.StatusForbidden:
		return err
	case c.key() == "":
		return fmt.Errorf("%w: set --jetstream-key (%w)", ErrKey, err)
	}
	return fmt.Errorf("%w: the one in --jetstream-key was refused (%w)", ErrKey, err)
}

// waitToRetry waits and returns nil if the request that failed with err should be tried again.
func (c *Client) waitToRetry(ctx context.Context, err error, failures int) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	fault, ok := errors.AsType[temporaryError](err)
	if !ok {
		return err
	}
	wait := max(fault.retryAfter, backoff.Wait(failures, firstRetry, longestRetry))
	// A single failure is not logged, because servers routinely close a download that waits for a slow receiver.
	if failures > 1 || fault.retryAfter > 0 {
		c.log().Warn("Jetstream archive request failed", "error", err, "retry_in", wait.Round(time.Millisecond))
	}
	if c.OnRetry != nil {
		c.OnRetry(err)
	}
	return backoff.Sleep(ctx, wait)
}

// callJSON decodes a JSON answer, and retries temporary faults until ctx ends.
func callJSON[Answer any](ctx context.Context, c *Client, r request) (answer Answer, err error) {
	for failures := 1; ; failures++ {
		body, err := c.fetch(ctx, r)
		if err == nil {
			if err := json.Unmarshal(body, &answer); err != nil {
				return answer, fmt.Errorf("%s: not a Jetstream v2 answer: %w", r.method, err)
			}
			return answer, nil
		}
		if err := c.waitToRetry(ctx, err, failures); err != nil {
			return answer, err
		}
	}
}

func (c *Client) fetch(ctx context.Context, r request) ([]byte, error) {
	resp, err := c.send(ctx, r)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswer+1))
	if err != nil {
		return nil, temporaryError{error: fmt.Errorf("%s: %w", r.method, err)}
	}
	if len(body) > maxAnswer {
		return nil, fmt.Errorf("%s: the answer is over %d MiB", r.method, maxAnswer>>20)
	}
	return body, nil
}
