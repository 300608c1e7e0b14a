package client

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/hookd/hookd/internal/wire"
)

// A PreviewRequest has its filters as they were typed, as a Request does.
type PreviewRequest struct {
	wire.PreviewRequest
	Filters []json.RawMessage `json:"filters"`
}

// Preview returns when the server has finished listening.
func (c *Client) Preview(ctx context.Context, r PreviewRequest) (wire.Preview, error) {
	return call[wire.Preview](ctx, c, http.MethodPost, "/v1/preview", r)
}
