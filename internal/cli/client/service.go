package client

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/wire"
)

// CreateKey makes an API key. The credential must not itself be an API key.
func (c *Client) CreateKey(ctx context.Context, name string) (wire.Key, error) {
	return call[wire.Key](ctx, c, http.MethodPost, "/v1/keys", wire.KeyRequest{Name: name})
}

// Keys lists all that the caller may see.
func (c *Client) Keys(ctx context.Context) ([]wire.Key, error) {
	return collect(ctx, c, "/v1/keys", 0, func(p wire.KeyList) ([]wire.Key, string) { return p.Keys, p.Cursor })
}

// DeleteKey revokes a key.
func (c *Client) DeleteKey(ctx context.Context, id string) error {
	_, err := call[struct{}](ctx, c, http.MethodDelete, "/v1/keys"+segment(id), nil)
	return err
}

// Status describes the service.
func (c *Client) Status(ctx context.Context) (wire.Status, error) {
	return call[wire.Status](ctx, c, http.MethodGet, "/v1/status", nil)
}

// Healthy returns nil if the process and its store work.
func (c *Client) Healthy(ctx context.Context) error { return c.probe(ctx, "/healthz") }

// Ready returns nil if the upstream is connected too.
func (c *Client) Ready(ctx context.Context) error { return c.probe(ctx, "/readyz") }

func (c *Client) probe(ctx context.Context, path string) error {
	_, err := call[struct{}](ctx, c, http.MethodGet, path, nil)
	return err
}

// ServiceDID returns the audience that the server says it has.
func (c *Client) ServiceDID(ctx context.Context) (string, error) {
	document, err := call[struct{ ID string }](ctx, c, http.MethodGet, "/.well-known/did.json", nil)
	if err == nil && !syntax.IsDID(document.ID) {
		return "", fmt.Errorf("%w from %s: its DID document has no DID", ErrForeign, c.URL)
	}
	return document.ID, err
}

// Backup copies the database to w, however long that takes, and returns its size.
func (c *Client) Backup(ctx context.Context, w io.Writer) (int64, error) {
	resp, err := c.send(ctx, http.MethodGet, "/v1/backup", nil)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	if resp.Header.Get("Content-Type") != "application/octet-stream" {
		return 0, fmt.Errorf("%w from %s: it is not a database", ErrForeign, c.URL)
	}
	size, err := io.Copy(w, resp.Body)
	if err != nil {
		return size, fmt.Errorf("the backup broke off, so take another: %w", err)
	}
	return size, nil
}
