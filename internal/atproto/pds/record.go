package pds

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/hookd/hookd/internal/atproto/identity"
)

// maxProof is the size in bytes of the longest answer that GetRecord reads. A post with its proof has a few thousand.
const maxProof = 128 << 10

// GetRecord returns the blocks that prove a record or its absence, unverified. It obeys a host's request for a pause,
// but takes none of the slots that downloads wait for, so the caller must limit how many it has open.
func (c *Client) GetRecord(ctx context.Context, id *identity.Identity, collection, rkey string) ([]byte, error) {
	base, err := url.Parse(id.PDS)
	if err != nil || base.Host == "" {
		return nil, fmt.Errorf("%w: its DID document names no PDS", AbsentError{})
	}
	host := strings.ToLower(base.Host)
	if wait := c.limits.pauseLeft(host); wait > 0 {
		return nil, BusyError{wait}
	}
	target := base.JoinPath("xrpc", "com.atproto.sync.getRecord")
	target.RawQuery = url.Values{"did": {id.DID}, "collection": {collection}, "rkey": {rkey}}.Encode()
	var answer proof
	if err := c.request(ctx, host, target.String(), &answer); err != nil {
		return nil, fmt.Errorf("getRecord from %s: %w", host, err)
	}
	return answer, nil
}

type proof []byte

func (p *proof) Write(b []byte) (int, error) {
	if len(*p)+len(b) > maxProof {
		return 0, errors.New("the answer is too long")
	}
	*p = append(*p, b...)
	return len(b), nil
}
