package state

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/hookd/hookd/store"
)

// A head is stored as its rev, its time in seconds, a byte for FromSync, and the end of its tree's CID.
const (
	headTimeAt = 13
	headFlagAt = headTimeAt + 4
	headTreeAt = headFlagAt + 1
	// headTreeSize is enough of the CID to compare, which is all that it is used for.
	headTreeSize = 16
)

// A Head is the last commit that was accepted from an account. The zero Head is that of an account not seen yet.
type Head struct {
	Rev      string
	At       time.Time // when it was read
	FromSync bool      // it came from Jetstream as a sync event
	Tree     []byte    // its tree's CID, or the end of it; nil if later commits may have gone by unread
}

// HasTree reports whether the head's tree is known to have this CID.
func (h Head) HasTree(cid []byte) bool { return h.Tree != nil && bytes.HasSuffix(cid, h.Tree) }

// Head returns an account's head.
func (db *DB) Head(did string) (Head, error) {
	return get(db, func(v *View) Head { return v.Head(did) })
}

// Head returns an account's head.
func (v *View) Head(did string) Head {
	b := v.tx.Get(store.Accounts, did)
	if len(b) < headTreeAt {
		if b != nil {
			v.tx.Fail(fmt.Errorf("the head of %s is cut short", did))
		}
		return Head{}
	}
	return Head{
		Rev: string(b[:headTimeAt]), At: time.Unix(int64(binary.BigEndian.Uint32(b[headTimeAt:])), 0),
		FromSync: b[headFlagAt] == 1, Tree: append([]byte(nil), b[headTreeAt:]...),
	}
}

// SetHead records an account's head, whose Rev must be a TID.
func (c *Change) SetHead(did string, h Head) {
	b := make([]byte, headTreeAt, headTreeAt+headTreeSize)
	copy(b, h.Rev)
	binary.BigEndian.PutUint32(b[headTimeAt:], uint32(h.At.Unix()))
	if h.FromSync {
		b[headFlagAt] = 1
	}
	c.tx.Put(store.Accounts, did, append(b, h.Tree[max(len(h.Tree)-headTreeSize, 0):]...))
}
