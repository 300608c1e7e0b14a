package verify

import (
	"fmt"
	"time"
)

// Record checks an answer of com.atproto.sync.getRecord: that key signed its first root as a commit of did, and what
// that commit holds at path, which is a collection, a slash and a record key. The results point into car, and are nil if
// the commit is shown to hold nothing there. Every error is or wraps a [Rejection].
func Record(car []byte, did, path string, key *Key, now time.Time) (cid, record []byte, err error) {
	var t tree
	root, err := t.blocks.read(car)
	if err != nil {
		return nil, nil, err
	}
	signed, err := parseCommit(t.blocks.get(root))
	if err != nil {
		return nil, nil, err
	}
	if err := signed.check([]byte(did), key, now); err != nil {
		return nil, nil, err
	}
	t.open(signed.data)
	if cid, err = t.get([]byte(path)); err != nil {
		return nil, nil, fmt.Errorf("%w: the way to the record cannot be followed: %w", errTree, err)
	}
	if cid == nil {
		return nil, nil, nil
	}
	if record = t.blocks.get(cid); record == nil {
		return nil, nil, fmt.Errorf("%w: the CAR lacks the record", errCAR)
	}
	return cid, record, nil
}
