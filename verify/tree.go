package verify

import (
	"errors"
	"slices"

	"github.com/hookd/hookd/internal/atproto/dagcbor"
)

var errAbsent = errors.New("a node is not among the blocks")

// A tree is the part of a Merkle search tree that came with a commit. A node is decoded when first
// reached, and edits change it in place. After an edit fails the tree is of no further use.
type tree struct {
	blocks  blockSet
	root    *node // nil once edits have emptied it
	arena   arena
	encoded []byte // scratch for hash
}

func (t *tree) open(root []byte) { t.root = t.arena.add(node{cid: root, height: unknownHeight}) }

func (t *tree) reset() {
	// Release the scratch memory after an unusually large commit.
	const keepBytes, keepNodes = 256 << 10, 4096
	if cap(t.arena.bytes) > keepBytes || cap(t.arena.nodes) > keepNodes {
		*t = tree{}
	}
	clear(t.blocks)
	t.blocks, t.root = t.blocks[:0], nil
	t.arena.reset()
}

func (t *tree) load(n *node) error {
	if n.decoded {
		return nil
	}
	block := t.blocks.get(n.cid)
	if block == nil {
		return errAbsent
	}
	return t.arena.decode(n, block)
}

// edit loads a node that is about to change.
func (t *tree) edit(n *node) error {
	err := t.load(n)
	n.cid = nil
	return err
}

// get returns the value of key, or nil if the tree shows that it has none.
func (t *tree) get(key []byte) ([]byte, error) {
	for n := t.root; n != nil; {
		if err := t.load(n); err != nil {
			return nil, err
		}
		i, found := n.search(key)
		if found {
			return n.entries[i].value, nil
		}
		n = *n.child(i)
	}
	return nil, nil
}

// put adds or replaces a key. It needs only the nodes that get does.
func (t *tree) put(key, value []byte) error {
	height := keyHeight(key)
	if t.root != nil {
		if err := t.load(t.root); err != nil {
			return err
		}
		t.root = prune(t.root)
	}
	if t.root == nil {
		t.root = t.arena.add(node{height: height, decoded: true})
	}
	for t.root.height < height {
		t.root = t.arena.add(node{height: t.root.height + 1, decoded: true, left: t.root})
	}
	for n := t.root; ; {
		if err := t.edit(n); err != nil {
			return err
		}
		i, found := n.search(key)
		if found {
			n.entries[i].value = value
			return nil
		}
		child := n.child(i)
		if n.height == height {
			left, right, err := t.split(*child, key)
			*child = left
			n.entries = slices.Insert(n.entries, i, entry{key, value, right})
			return err
		}
		if *child == nil {
			*child = t.arena.add(node{height: n.height - 1, decoded: true})
		}
		n = *child
	}
}

// split divides a subtree into the keys before key and those after.
func (t *tree) split(n *node, key []byte) (left, right *node, err error) {
	if n == nil {
		return nil, nil, nil
	}
	if err := t.edit(n); err != nil {
		return nil, nil, err
	}
	i, _ := n.search(key)
	right = t.arena.add(node{height: n.height, decoded: true, entries: n.entries[i:]})
	n.entries = n.entries[:i:i]
	*n.child(i), right.left, err = t.split(*n.child(i), key)
	return prune(n), prune(right), err
}

// remove returns the subtree n without key.
func (t *tree) remove(n *node, key []byte) (_ *node, err error) {
	if n == nil {
		return nil, nil
	}
	if err := t.edit(n); err != nil {
		return nil, err
	}
	i, found := n.search(key)
	if child := n.child(i); found {
		*child, err = t.merge(*child, n.entries[i].right)
		n.entries = slices.Delete(n.entries, i, i+1)
	} else {
		*child, err = t.remove(*child, key)
	}
	return prune(n), err
}

// merge joins neighbouring subtrees. It needs the nodes along the edges where they meet.
func (t *tree) merge(left, right *node) (_ *node, err error) {
	switch {
	case left == nil:
		return right, nil
	case right == nil:
		return left, nil
	}
	if err := errors.Join(t.edit(left), t.load(right)); err != nil {
		return nil, err
	}
	boundary := left.child(len(left.entries))
	*boundary, err = t.merge(*boundary, right.left)
	left.entries = append(left.entries, right.entries...)
	return left, err
}

func prune(n *node) *node {
	if len(n.entries) == 0 && n.left == nil {
		return nil
	}
	return n
}

// rootCID returns the CID of the edited tree, after removing nodes without entries from its top. If that
// reaches a node that was not sent, certain is false: the root is either that node or one below it.
func (t *tree) rootCID() (cid []byte, certain bool) {
	n := t.root
	if n != nil && n.cid != nil {
		return n.cid, true
	}
	for ; n != nil; n = n.left {
		if t.load(n) != nil {
			return n.cid, false
		}
		if len(n.entries) > 0 {
			break
		}
	}
	if n == nil {
		n = t.arena.add(node{})
	}
	t.hash(n)
	return n.cid, true
}

// hash gives a CID to every changed node from n down.
func (t *tree) hash(n *node) {
	if n == nil || n.cid != nil {
		return
	}
	for i := 0; i <= len(n.entries); i++ {
		t.hash(*n.child(i))
	}
	t.encoded = appendNode(t.encoded[:0], n)
	start := len(t.arena.bytes)
	t.arena.bytes = dagcbor.AppendSum(t.arena.bytes, t.encoded)
	n.cid = slices.Clip(t.arena.bytes[start:])
}
