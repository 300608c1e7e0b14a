package jetstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/hookd/hookd/internal/atproto/syntax"
)

// page is one page of a plan: which files and blocks may hold matching rows.
type page struct {
	Tip      *int64 `json:"sealedTipSeq"`
	Through  int64  `json:"plannedThroughSeq"`
	Segments []struct {
		Name, Mode string
		Blocks     []struct{ First, Last int }
	}
}

// plan asks for the page that starts after a seq. A before of 0 is no bound.
func (c *Client) plan(ctx context.Context, f Filter, after, before int64) (*page, error) {
	body, err := json.Marshal(struct {
		Filter
		After  int64 `json:"afterSeq"`
		Before int64 `json:"beforeSeq,omitempty"`
	}{f, after, before})
	if err != nil {
		return nil, err
	}
	p, err := callJSON[page](ctx, c, request{method: "planSnapshot", body: body})
	if err != nil {
		return nil, err
	}
	if err := p.check(); err != nil {
		return nil, fmt.Errorf("planSnapshot: %w", err)
	}
	return &p, nil
}

func (p *page) check() error {
	if p.Tip == nil {
		return errors.New("not a Jetstream v2 answer: it has no sealedTipSeq")
	}
	for _, s := range p.Segments {
		if s.Mode != "segment" && s.Mode != "blocks" {
			return fmt.Errorf("unknown mode %s", syntax.Quote(s.Mode))
		}
		for _, run := range s.Blocks {
			if run.First < 0 || run.First > run.Last || run.Last >= maxBlocks {
				return fmt.Errorf("impossible block range %d to %d", run.First, run.Last)
			}
		}
	}
	return nil
}

// SeqBefore returns a seq after which lie all the events witnessed at since or later. It is a segment
// boundary, so earlier events follow it too, and the caller must still compare each Event's Witnessed.
func (c *Client) SeqBefore(ctx context.Context, since time.Time) (int64, error) {
	type listing struct {
		Cursor   string
		Segments []struct{ MinSeq, MaxSeq, MaxWitnessedAt int64 }
	}
	query := url.Values{"limit": {"1000"}}
	var passed int64
	for {
		list, err := callJSON[listing](ctx, c, request{method: "listSegments", query: query})
		if err != nil {
			return 0, err
		}
		before := passed
		for _, s := range list.Segments {
			// Times are only roughly ordered, so it is the first such segment that counts.
			if s.MaxWitnessedAt >= since.UnixMicro() {
				return max(passed, s.MinSeq-1), nil
			}
			passed = max(passed, s.MaxSeq)
		}
		if list.Cursor == "" {
			return passed, nil
		}
		if passed == before {
			return 0, errors.New("listSegments: a page did not advance")
		}
		query.Set("cursor", list.Cursor)
	}
}
