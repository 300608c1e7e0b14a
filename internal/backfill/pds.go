package backfill

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/guard"
)

const (
	requestsPerHost = 4
	// requestsInAll counts a request only for its first turnWithin, or a few slow servers could take every place.
	requestsInAll = 32
	// A request ends if less than a read's worth arrives in stallAfter, and in any case after longestRequest.
	stallAfter     = 30 * time.Second
	longestRequest = 20 * time.Minute
	// turnWithin is how long a worker waits for one host, before it leaves its place to an account on another.
	turnWithin = 2 * time.Second
)

var (
	errAbsent  = errors.New("the account has no repository to fetch")
	errStalled = errors.New("the PDS is too slow")
)

// A busyError puts a download off for a while, and is no fault of the account's.
type busyError struct{ wait time.Duration }

func (e busyError) Error() string { return fmt.Sprintf("busy for %v", e.wait.Round(time.Second)) }

// A pdsClient shares out requests to PDSes, which are strangers' servers.
type pdsClient struct {
	http  *http.Client
	slots chan struct{}

	mu    sync.Mutex
	hosts map[string]*host // those in use or paused
}

type host struct {
	slots       chan struct{}
	users       int
	pausedUntil time.Time
}

func newPDSClient(guarded *http.Client) *pdsClient {
	return &pdsClient{http: guard.FollowRedirects(guarded), slots: make(chan struct{}, requestsInAll), hosts: map[string]*host{}}
}

// get calls a com.atproto.sync method for an account, and copies the answer to w.
func (c *pdsClient) get(ctx context.Context, id *identity.Identity, method string, query url.Values, w io.Writer) error {
	base, err := url.Parse(id.PDS)
	if err != nil || base.Host == "" {
		return fmt.Errorf("%w: its DID document names no PDS", errAbsent)
	}
	name := strings.ToLower(base.Host)
	h := c.use(name)
	defer c.leave(name, h)
	select {
	case h.slots <- struct{}{}:
		defer func() { <-h.slots }()
	case <-time.After(turnWithin):
		return busyError{turnWithin}
	}
	if pause := c.pause(h); pause > 0 {
		return busyError{pause}
	}
	select {
	case c.slots <- struct{}{}:
		release := sync.OnceFunc(func() { <-c.slots })
		defer release()
		defer time.AfterFunc(turnWithin, release).Stop()
	case <-ctx.Done():
		return ctx.Err()
	}
	target := base.JoinPath("xrpc", "com.atproto.sync."+method)
	query.Set("did", id.DID)
	target.RawQuery = query.Encode()
	if err := c.request(ctx, h, target.String(), w); err != nil {
		return fmt.Errorf("%s from %s: %w", method, name, err)
	}
	return nil
}

func (c *pdsClient) request(ctx context.Context, h *host, target string, w io.Writer) error {
	ctx, cancel := context.WithTimeoutCause(ctx, longestRequest, errStalled)
	defer cancel()
	ctx, stall := context.WithCancelCause(ctx)
	watchdog := time.AfterFunc(stallAfter, func() { stall(errStalled) })
	defer watchdog.Stop()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil {
		return err
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return errors.Unwrap(err) // without the URL
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return c.refusal(h, resp)
	}
	for err == nil {
		watchdog.Reset(stallAfter)
		_, err = io.CopyN(w, resp.Body, 32<<10)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (c *pdsClient) refusal(h *host, resp *http.Response) error {
	if resp.StatusCode == http.StatusTooManyRequests {
		c.mu.Lock()
		defer c.mu.Unlock()
		h.pausedUntil = time.Now().Add(max(guard.RetryAfter(resp.Header, time.Now(), time.Hour), time.Second))
		return errors.New("status 429: it asks hookd to slow down")
	}
	var body struct{ Error string }
	_ = json.NewDecoder(io.LimitReader(resp.Body, 4<<10)).Decode(&body) // the status is enough without it
	if slices.Contains([]string{"RepoNotFound", "RepoDeactivated", "RepoTakendown", "RepoSuspended"}, body.Error) {
		return fmt.Errorf("%w: %s", errAbsent, body.Error)
	}
	return fmt.Errorf("status %d %s", resp.StatusCode, syntax.Clean(body.Error, 100))
}

func (c *pdsClient) pause(h *host) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Until(h.pausedUntil)
}

func (c *pdsClient) use(name string) *host {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.hosts[name] == nil {
		c.hosts[name] = &host{slots: make(chan struct{}, requestsPerHost)}
	}
	c.hosts[name].users++
	return c.hosts[name]
}

func (c *pdsClient) leave(name string, h *host) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if pause := time.Until(h.pausedUntil); h.users == 1 && pause > 0 {
		time.AfterFunc(pause, func() { c.leave(name, h) }) // the pause stands in for its last user
	} else if h.users--; h.users == 0 {
		delete(c.hosts, name)
	}
}
