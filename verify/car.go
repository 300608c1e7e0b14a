package verify

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/ipfs/go-cid"

	"github.com/hookd/hookd/internal/atproto/dagcbor"
)

// Limits on a commit's CAR.
const (
	maxCARSize   = 2_000_000
	maxCARBlocks = 10_000
	maxBlockSize = 1 << 20
)

// A CAR is a run of sections, each after its length. The first is the header, and every other is a
// block: a CID, then the bytes that it names.
type block []byte

func (b block) cid() []byte  { return b[:dagcbor.CIDSize:dagcbor.CIDSize] }
func (b block) data() []byte { return b[dagcbor.CIDSize:] }

func (b block) check() error {
	if len(b) < dagcbor.CIDSize || !dagcbor.IsCID(b.cid()) {
		return fmt.Errorf("%w: a block's CID is not version 1 with SHA-256", errBlock)
	}
	if digest := sha256.Sum256(b.data()); !bytes.HasSuffix(b.cid(), digest[:]) {
		return fmt.Errorf("%w: the bytes of %s have another hash", errBlock, cidText(b.cid()))
	}
	return nil
}

// cidText formats a CID for an error message.
func cidText(binary []byte) string {
	c, err := cid.Cast(binary)
	if err != nil {
		return "an invalid CID"
	}
	return c.String()
}

// isObjectCID reports whether c can name a commit or a tree node, which are always DAG-CBOR.
func isObjectCID(c []byte) bool { return dagcbor.IsCID(c) && c[1] == cid.DagCBOR }

func cutSection(car []byte) (section, rest []byte, ok bool) {
	size, n := binary.Uvarint(car)
	if n <= 0 || size > uint64(len(car)-n) {
		return nil, nil, false
	}
	end := n + int(size)
	return car[n:end:end], car[end:], true
}

// firstRoot reads a CAR's header.
func firstRoot(header []byte) ([]byte, error) {
	var root []byte
	var version int64
	s := dagcbor.NewScanner(header)
	for fields := s.Map(); fields > 0 && s.Err() == nil; fields-- {
		switch string(s.Text()) {
		case "version":
			version = s.Int()
		case "roots":
			if roots := s; roots.Array() > 0 {
				root = roots.Link()
			}
			s.Skip()
		default:
			s.Skip()
		}
	}
	if s.Err() != nil || len(s.Rest()) > 0 || version != 1 || !isObjectCID(root) {
		return nil, fmt.Errorf("%w: the header is not of version 1 with a root", errCAR)
	}
	return root, nil
}

// A blockSet holds the blocks of a CAR in memory, sorted by CID.
type blockSet []block

// read checks and adds every block of car, and returns its first root.
func (set *blockSet) read(car []byte) ([]byte, error) {
	if len(car) > maxCARSize {
		return nil, fmt.Errorf("%w: a CAR of more than %d bytes", errTooLarge, maxCARSize)
	}
	header, car, _ := cutSection(car)
	root, err := firstRoot(header)
	if err != nil {
		return nil, err
	}
	for len(car) > 0 {
		var b block
		var ok bool
		if b, car, ok = cutSection(car); !ok {
			return nil, fmt.Errorf("%w: truncated", errCAR)
		}
		if len(*set) == maxCARBlocks || len(b) > dagcbor.CIDSize+maxBlockSize {
			return nil, fmt.Errorf("%w: more than %d blocks, or one over %d bytes", errTooLarge, maxCARBlocks, maxBlockSize)
		}
		if err := b.check(); err != nil {
			return nil, err
		}
		*set = append(*set, b)
	}
	slices.SortFunc(*set, func(a, b block) int { return bytes.Compare(a.cid(), b.cid()) })
	return root, nil
}

// get returns nil if the block is absent.
func (set blockSet) get(cid []byte) []byte {
	i, found := slices.BinarySearchFunc(set, cid, func(b block, cid []byte) int { return bytes.Compare(b.cid(), cid) })
	if !found {
		return nil
	}
	return set[i].data()
}

// FindBlock returns the bytes that car gives for cid, or nil. It checks nothing, not even the hash,
// so its answer may only decide whether a commit is worth verifying. It does not allocate.
func FindBlock(car, cid []byte) []byte {
	_, car, ok := cutSection(car)
	for seen := 0; ok && seen < maxCARBlocks; seen++ {
		var b block
		b, car, ok = cutSection(car)
		if len(b) >= dagcbor.CIDSize && bytes.Equal(b.cid(), cid) {
			return b.data()
		}
	}
	return nil
}
