// Package pds downloads repositories, and single records with their proofs, from the servers that host them.
//
// Those are strangers' servers, which may be slow or never answer. The client therefore limits each owner's requests
// to a host and everyone's in all, ends a request that stalls, and pauses a host that answers 429. An owner is whoever
// a request is made for.
package pds

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/guard"
)

const (
	// A request ends if fewer than stallBytes arrive in stallTime, and in any case after maxRequestTime.
	stallBytes     = 32 << 10
	stallTime      = 30 * time.Second
	maxRequestTime = 20 * time.Minute

	maxShortAnswer = 4 << 10 // bytes of an answer that is not a repository
)

// StatusDeleted is the status of an account that is gone.
const StatusDeleted = "deleted"

// statuses turns the errors of com.atproto.sync into the statuses of account events. The lexicons say RepoNotFound,
// and Bluesky's own servers NotFound.
var statuses = map[string]string{
	"RepoDeactivated": "deactivated", "RepoTakendown": "takendown", "RepoSuspended": "suspended",
	"RepoNotFound": StatusDeleted, "NotFound": StatusDeleted,
}

// An AbsentError is wrapped by the error for an account whose repository is not there to be downloaded.
type AbsentError struct {
	Status string // This says why, as an account event would. It is empty if that is not known.
}

func (AbsentError) Error() string { return "the account has no repository to fetch" }

var errStalled = errors.New("the PDS is too slow")

// A Client is safe for concurrent use.
type Client struct {
	http   *http.Client
	limits *limits
}

// NewClient makes its requests with a client that applies the address guard.
func NewClient(guarded *http.Client) *Client {
	return &Client{http: guard.FollowRedirects(guarded), limits: newLimits()}
}

// GetRepo copies an account's repository to w, unverified. If since is a rev, it asks only for what changed after it.
func (c *Client) GetRepo(ctx context.Context, owner string, id *identity.Identity, since string, w io.Writer) error {
	query := url.Values{}
	if since != "" {
		query.Set("since", since)
	}
	return c.get(ctx, owner, id, "getRepo", query, w)
}

// LatestRev returns the rev that the PDS says an account's repository is at.
func (c *Client) LatestRev(ctx context.Context, owner string, id *identity.Identity) (string, error) {
	answer := boundedAnswer{limit: maxShortAnswer}
	if err := c.get(ctx, owner, id, "getLatestCommit", url.Values{}, &answer); err != nil {
		return "", err
	}
	var commit struct{ Rev string }
	if json.Unmarshal(answer.bytes, &commit) != nil || !syntax.IsTID(commit.Rev) {
		return "", errors.New("getLatestCommit gave no valid rev")
	}
	return commit.Rev, nil
}

// A boundedAnswer keeps an answer in memory, and fails one of more than limit bytes.
type boundedAnswer struct {
	bytes []byte
	limit int
}

func (a *boundedAnswer) Write(b []byte) (int, error) {
	if len(a.bytes)+len(b) > a.limit {
		return 0, errors.New("the answer is too long")
	}
	a.bytes = append(a.bytes, b...)
	return len(b), nil
}

// locate returns an account's PDS and the URL of a com.atproto.sync method there. It adds the DID to query.
func locate(id *identity.Identity, method string, query url.Values) (host, target string, err error) {
	base, err := url.Parse(id.PDS)
	if err != nil || base.Host == "" {
		return "", "", fmt.Errorf("%w: its DID document names no PDS", AbsentError{})
	}
	u := base.JoinPath("xrpc", "com.atproto.sync."+method)
	query.Set("did", id.DID)
	u.RawQuery = query.Encode()
	return strings.ToLower(base.Host), u.String(), nil
}

// get calls a method for an account within the owner's limits, and copies the answer to w.
func (c *Client) get(ctx context.Context, owner string, id *identity.Identity, method string, query url.Values, w io.Writer) error {
	host, target, err := locate(id, method, query)
	if err != nil {
		return err
	}
	release, err := c.limits.acquire(ctx, owner, host)
	if err != nil {
		return err
	}
	defer release()
	if err := c.request(ctx, host, target, w); err != nil {
		return fmt.Errorf("%s from %s: %w", method, host, err)
	}
	return nil
}

func (c *Client) request(ctx context.Context, host, target string, w io.Writer) error {
	ctx, cancel := context.WithTimeoutCause(ctx, maxRequestTime, errStalled)
	defer cancel()
	ctx, stall := context.WithCancelCause(ctx)
	stallTimer := time.AfterFunc(stallTime, func() { stall(errStalled) })
	defer stallTimer.Stop()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil {
		return err
	}
	req.Header = guard.Header()
	resp, err := c.http.Do(req)
	if err != nil {
		return errors.Unwrap(err) // The wrapper repeats the URL, which after a redirect is a stranger's text.
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return c.refusal(host, resp)
	}
	for err == nil {
		stallTimer.Reset(stallTime)
		_, err = io.CopyN(w, resp.Body, stallBytes)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (c *Client) refusal(host string, resp *http.Response) error {
	if resp.StatusCode == http.StatusTooManyRequests {
		c.limits.pause(host, max(guard.RetryAfter(resp.Header, time.Now(), time.Hour), time.Second))
		return errors.New("status 429: it asks hookd to slow down")
	}
	var body struct{ Error string }
	_ = json.NewDecoder(io.LimitReader(resp.Body, maxShortAnswer)).Decode(&body) // Without a body, the status is reported.
	if status := statuses[body.Error]; status != "" {
		return fmt.Errorf("%w: %s", AbsentError{status}, body.Error)
	}
	return fmt.Errorf("status %d %s", resp.StatusCode, syntax.Clean(body.Error, 100))
}
