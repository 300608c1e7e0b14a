package verify

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"slices"
	"time"

	"github.com/hookd/hookd/internal/atproto/dagcbor"
)

// Limits on a whole repository. Its records may be older than the limit on a commit's blocks.
const (
	maxRepoBlocks    = 10_000_000
	maxRepoBlockSize = 4 << 20
	maxRepoSize      = 1 << (64 - lengthBits)
)

// A Repo is an exported repository whose blocks and signature have been checked. The blocks stay in
// the CAR, which must not change while the Repo is in use; memory holds about 20 bytes for each.
type Repo struct {
	Rev  string
	Data []byte // the root of the signed tree

	car  io.ReaderAt
	size int64
	// The index is sharded so that growing it never copies much. Its hash is seeded so that nobody can prepare collisions.
	seed  maphash.Seed
	index [256][]location
}

const lengthBits = 24

type location struct {
	hash uint64 // of the CID
	span uint64 // the block's length in the low lengthBits, and its offset in the CAR above them
}

// OpenRepo reads a CAR once, in any block order, and checks every block's CID and that key signed
// its first root as a commit of did. An error wraps a [Rejection] unless reading car failed.
func OpenRepo(car io.ReaderAt, size int64, did string, key *Key, now time.Time) (*Repo, error) {
	if size >= maxRepoSize {
		return nil, fmt.Errorf("%w: a CAR of %d bytes", errTooLarge, size)
	}
	r := &Repo{car: car, size: size, seed: maphash.MakeSeed()}
	root, err := r.scan()
	if err != nil {
		return nil, err
	}
	block, err := r.read(root, new([]byte))
	if err != nil {
		return nil, err
	}
	signed, err := parseCommit(block)
	if err != nil {
		return nil, err
	}
	if err := signed.check([]byte(did), key, now); err != nil {
		return nil, err
	}
	r.Rev, r.Data = string(signed.rev), signed.data
	return r, nil
}

// scan checks and indexes every block, and returns the first root.
func (r *Repo) scan() ([]byte, error) {
	in := sectionReader{in: bufio.NewReaderSize(io.NewSectionReader(r.car, 0, r.size), 64<<10), size: r.size}
	header, err := in.next()
	if err != nil {
		return nil, err
	}
	root, err := firstRoot(bytes.Clone(header))
	if err != nil {
		return nil, err
	}
	for count := 0; in.offset < r.size; count++ {
		if count == maxRepoBlocks {
			return nil, fmt.Errorf("%w: more than %d blocks", errTooLarge, maxRepoBlocks)
		}
		var b block
		if b, err = in.next(); err != nil {
			return nil, err
		}
		if err := b.check(); err != nil {
			return nil, err
		}
		hash, start := maphash.Bytes(r.seed, b.cid()), uint64(in.offset)-uint64(len(b))
		shard := &r.index[byte(hash)]
		*shard = append(*shard, location{hash, start<<lengthBits | uint64(len(b))})
	}
	for i, shard := range r.index {
		slices.SortFunc(shard, func(a, b location) int { return cmp.Compare(a.hash, b.hash) })
		r.index[i] = slices.Clone(shard) // frees the spare capacity
	}
	return root, nil
}

// read returns a block's data in *buf, which it grows as needed, or nil if the block is absent.
func (r *Repo) read(cid []byte, buf *[]byte) ([]byte, error) {
	hash := maphash.Bytes(r.seed, cid)
	shard := r.index[byte(hash)]
	i, _ := slices.BinarySearchFunc(shard, hash, func(l location, hash uint64) int { return cmp.Compare(l.hash, hash) })
	for ; i < len(shard) && shard[i].hash == hash; i++ {
		offset, length := int64(shard[i].span>>lengthBits), int(shard[i].span&(1<<lengthBits-1))
		*buf = slices.Grow((*buf)[:0], length)[:length]
		if n, err := r.car.ReadAt(*buf, offset); n < length {
			return nil, fmt.Errorf("reading the repository: %w", err)
		}
		if b := block(*buf); bytes.Equal(b.cid(), cid) {
			return b.data(), nil
		}
	}
	return nil, nil
}

type sectionReader struct {
	in           *bufio.Reader
	offset, size int64
	section      []byte
}

// next returns a section that is valid until the next call.
func (s *sectionReader) next() ([]byte, error) {
	prefix, err := s.in.Peek(binary.MaxVarintLen64)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("reading the repository: %w", err)
	}
	length, n := binary.Uvarint(prefix)
	if n <= 0 || length > uint64(s.size-s.offset-int64(n)) {
		return nil, fmt.Errorf("%w: truncated", errCAR)
	}
	if length > dagcbor.CIDSize+maxRepoBlockSize {
		return nil, fmt.Errorf("%w: a block over %d bytes", errTooLarge, maxRepoBlockSize)
	}
	total := n + int(length)
	s.section = slices.Grow(s.section[:0], total)[:total]
	if _, err := io.ReadFull(s.in, s.section); err != nil {
		return nil, fmt.Errorf("reading the repository: %w", err)
	}
	s.offset += int64(total)
	return s.section[n:], nil
}
