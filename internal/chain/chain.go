// Package chain remembers the last commit accepted from each account, which the next must follow.
package chain

import (
	"bytes"
	"encoding/binary"
	"time"

	"github.com/hookd/hookd/store"
)

const (
	revSize = 13
	timeAt  = revSize
	flagsAt = timeAt + 4
	dataAt  = flagsAt + 1
	// dataSize is how much of the tree's hash is kept. It is only compared, to notice holes.
	dataSize = 16
)

// A Head is an account's last accepted commit. The zero Head is an account not seen yet.
type Head struct {
	Rev   string
	At    time.Time // when it was accepted
	Reset bool      // it came as a sync
	data  []byte    // nil if commits since then may have gone by unread
}

// Load returns an account's head.
func Load(tx *store.Tx, did string) Head {
	b := tx.Get(store.Accounts, did)
	if b == nil {
		return Head{}
	}
	return Head{
		Rev: string(b[:revSize]), At: time.Unix(int64(binary.BigEndian.Uint32(b[timeAt:])), 0),
		Reset: b[flagsAt] == 1, data: append([]byte(nil), b[dataAt:]...),
	}
}

// Save records a head. Its Rev must be a TID, and tree is the CID of its tree, or nil.
func Save(tx *store.Tx, did string, h Head, tree []byte) {
	b := make([]byte, dataAt, dataAt+dataSize)
	copy(b, h.Rev)
	binary.BigEndian.PutUint32(b[timeAt:], uint32(h.At.Unix()))
	if h.Reset {
		b[flagsAt] = 1
	}
	tx.Put(store.Accounts, did, append(b, tree[max(len(tree)-dataSize, 0):]...))
}

// Unlink keeps an account's rev but forgets its tree. While nobody named the account, hookd read only some
// of its commits, so the next one need not follow the last.
func Unlink(tx *store.Tx, did string) {
	if h := Load(tx, did); h.Linked() {
		Save(tx, did, h, nil)
	}
}

// Linked reports whether the head's tree is known.
func (h Head) Linked() bool { return h.data != nil }

// HasTree reports whether the head's tree has this CID.
func (h Head) HasTree(tree []byte) bool { return h.Linked() && bytes.HasSuffix(tree, h.data) }

// A Hole is a stretch of a named account's commits that hookd may not have seen.
type Hole struct {
	DID      string
	After    string    // the last rev before it; empty if none is known
	Through  string    // a rev at which the repository holds all that was missed
	From, To time.Time // when the commits on either side were read; From is zero if After is empty
	Certain  bool      // false if it is only that nothing is known of the account before Through
	Unread   bool      // commits since After may have gone by because nobody then wanted them
}
