package jetstream

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"iter"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/sync/semaphore"
)

// Together these bound what is read ahead: 8 MiB, and one larger block if it is the next to be decoded.
const (
	parallelParts = 4
	partBudget    = 2 << 20
)

const wholeSegment = -1

// A part is one download of a plan: a segment or a block. Its compressed blocks arrive on frames.
type part struct {
	segment    string
	block      int   // or wholeSegment
	endsPageAt int64 // if not 0, there is nothing to download: the plan is complete through this seq

	turn   chan struct{} // closed when every earlier part has been consumed
	budget *semaphore.Weighted
	frames chan []byte
	err    error // set before frames is closed
}

func newPart(segment string, block int) *part {
	return &part{
		segment: segment, block: block,
		turn: make(chan struct{}), budget: semaphore.NewWeighted(partBudget), frames: make(chan []byte, 16),
	}
}

// parts yields the page's downloads in order, then a last part that stands for its end.
func (p *page) parts(through int64) iter.Seq[*part] {
	return func(yield func(*part) bool) {
		for _, s := range p.Segments {
			if s.Mode == "segment" {
				if !yield(newPart(s.Name, wholeSegment)) {
					return
				}
				continue
			}
			for _, run := range s.Blocks {
				for i := run.First; i <= run.Last; i++ {
					if !yield(newPart(s.Name, i)) {
						return
					}
				}
			}
		}
		end := newPart("", 0)
		end.endsPageAt = through
		yield(end)
	}
}

func (p *part) fetch(ctx context.Context, c *Client) {
	defer close(p.frames)
	switch {
	case p.endsPageAt != 0:
	case p.block == wholeSegment:
		p.err = p.fetchSegment(ctx, c)
	default:
		p.err = p.fetchBlock(ctx, c)
	}
}

func (p *part) fetchSegment(ctx context.Context, c *Client) error {
	sent := 0 // block numbers survive compaction, so a new version of the file continues from here
	return c.download(ctx, request{method: "getSegment", query: url.Values{"name": {p.segment}}}, func(d *download) error {
		r := bufio.NewReaderSize(d, 32<<10)
		header, err := readHeader(r)
		if err != nil {
			return err
		}
		if d.etag != "" && !strings.Contains(d.etag, fmt.Sprintf("%016x", header.checksum())) {
			return corrupt("the checksum in the header is not the ETag")
		}
		return header.readBlocks(r, func(index int, size int64) error {
			if index < sent {
				_, err := r.Discard(int(size))
				return err
			}
			if err := p.reserve(ctx, size); err != nil {
				return err
			}
			frame := make([]byte, size)
			if _, err := io.ReadFull(r, frame); err != nil {
				p.budget.Release(budgetShare(size))
				return err
			}
			sent++
			return p.send(ctx, frame)
		})
	})
}

func (p *part) fetchBlock(ctx context.Context, c *Client) error {
	query := url.Values{"segment": {p.segment}, "blockIndex": {strconv.Itoa(p.block)}}
	return c.download(ctx, request{method: "getBlock", query: query}, func(d *download) error {
		var frame bytes.Buffer
		size, err := frame.ReadFrom(io.LimitReader(d, partBudget))
		if err == nil && size == partBudget {
			if err := p.awaitTurn(ctx); err != nil {
				return err
			}
			frame.Grow(int(min(max(d.size-size, 0), maxFrame)) + bytes.MinRead)
			_, err = frame.ReadFrom(io.LimitReader(d, maxFrame+1-size))
		}
		if err != nil {
			return err
		}
		if frame.Len() > maxFrame {
			return corrupt("block %d is over %d MiB", p.block, maxFrame>>20)
		}
		if err := p.reserve(ctx, int64(frame.Len())); err != nil {
			return err
		}
		return p.send(ctx, frame.Bytes())
	})
}

func budgetShare(size int64) int64 { return min(size, partBudget) }

// reserve waits until there is room in memory for a block of this size.
func (p *part) reserve(ctx context.Context, size int64) error {
	if size > partBudget {
		if err := p.awaitTurn(ctx); err != nil {
			return err
		}
	}
	return p.budget.Acquire(ctx, budgetShare(size))
}

func (p *part) awaitTurn(ctx context.Context) error {
	select {
	case <-p.turn:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *part) send(ctx context.Context, frame []byte) error {
	select {
	case p.frames <- frame:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// drain passes on each block as it arrives, and returns how the download ended.
func (p *part) drain(ctx context.Context, use func(frame []byte) error) error {
	close(p.turn)
	for frame := range p.frames {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := use(frame); err != nil {
			return err
		}
		p.budget.Release(budgetShare(int64(len(frame))))
	}
	return p.err
}
