package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"math"
	"slices"
)

// This file reads bbolt's pages without bbolt, which trusts them. On a garbled page it may panic on a goroutine
// of its own, recurse for ever, or hand out pages that are in use, and so does its own Tx.Check.
// The layout is that of version 2 of bbolt's file format, in the machine's byte order.
const (
	pageHeaderSize   = 16 // id (8 bytes), type (2), number of elements (2), number of further pages (4)
	elementSize      = 16 // branch: offset (4), key size (4), child (8); leaf: flags, offset, key size, value size (4 each)
	bucketHeaderSize = 16 // root page (8), sequence (8); root page 0 means that a leaf page follows inline
	metaSize         = 64

	branchPage, leafPage, freelistPage = 0x01, 0x02, 0x10
	bucketFlag                         = 0x01 // of a leaf element whose value is a bucket
	noFreelist                         = math.MaxUint64

	maxTreePage = 16 << 20 // bytes; far more than any page of hookd's, since large values are cut
	maxDepth    = 64
)

var native = binary.NativeEndian

// A metaPage describes one commit. The first two pages of the file take turns to hold the newest.
type metaPage struct {
	root, freelist uint64 // page ids
	pages          uint64 // how many the database has; the file may be longer
	commit         uint64
}

var errBadMeta = errors.New("its first pages are garbled")

func readMeta(file io.ReaderAt, pageSize, id int) (metaPage, error) {
	var b [metaSize]byte
	if _, err := file.ReadAt(b[:], int64(id*pageSize+pageHeaderSize)); err != nil {
		return metaPage{}, err
	}
	sum := fnv.New64a()
	sum.Write(b[:56])
	if sum.Sum64() != native.Uint64(b[56:]) {
		return metaPage{}, errBadMeta
	}
	return metaPage{
		root: native.Uint64(b[16:]), freelist: native.Uint64(b[32:]), pages: native.Uint64(b[40:]), commit: native.Uint64(b[48:]),
	}, nil
}

// An element is a key and value in a leaf page. Its bytes are valid only while it is being visited.
type element struct {
	key, value []byte
	offset     int64 // of the key in the file; the value follows it
	isBucket   bool
}

// A pageWalker visits the trees of one commit, and fails unless each page is well formed and used only once.
type pageWalker struct {
	file     io.ReaderAt
	pageSize int
	meta     metaPage
	claimed  []uint64 // a bit for each page
	buffers  [maxDepth][]byte
}

func newPageWalker(file io.ReaderAt, pageSize int, meta metaPage) *pageWalker {
	return &pageWalker{file: file, pageSize: pageSize, meta: meta, claimed: make([]uint64, meta.pages/64+1)}
}

func errGarbled(id uint64) error { return fmt.Errorf("page %d is garbled", id) }

// claim reports whether a page exists and had no other use.
func (w *pageWalker) claim(id uint64) bool {
	if id < 2 || id >= w.meta.pages || w.claimed[id/64]&(1<<(id%64)) != 0 {
		return false
	}
	w.claimed[id/64] |= 1 << (id % 64)
	return true
}

// read claims a page and those that continue it, and returns them in a buffer that each depth has for itself.
func (w *pageWalker) read(id uint64, depth int, maxBytes uint64) ([]byte, error) {
	if depth >= maxDepth || !w.claim(id) {
		return nil, fmt.Errorf("a reference to page %d is garbled", id)
	}
	offset := int64(id) * int64(w.pageSize)
	page := slices.Grow(w.buffers[depth][:0], w.pageSize)[:w.pageSize]
	if _, err := w.file.ReadAt(page, offset); err != nil {
		return nil, err
	}
	more := uint64(native.Uint32(page[12:]))
	if native.Uint64(page) != id || more*uint64(w.pageSize) > maxBytes {
		return nil, errGarbled(id)
	}
	for i := range more {
		if !w.claim(id + 1 + i) {
			return nil, errGarbled(id)
		}
	}
	page = append(page, make([]byte, int(more)*w.pageSize)...)
	w.buffers[depth] = page
	_, err := w.file.ReadAt(page[w.pageSize:], offset+int64(w.pageSize))
	return page, err
}

