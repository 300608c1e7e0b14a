package verify

import "fmt"

// Paths may share a record, so a small CAR can describe a huge repository. A walk reads at most
// maxExpansion times the CAR's size, plus expansionAllowance bytes.
const (
	maxExpansion       = 32
	expansionAllowance = 64 << 20
)

// Walk visits, in order, the records whose paths sort after the one given, and checks the structure
// of the tree as it goes. It seeks to its start, so a long walk can be made in steps.
//
// Nodes and records that the CAR lacks, as one fetched with `since` does, are passed over and counted
// in missing. Paths are as signed: their syntax is not checked. cid and record are valid only during
// visit. An error from visit ends the walk and is returned as it is. Walks may run concurrently.
func (r *Repo) Walk(after string, visit func(path string, cid, record []byte) error) (missing int, err error) {
	w := walker{repo: r, after: after, visit: visit, budget: maxExpansion*r.size + expansionAllowance}
	err = w.walk(&node{cid: r.Data, height: unknownHeight}, &layer{})
	return w.missing, err
}

type walker struct {
	repo    *Repo
	after   string
	visit   func(path string, cid, record []byte) error
	missing int
	budget  int64 // bytes that may still be read
	record  []byte
}

// A layer holds the one node that a walk has open at some depth.
type layer struct {
	block []byte
	arena arena
	below *layer
}

func (w *walker) walk(n *node, at *layer) error {
	if n == nil || (n.before != nil && string(n.before) <= w.after) {
		return nil
	}
	block, err := w.read(n.cid, &at.block)
	if block == nil {
		return err
	}
	at.arena.reset()
	if err := at.arena.decode(n, block); err != nil {
		return err
	}
	if at.below == nil {
		at.below = &layer{}
	}
	if err := w.walk(n.left, at.below); err != nil {
		return err
	}
	for _, e := range n.entries {
		if err := w.visitEntry(e); err != nil {
			return err
		}
		if err := w.walk(e.right, at.below); err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) visitEntry(e entry) error {
	if string(e.key) <= w.after {
		return nil
	}
	record, err := w.read(e.value, &w.record)
	if record == nil {
		return err
	}
	return w.visit(string(e.key), e.value, record)
}

func (w *walker) read(cid []byte, buf *[]byte) ([]byte, error) {
	block, err := w.repo.read(cid, buf)
	if err != nil {
		return nil, err
	}
	if block == nil {
		w.missing++
	}
	w.budget -= int64(len(block))
	if w.budget < 0 {
		return nil, fmt.Errorf("%w: shared blocks expand to more than %d times the CAR's size", errTooLarge, maxExpansion)
	}
	return block, nil
}
