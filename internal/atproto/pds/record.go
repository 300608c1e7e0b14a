package pds

import (
	"context"
	"fmt"
	"net/url"

	"github.com/hookd/hookd/internal/atproto/identity"
)

// maxProof is the size in bytes of the longest answer that GetRecord reads. A post with its proof has a few thousand.
const maxProof = 128 << 10

// GetRecord returns the blocks that prove a record or its absence, unverified. It obeys a host's request for a pause,
// but takes none of the slots that downloads wait for, so the caller must limit how many it has open.
func (c *Client) GetRecord(ctx context.Context, id *identity.Identity, collection, rkey string) ([]byte, error) {
	host, target, err := locate(id, "getRecord", url.Values{"collection": {collection}, "rkey": {rkey}})
	if err != nil {
		return nil, err
	}
	if wait := c.limits.pauseLeft(host); wait > 0 {
		return nil, BusyError{wait}
	}
	answer := boundedAnswer{limit: maxProof}
	if err := c.request(ctx, host, target, &answer); err != nil {
		return nil, fmt.Errorf("getRecord from %s: %w", host, err)
	}
	return answer.bytes, nil
}