// A treeWalk is the state of a walk through one tree.
type treeWalk struct {
	*pageWalker
	visit func(element) error // may correct the key in place
	last  []byte              // the key visited before
	next  []byte              // the key that a branch says comes next; nil if none does
}

// walkRoot visits the file's buckets.
func (w *pageWalker) walkRoot(visit func(element) error) error {
	return (&treeWalk{pageWalker: w, visit: visit}).walk(w.meta.root, 0)
}

// walkBucket visits the contents of a bucket that walkRoot found.
func (w *pageWalker) walkBucket(bucket element, visit func(element) error) error {
	holder := uint64(bucket.offset) / uint64(w.pageSize)
	if !bucket.isBucket || len(bucket.value) < bucketHeaderSize {
		return errGarbled(holder)
	}
	t, inline := &treeWalk{pageWalker: w, visit: visit}, bucket.value[bucketHeaderSize:]
	if root := native.Uint64(bucket.value); root != 0 && len(inline) == 0 {
		return t.walk(root, 0)
	} else if root != 0 || len(inline) < pageHeaderSize || native.Uint64(inline) != 0 || native.Uint16(inline[8:]) != leafPage {
		return errGarbled(holder)
	}
	return t.walkElements(holder, inline, bucket.offset+int64(len(bucket.key)+bucketHeaderSize), 0)
}

func (t *treeWalk) walk(id uint64, depth int) error {
	page, err := t.read(id, depth, maxTreePage)
	if err != nil {
		return err
	}
	return t.walkElements(id, page, int64(id)*int64(t.pageSize), depth)
}

// walkElements relies on how bbolt writes a page: the keys and values follow the elements with no room between.
func (t *treeWalk) walkElements(id uint64, page []byte, pageOffset int64, depth int) error {
	kind, count := native.Uint16(page[8:]), uint64(native.Uint16(page[10:]))
	start := pageHeaderSize + count*elementSize // of the next key
	if kind != leafPage && kind != branchPage || start > uint64(len(page)) || count == 0 && (kind == branchPage || depth > 0) {
		return errGarbled(id)
	}
	for i := range count {
		at := pageHeaderSize + i*elementSize
		field := func(n uint64) uint64 { return uint64(native.Uint32(page[at+4*n:])) }
		flags, offset, keySize, valueSize := field(0), field(1), field(2), field(3)
		if kind == branchPage {
			flags, offset, keySize, valueSize = 0, field(0), field(1), 0
		}
		end := start + keySize + valueSize
		if flags > bucketFlag || at+offset != start || keySize == 0 || end > uint64(len(page)) {
			return errGarbled(id)
		}
		key := page[start : start+keySize]
		if kind == leafPage {
			if err := t.visit(element{key, page[start+keySize : end], pageOffset + int64(start), flags == bucketFlag}); err != nil {
				return err
			}
		}
		// A branch holds the first key of each child, and bbolt finds the child by that key when it rewrites it.
		if t.next != nil && !bytes.Equal(key, t.next) || bytes.Compare(key, t.last) <= 0 {
			return errGarbled(id)
		}
		if kind == leafPage {
			t.next, t.last = nil, append(t.last[:0], key...)
		} else {
			t.next = key
			if err := t.walk(native.Uint64(page[at+8:]), depth+1); err != nil {
				return err
			}
		}
		start = end
	}
	return nil
}

// checkFreelist requires that no page is both free and in use. It comes after the walks of all the trees.
func (w *pageWalker) checkFreelist() error {
	id := w.meta.freelist
	if id == noFreelist {
		return nil
	}
	page, err := w.read(id, 0, 8*w.meta.pages+uint64(w.pageSize))
	if err != nil {
		return err
	}
	count, ids := uint64(native.Uint16(page[10:])), page[pageHeaderSize:]
	if count == math.MaxUint16 { // The count is too large for the header, and comes first in the list.
		count, ids = native.Uint64(ids), ids[8:]
	}
	if native.Uint16(page[8:]) != freelistPage || count > uint64(len(ids)/8) {
		return errGarbled(id)
	}
	for i := range count {
		if !w.claim(native.Uint64(ids[8*i:])) {
			return errGarbled(id)
		}
	}
	return nil
}
