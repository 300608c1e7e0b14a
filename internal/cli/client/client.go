// Package client calls hookd's API, and the few methods of a PDS that signing in needs.
package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/wire"
)

const (
	callTimeout    = 90 * time.Second // The API may spend 30 s on look-ups, and as long again behind other calls.
	maxAnswerBytes = 256 << 20
	maxErrorBytes  = 64 << 10
	maxLimitWaits  = 5 // for one call
)

// A Client calls one server with one credential.
type Client struct {
	URL   string       // with no trailing slash
	Token string       // empty sends none
	HTTP  *http.Client // nil means defaultHTTP

	// OnLimit is told of each wait for a rate limit. If it is nil, a call that meets one fails.
	OnLimit func(wait time.Duration)

	condition struct{ header, value string }
}

// IfMatch returns a client whose calls fail with 412 unless the subscription still has this tag. "" is no condition.
func (c Client) IfMatch(etag string) *Client {
	c.condition.header, c.condition.value = "If-Match", etag
	return &c
}

// IfAbsent returns a client whose Put only creates.
func (c Client) IfAbsent() *Client {
	c.condition.header, c.condition.value = "If-None-Match", "*"
	return &c
}

// defaultHTTP follows no redirect, because one would turn a POST into a GET.
var defaultHTTP = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

var (
	// ErrUnreachable is wrapped when no answer came.
	ErrUnreachable = errors.New("no answer")
	// ErrForeign is wrapped when the answer is not in the API's form, so it came from a proxy or another program.
	ErrForeign = errors.New("unexpected answer")
)

// A Refusal is the server's own error.
type Refusal struct {
	Status        int
	Name, Message string
	Field         string // the one at fault, if there is one
	RetryAfter    time.Duration
}

func (r *Refusal) Error() string { return cmp.Or(r.Message, r.Name) }

// StatusOf returns the HTTP status of the Refusal in err, or 0.
func StatusOf(err error) int {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal.Status
	}
	return 0
}

// call sends request as JSON, or no body if it is nil, and decodes the answer. A 204 gives the zero Answer.
func call[Answer any](ctx context.Context, c *Client, method, path string, request any) (Answer, error) {
	for waits := 0; ; waits++ {
		answer, err := callOnce[Answer](ctx, c, method, path, request)
		refusal, ok := errors.AsType[*Refusal](err)
		if !ok || refusal.Status != http.StatusTooManyRequests || c.OnLimit == nil || waits == maxLimitWaits {
			return answer, err
		}
		wait := min(max(refusal.RetryAfter, time.Second), time.Minute)
		if c.OnLimit(wait); backoff.Sleep(ctx, wait) != nil {
			return answer, context.Cause(ctx)
		}
	}
}

func callOnce[Answer any](ctx context.Context, c *Client, method, path string, request any) (answer Answer, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	resp, err := c.send(ctx, method, path, request)
	if err != nil {
		return answer, err
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusNoContent {
		return answer, nil
	}
	if err := json.NewDecoder(io.LimitReader(resp.Body, maxAnswerBytes)).Decode(&answer); err != nil {
		return answer, fmt.Errorf("%w from %s: %w", ErrForeign, c.URL, err)
	}
	return answer, nil
}

// send returns an error for any answer but 2xx.
func (c *Client) send(ctx context.Context, method, path string, request any) (*http.Response, error) {
	req, err := c.newRequest(ctx, method, path, request)
	if err != nil {
		return nil, err
	}
	resp, err := cmp.Or(c.HTTP, defaultHTTP).Do(req)
	switch {
	case err != nil && errors.Is(ctx.Err(), context.Canceled):
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, fmt.Errorf("%w from %s: %w", ErrUnreachable, c.URL, errors.Unwrap(err))
	case resp.StatusCode/100 == 2:
		return resp, nil
	}
	defer resp.Body.Close()
	return nil, c.failure(resp)
}

func (c *Client) newRequest(ctx context.Context, method, path string, request any) (*http.Request, error) {
	var body bytes.Buffer
	if request != nil {
		if err := json.NewEncoder(&body).Encode(request); err != nil {
			return nil, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, c.URL+path, &body)
	if err != nil {
		return nil, err
	}
	req.Header.Set("User-Agent", "hookd")
	if request != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if c.condition.value != "" {
		req.Header.Set(c.condition.header, c.condition.value)
	}
	if c.Token != "" {
		req.Header.Set("Authorization", "Bearer "+c.Token)
	}
	return req, nil
}

func (c *Client) failure(resp *http.Response) error {
	if to, err := resp.Location(); err == nil {
		return fmt.Errorf("%w from %s: it redirects to %s", ErrForeign, c.URL, &url.URL{Scheme: to.Scheme, Host: to.Host})
	}
	var body wire.Error
	if json.NewDecoder(io.LimitReader(resp.Body, maxErrorBytes)).Decode(&body) != nil || body.Name == "" {
		return fmt.Errorf("%w from %s: HTTP %d %s", ErrForeign, c.URL, resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
	return &Refusal{Status: resp.StatusCode, Name: body.Name, Message: body.Message, Field: body.Field, RetryAfter: time.Duration(seconds) * time.Second}
}

// segment escapes a name so that it is one segment of a path, even if it is "..".
func segment(name string) string {
	return "/" + strings.ReplaceAll(url.PathEscape(strings.TrimSpace(name)), ".", "%2E")
}

// collect follows a list's cursor until it has limit items, or all of them if limit is 0.
func collect[Page, Item any](ctx context.Context, c *Client, path string, limit int, open func(Page) ([]Item, string)) ([]Item, error) {
	all, cursor := []Item{}, ""
	path, query, _ := strings.Cut(path, "?")
	for {
		size := wire.MaxPageSize
		if limit > 0 {
			size = min(size, limit-len(all))
		}
		page, err := call[Page](ctx, c, http.MethodGet, strings.TrimSuffix(fmt.Sprintf("%s?limit=%d&cursor=%s&%s", path, size, url.QueryEscape(cursor), query), "&"), nil)
		if err != nil {
			return nil, err
		}
		var items []Item
		items, cursor = open(page)
		all = append(all, items...)
		if cursor == "" || limit > 0 && len(all) >= limit {
			return all, nil
		}
	}
}
