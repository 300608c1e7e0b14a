// Package relay asks a relay who has records in a collection. Package subscribe reads its firehose.
package relay

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/guard"
)

const (
	method = "com.atproto.sync.listReposByCollection"
	// The lexicon allows 2,000, and older servers 1,000.
	pageSize     = "1000"
	maxPageBytes = 4 << 20
	pageTimeout  = time.Minute
)

// ErrUnsupported is usual for a PDS or a self-hosted relay: the method is served by a separate program, collectiondir.
var ErrUnsupported = errors.New("the relay does not serve " + method + "; use a --relay that does, or name the accounts another way")

// A Client is safe for concurrent use.
type Client struct {
	URL  string
	HTTP *http.Client
}

// ReposByCollection returns a page of accounts, and the cursor of the next page or "" after the last.
// It waits for as long as the relay asks it to slow down.
func (c *Client) ReposByCollection(ctx context.Context, collection, cursor string) (dids []string, next string, err error) {
	query := url.Values{"collection": {collection}, "limit": {pageSize}}
	if cursor != "" {
		query.Set("cursor", cursor)
	}
	for {
		p, wait, err := c.get(ctx, query)
		if wait > 0 {
			if err = backoff.Sleep(ctx, wait); err == nil {
				continue
			}
		}
		if err != nil {
			return nil, "", err
		}
		if p.Cursor == cursor && len(p.Repos) > 0 && cursor != "" {
			return nil, "", errors.New(method + " gave the same cursor again")
		} else if p.Cursor != cursor {
			next = p.Cursor
		}
		for _, repo := range p.Repos {
			dids = append(dids, repo.DID)
		}
		return slices.DeleteFunc(dids, func(did string) bool { return !syntax.IsDID(did) }), next, nil
	}
}

type page struct {
	Repos  []struct{ DID string }
	Cursor string
}

func (c *Client) get(ctx context.Context, query url.Values) (p page, wait time.Duration, err error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.URL+"/xrpc/"+method+"?"+query.Encode(), nil)
	if err != nil {
		return p, 0, err
	}
	req.Header = guard.Header()
	resp, err := c.HTTP.Do(req)
	if err != nil {
		return p, 0, fmt.Errorf("%s: %w", method, errors.Unwrap(err))
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusOK:
	case http.StatusTooManyRequests:
		return p, max(guard.RetryAfter(resp.Header, time.Now(), time.Hour), time.Second), nil
	// A PDS passes a method that it lacks on to another service, and so asks who is calling.
	case http.StatusNotFound, http.StatusNotImplemented, http.StatusUnauthorized, http.StatusBadRequest, http.StatusUpgradeRequired:
		return p, 0, fmt.Errorf("%w (status %d)", ErrUnsupported, resp.StatusCode)
	default:
		return p, 0, fmt.Errorf("%s: status %d", method, resp.StatusCode)
	}
	if err := json.NewDecoder(io.LimitReader(resp.Body, maxPageBytes)).Decode(&p); err != nil {
		return p, 0, fmt.Errorf("%s: %w", method, err)
	}
	return p, 0, nil
}
