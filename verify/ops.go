package verify

import (
	"bytes"
	"errors"
	"slices"

	"github.com/hookd/hookd/internal/atproto/dagcbor"
)

const (
	actionCreate = "create"
	actionUpdate = "update"
	actionDelete = "delete"
)

// An Op is a change to one record.
type Op struct {
	Action string // create, update or delete
	Path   []byte // collection/rkey
	CID    []byte // the new record; nil for a delete
	Prev   []byte // the CID before the commit, or nil if not known; it is proved only in a Complete result
	Record []byte // set in a Result: the block that CID names, or nil if it was not sent
}

// fold returns the net effect of ops on each path, in the order in which the paths first appear,
// and how many had an unknown action.
func fold(ops []Op) (folded []Op, unknown int) {
	folded = make([]Op, 0, len(ops))
	for _, op := range ops {
		if op.Action != actionCreate && op.Action != actionUpdate && op.Action != actionDelete {
			unknown++
			continue
		}
		if op.Action == actionDelete {
			op.CID = nil
		}
		if op.Action == actionCreate || !dagcbor.IsCID(op.Prev) {
			op.Prev = nil
		}
		i := slices.IndexFunc(folded, func(earlier Op) bool { return bytes.Equal(earlier.Path, op.Path) })
		if i < 0 {
			folded = append(folded, Op{Action: op.Action, Path: op.Path, CID: op.CID, Prev: op.Prev})
			continue
		}
		existed, exists := folded[i].Action != actionCreate, op.Action != actionDelete
		folded[i].CID = op.CID
		switch {
		case existed && exists:
			folded[i].Action = actionUpdate
		case existed:
			folded[i].Action = actionDelete
		case !exists:
			folded = slices.Delete(folded, i, i+1)
		}
	}
	return folded, unknown
}

// prove returns the operations that the tree confirms and those that it lacks the nodes to judge, with
// their records. It leaves out those that the tree contradicts, and those that no tree could confirm.
func (t *tree) prove(ops []Op) (proved, unproved []Op, err error) {
	proved = ops[:0]
	for _, op := range ops {
		value, err := t.get(op.Path)
		switch {
		case len(op.Path) == 0, len(op.Path) > maxPathSize:
		case errors.Is(err, errAbsent):
			if op.Action == actionDelete || dagcbor.IsCID(op.CID) {
				op.Record = t.blocks.get(op.CID)
				unproved = append(unproved, op)
			}
		case err != nil:
			return nil, nil, err
		case op.Action == actionDelete:
			if value == nil {
				proved = append(proved, op)
			}
		case dagcbor.IsCID(value) && bytes.Equal(value, op.CID):
			op.Record = t.blocks.get(value)
			proved = append(proved, op)
		}
	}
	return proved, unproved, nil
}

// invert undoes proved operations and compares the root that it reaches with prevData.
// If both results are false, it lacked a node or a previous value and can say nothing.
func (t *tree) invert(ops []Op, prevData []byte) (complete, hidden bool) {
	// Old values are restored before creates are removed, because a removal can bring nodes that were
	// not sent onto the path to another key.
	var updateLacksPrev, deleteLacksPrev bool
	for _, op := range ops {
		switch {
		case op.Prev != nil:
			if t.put(op.Path, op.Prev) != nil {
				return false, false
			}
		case op.Action == actionUpdate:
			updateLacksPrev = true
		case op.Action == actionDelete:
			deleteLacksPrev = true
		}
	}
	for _, op := range ops {
		if op.Action == actionCreate {
			var err error
			if t.root, err = t.remove(t.root, op.Path); err != nil {
				return false, false
			}
		}
	}
	root, certain := t.rootCID()
	reached := bytes.Equal(root, prevData)
	if updateLacksPrev || deleteLacksPrev {
		// If the other operations alone lead back to prevData, the deleted record was never there.
		return false, reached && deleteLacksPrev
	}
	return reached, certain && !reached
}
