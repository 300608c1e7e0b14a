package jetstream

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/zeebo/xxh3"
)

const (
	headerSize  = 256
	maxFileSize = 1 << 30
	maxBlocks   = 1 << 20
	maxFrame    = 48 << 20 // a compressed block, which must be held whole; a usual one is under 1 MiB
)

var littleEndian = binary.LittleEndian

func corrupt(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrCorrupt, fmt.Sprintf(format, args...))
}

// truncated tells a file that ends too soon from a failure to read it.
func truncated(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return corrupt("the file ends too soon")
	}
	return err
}

// segmentHeader is the start of a .jss file.
type segmentHeader [headerSize]byte

func (h *segmentHeader) checksum() uint64 { return littleEndian.Uint64(h[4:]) }
func (h *segmentHeader) version() uint16  { return littleEndian.Uint16(h[12:]) }
func (h *segmentHeader) blocks() uint32   { return littleEndian.Uint32(h[14:]) }
func (h *segmentHeader) footerAt() uint64 { return littleEndian.Uint64(h[58:]) }

func readHeader(r io.Reader) (*segmentHeader, error) {
	h := new(segmentHeader)
	if _, err := io.ReadFull(r, h[:]); err != nil {
		return nil, truncated(err)
	}
	switch {
	case string(h[:4]) != "jss0":
		return nil, corrupt("not a .jss file")
	case h.version() != 1:
		return nil, corrupt("unknown .jss version %d", h.version())
	case h.checksum() == 0:
		return nil, corrupt("the segment is not sealed")
	case h.blocks() > maxBlocks || h.footerAt() < headerSize || h.footerAt() > maxFileSize:
		return nil, corrupt("the header's sizes are out of range")
	}
	return h, nil
}

// readBlocks reads the rest of the file. block must consume the next size bytes of r, one zstd frame.
// The file's checksum covers only header and footer, so it can wait until the end: each frame has its own.
func (h *segmentHeader) readBlocks(r io.Reader, block func(index int, size int64) error) error {
	left := h.footerAt() - headerSize
	for i := range int(h.blocks()) {
		var prefix [8]byte
		if _, err := io.ReadFull(r, prefix[:]); err != nil {
			return truncated(err)
		}
		size := littleEndian.Uint64(prefix[:])
		if size > maxFrame {
			return corrupt("block %d is over %d MiB", i, maxFrame>>20)
		}
		if 8+size > left {
			return corrupt("block %d runs into the footer", i)
		}
		left -= 8 + size
		if err := block(i, int64(size)); err != nil {
			return truncated(err)
		}
	}
	if left != 0 {
		return corrupt("the blocks do not reach the footer")
	}
	hash := xxh3.New()
	_, _ = hash.Write(h[12:])
	if _, err := io.Copy(hash, io.LimitReader(r, maxFileSize)); err != nil {
		return err
	}
	if hash.Sum64() != h.checksum() {
		return corrupt("the checksum is wrong")
	}
	return nil
}
