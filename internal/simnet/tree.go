package simnet

import (
	"crypto/sha256"
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"
)

// leaf is one record at one path.
type leaf struct {
	path  string
	block []byte
	rev   string // of the commit that wrote it
	cid   CID
}

// node is a node of a persistent Merkle search tree: a change copies one path and shares the
// rest, which is what lets a million accounts share one base tree. A hashed node never changes.
type node struct {
	leaves   []*leaf
	children []*node // one more than leaves; nil where there is no subtree
	rev      string  // of the commit that hashed it
	cid      CID     // zero until it is hashed
	height   int32
}

func emptyTree() *node { return &node{children: []*node{nil}} }

func keyHeight(path string) int32 {
	hash := sha256.Sum256([]byte(path))
	return int32(bits.LeadingZeros64(binary.BigEndian.Uint64(hash[:])) / 2)
}

// newNode returns nil for a node that would hold nothing.
func newNode(height int32, leaves []*leaf, children []*node) *node {
	if len(leaves) == 0 && children[0] == nil {
		return nil
	}
	return &node{height: height, leaves: leaves, children: children}
}

func (n *node) search(path string) (int, bool) {
	return slices.BinarySearchFunc(n.leaves, path, func(l *leaf, p string) int { return strings.Compare(l.path, p) })
}

// withReplaced returns a copy of s in which s[from:to] is replaced.
func withReplaced[T any](s []T, from, to int, with ...T) []T {
	return slices.Concat(s[:from], with, s[to:])
}

func (n *node) get(path string) *leaf {
	for n != nil {
		i, found := n.search(path)
		if found {
			return n.leaves[i]
		}
		n = n.children[i]
	}
	return nil
}

// with returns the tree that has l at its path.
func (n *node) with(l *leaf) *node {
	height := keyHeight(l.path)
	if len(n.leaves) == 0 {
		return insert(nil, height, l, height)
	}
	for n.height < height {
		n = newNode(n.height+1, nil, []*node{n})
	}
	return insert(n, n.height, l, height)
}

// without returns the tree that lacks path.
func (n *node) without(path string) *node {
	n = remove(n, path)
	for n != nil && len(n.leaves) == 0 {
		n = n.children[0]
	}
	if n == nil {
		return emptyTree()
	}
	return n
}

func insert(n *node, at int32, l *leaf, height int32) *node {
	if n == nil {
		n = emptyTree()
	}
	i, found := n.search(l.path)
	switch {
	case found:
		return newNode(at, withReplaced(n.leaves, i, i+1, l), n.children)
	case at > height:
		return newNode(at, n.leaves, withReplaced(n.children, i, i+1, insert(n.children[i], at-1, l, height)))
	}
	left, right := split(n.children[i], l.path)
	return newNode(at, withReplaced(n.leaves, i, i, l), withReplaced(n.children, i, i+1, left, right))
}

func split(n *node, path string) (left, right *node) {
	if n == nil {
		return nil, nil
	}
	i, _ := n.search(path)
	left, right = split(n.children[i], path)
	return newNode(n.height, n.leaves[:i], withReplaced(n.children, i, len(n.children), left)),
		newNode(n.height, n.leaves[i:], withReplaced(n.children, 0, i+1, right))
}

func remove(n *node, path string) *node {
	if n == nil {
		return nil
	}
	i, found := n.search(path)
	if !found {
		return newNode(n.height, n.leaves, withReplaced(n.children, i, i+1, remove(n.children[i], path)))
	}
	return newNode(n.height, withReplaced(n.leaves, i, i+1), withReplaced(n.children, i, i+2, merge(n.children[i], n.children[i+1])))
}

func merge(left, right *node) *node {
	if left == nil {
		return right
	}
	if right == nil {
		return left
	}
	last := len(left.leaves)
	middle := merge(left.children[last], right.children[0])
	return newNode(left.height, slices.Concat(left.leaves, right.leaves), slices.Concat(left.children[:last], []*node{middle}, right.children[1:]))
}

// hash computes the CIDs of the nodes that are new, and passes their blocks to made unless it is nil.
func (n *node) hash(rev string, made func(*node, []byte)) {
	if n == nil || n.cid != (CID{}) {
		return
	}
	for _, child := range n.children {
		child.hash(rev, made)
	}
	block := n.block()
	n.cid, n.rev = cidOf(block), rev
	if made != nil {
		made(n, block)
	}
}

// block encodes a node whose subtrees are hashed. The block is not kept, because that would triple a tree's memory.
func (n *node) block() []byte {
	type entry struct {
		Suffix []byte `cbor:"k"`
		Shared int    `cbor:"p"`
		Right  *CID   `cbor:"t"`
		Value  *CID   `cbor:"v"`
	}
	entries := make([]entry, len(n.leaves))
	previous := ""
	for i, l := range n.leaves {
		shared := 0
		for shared < min(len(previous), len(l.path)) && previous[shared] == l.path[shared] {
			shared++
		}
		entries[i] = entry{[]byte(l.path[shared:]), shared, n.children[i+1].link(), &l.cid}
		previous = l.path
	}
	return encode(struct {
		Entries []entry `cbor:"e"`
		Left    *CID    `cbor:"l"`
	}{entries, n.children[0].link()})
}

func (n *node) link() *CID {
	if n == nil {
		return nil
	}
	return &n.cid
}

// visitProof visits the nodes that lead to path and to its two neighbours. A reader needs them to undo a change to it.
func (n *node) visitProof(path string, visit func(*node)) {
	if n == nil {
		return
	}
	visit(n)
	i, found := n.search(path)
	n.children[i].visitProof(path, visit)
	if found {
		n.children[i+1].visitProof(path, visit)
	}
}

// walk visits each node before its contents, and the leaves in key order. onNode may be nil.
func (n *node) walk(onNode func(*node), onLeaf func(*leaf)) {
	if n == nil {
		return
	}
	if onNode != nil {
		onNode(n)
	}
	for i, child := range n.children {
		child.walk(onNode, onLeaf)
		if i < len(n.leaves) {
			onLeaf(n.leaves[i])
		}
	}
}
