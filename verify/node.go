package verify

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"

	"github.com/hookd/hookd/internal/atproto/dagcbor"
)

const (
	maxNodeEntries = 1024 // by chance, a node has even 200 about once in 10^25
	maxPathSize    = 1024 // the longest valid path has 830 bytes

	unknownHeight = -1 // the root's, until it is decoded
)

// A node is part of a Merkle search tree. Until it is decoded it has only a CID and the height and
// key range of the link to it, which its contents must then fit. No key fits two links, so a hostile
// tree cannot multiply the work by linking a subtree many times.
type node struct {
	cid           []byte // nil once the node is changed
	height        int
	after, before []byte // exclusive bounds on the keys; nil is none

	decoded bool
	left    *node
	entries []entry
}

type entry struct {
	key, value []byte
	right      *node
}

// child returns the link that comes before entry i, or after the last.
func (n *node) child(i int) **node {
	if i == 0 {
		return &n.left
	}
	return &n.entries[i-1].right
}

func (n *node) search(key []byte) (int, bool) {
	return slices.BinarySearchFunc(n.entries, key, func(e entry, key []byte) int { return bytes.Compare(e.key, key) })
}

// keyHeight is the layer that a key belongs to, counted from the leaves.
func keyHeight(key []byte) int {
	digest := sha256.Sum256(key)
	return bits.LeadingZeros64(binary.BigEndian.Uint64(digest[:])) / 2
}

func commonPrefix(a, b []byte) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

// An arena owns the memory of decoded nodes. Its slices are only appended to, so when one grows,
// what was handed out stays valid in the old array.
type arena struct {
	nodes   []node
	entries []entry
	bytes   []byte
}

// reset frees everything for reuse, and drops the pointers into the commit's blocks.
func (a *arena) reset() {
	clear(a.nodes)
	clear(a.entries)
	a.nodes, a.entries, a.bytes = a.nodes[:0], a.entries[:0], a.bytes[:0]
}

func (a *arena) add(n node) *node {
	a.nodes = append(a.nodes, n)
	return &a.nodes[len(a.nodes)-1]
}

// decode fills in n from its block, and checks it.
func (a *arena) decode(n *node, block []byte) error {
	s := dagcbor.NewScanner(block)
	first, lists := len(a.entries), 0
	for fields := s.Map(); fields > 0 && s.Err() == nil; fields-- {
		switch string(s.Text()) {
		case "e":
			lists++
			if err := a.decodeEntries(&s); err != nil {
				return err
			}
		case "l":
			n.left = a.decodeLink(&s)
		default:
			s.Skip()
		}
		if lists > 1 {
			break
		}
	}
	if s.Err() != nil || len(s.Rest()) > 0 || lists != 1 {
		return fmt.Errorf("%w: %s is not a node", errTree, cidText(n.cid))
	}
	n.entries = slices.Clip(a.entries[first:])
	if fault := n.checkPosition(); fault != "" {
		return fmt.Errorf("%w: %s has %s", errTree, cidText(n.cid), fault)
	}
	n.decoded = true
	return nil
}

func (a *arena) decodeLink(s *dagcbor.Scanner) *node {
	if s.Null() {
		return nil
	}
	return a.add(node{cid: s.Link()})
}

func (a *arena) decodeEntries(s *dagcbor.Scanner) error {
	count := s.Array()
	if count > maxNodeEntries {
		return fmt.Errorf("%w: a node has more than %d entries", errTree, maxNodeEntries)
	}
	var previous []byte
	for range count {
		var e entry
		var suffix []byte
		shared := int64(-1)
		for fields := s.Map(); fields > 0 && s.Err() == nil; fields-- {
			switch string(s.Text()) {
			case "k":
				suffix = s.Bytes()
			case "p":
				shared = s.Int()
			case "t":
				e.right = a.decodeLink(s)
			case "v":
				e.value = s.Link()
			default:
				s.Skip()
			}
		}
		if e.value == nil || len(suffix) == 0 || shared < 0 || shared > int64(len(previous)) || int(shared)+len(suffix) > maxPathSize {
			return fmt.Errorf("%w: a node has a malformed entry", errTree)
		}
		start := len(a.bytes)
		a.bytes = append(append(a.bytes, previous[:shared]...), suffix...)
		e.key = slices.Clip(a.bytes[start:])
		a.entries = append(a.entries, e)
		previous = e.key
	}
	return nil
}

// checkPosition checks that n fits its height and key range, and sets those of its children.
// It describes what is wrong, or returns "".
func (n *node) checkPosition() string {
	switch root, noEntries := n.height == unknownHeight, len(n.entries) == 0; {
	case root && !noEntries:
		n.height = keyHeight(n.entries[0].key)
	case root && n.left == nil: // an empty repository
		n.height = 0
	case root, noEntries && n.left == nil:
		return "no entries"
	}
	after := n.after
	for i := 0; i <= len(n.entries); i++ {
		before := n.before
		if i < len(n.entries) {
			before = n.entries[i].key
			if keyHeight(before) != n.height {
				return "a key of the wrong height"
			}
		}
		if before != nil && bytes.Compare(after, before) >= 0 {
			return "keys out of order"
		}
		if child := *n.child(i); child != nil {
			if n.height == 0 || !isObjectCID(child.cid) {
				return "a link that cannot lead to a node"
			}
			child.height, child.after, child.before = n.height-1, after, before
		}
		after = before
	}
	return ""
}

// appendNode appends the canonical encoding of n, whose children must have their CIDs.
func appendNode(dst []byte, n *node) []byte {
	dst = appendHead(append(dst, "\xa2\x61e"...), cborArray, len(n.entries))
	var previous []byte
	for _, e := range n.entries {
		shared := commonPrefix(previous, e.key)
		dst = append(appendHead(append(dst, "\xa4\x61k"...), cborBytes, len(e.key)-shared), e.key[shared:]...)
		dst = appendHead(append(dst, "\x61p"...), cborUint, shared)
		dst = appendChild(append(dst, "\x61t"...), e.right)
		dst = appendLink(append(dst, "\x61v"...), e.value)
		previous = e.key
	}
	return appendChild(append(dst, "\x61l"...), n.left)
}

func appendChild(dst []byte, child *node) []byte {
	const null = 0xf6
	if child == nil {
		return append(dst, null)
	}
	return appendLink(dst, child.cid)
}

func appendLink(dst, cid []byte) []byte {
	const tag = "\xd8\x2a"
	return append(append(appendHead(append(dst, tag...), cborBytes, 1+len(cid)), 0), cid...)
}
