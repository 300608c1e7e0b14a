package verify

import (
	"bytes"
	"fmt"
	"time"

	"github.com/hookd/hookd/internal/atproto/dagcbor"
	"github.com/hookd/hookd/internal/atproto/syntax"
)

const (
	maxOps      = 200
	maxRevAhead = 5 * time.Minute
	repoVersion = 3
)

// A Commit is what a #commit or #sync message claims.
type Commit struct {
	DID, Rev []byte
	CID      []byte // nil if the message names none
	PrevData []byte // the tree's root before the commit; nil if not given
	Blocks   []byte // a CAR whose first root is the commit
	Ops      []Op
}

// A Result is what a commit proves. Its byte slices point into the Commit's.
type Result struct {
	// Data is the root of the signed tree.
	Data []byte
	// Ops are the operations that the tree confirms, one for each path, in order.
	Ops []Op
	// Complete means that undoing Ops gives PrevData. PrevData is not signed either, so only a
	// caller that compares it with the Data of the commit before knows that nothing was left out.
	Complete bool
	// Refused counts the operations that the tree contradicts or cannot show.
	Refused int
	// Unproved are those of the refused operations that the tree cannot show, because a node on the way
	// to their path was not sent. They may be true or invented, and must not be delivered. A Record
	// here has the hash that its CID claims, but nothing shows that the account signed it.
	Unproved []Op
	// Hidden means that Ops are shown not to be the change from PrevData: some were left out or
	// invented. A commit that merely lacks a block or a previous value is not Hidden.
	Hidden bool
}

// A Verifier holds scratch memory, so it serves one goroutine at a time. Its zero value is ready.
type Verifier struct{ tree tree }

// Commit checks that key signed c, and works out which of its operations are true. The caller must
// still see that the rev is above the last one accepted. Every error is or wraps a [Rejection].
// The Result stays valid after further calls.
func (v *Verifier) Commit(c *Commit, key *Key, now time.Time) (Result, error) {
	t := &v.tree
	defer t.reset()
	if len(c.Ops) > maxOps {
		return Result{}, fmt.Errorf("%w: more than %d operations", errTooLarge, maxOps)
	}
	root, err := t.blocks.read(c.Blocks)
	if err != nil {
		return Result{}, err
	}
	signed, err := parseCommit(t.blocks.get(root))
	if err != nil {
		return Result{}, err
	}
	if (len(c.CID) > 0 && !bytes.Equal(c.CID, root)) || !bytes.Equal(c.Rev, signed.rev) {
		return Result{}, fmt.Errorf("%w: the message names another CID or rev", errCommitMismatch)
	}
	if err := signed.check(c.DID, key, now); err != nil {
		return Result{}, err
	}

	t.open(signed.data)
	folded, unknown := fold(c.Ops)
	result := Result{Data: signed.data}
	if result.Ops, result.Unproved, err = t.prove(folded); err != nil {
		return Result{}, err
	}
	result.Refused = unknown + len(folded) - len(result.Ops)
	if len(c.PrevData) > 0 {
		result.Complete, result.Hidden = t.invert(result.Ops, c.PrevData)
	}
	return result, nil
}

// A commitObject is the signed block at the top of a repository.
type commitObject struct {
	did, rev, data []byte
	fields         []field
}

func parseCommit(block []byte) (c commitObject, err error) {
	if block == nil {
		return c, fmt.Errorf("%w: the CAR lacks its first root", errCommit)
	}
	if c.fields, err = appendFields(make([]field, 0, 6), block); err != nil {
		return c, fmt.Errorf("%w: %w", errCommit, err)
	}
	var version int64
	for _, f := range c.fields {
		switch s := dagcbor.NewScanner(f.value); string(f.name) {
		case "did":
			c.did = s.Text()
		case "rev":
			c.rev = s.Text()
		case "data":
			c.data = s.Link()
		case "version":
			version = s.Int()
		}
	}
	if version != repoVersion || !syntax.IsDID(c.did) || !syntax.IsTID(c.rev) || !isObjectCID(c.data) {
		return c, fmt.Errorf("%w: not of version %d with a valid did, rev and data", errCommit, repoVersion)
	}
	return c, nil
}

// check verifies the signature last, because that is the slowest step and its failure costs the caller a look-up.
func (c *commitObject) check(did []byte, key *Key, now time.Time) error {
	switch {
	case !bytes.Equal(c.did, did):
		return fmt.Errorf("%w: the commit is another account's", errCommitMismatch)
	case syntax.TIDTime(c.rev).After(now.Add(maxRevAhead)):
		return errFutureRev
	case !key.signedFields(c.fields):
		return ErrSignature
	}
	return nil
}
