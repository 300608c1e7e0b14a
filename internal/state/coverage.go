package state

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hookd/hookd/store"
)

// Coverage says which of an account's commits a subscription has had as history, and so does not need live.
type Coverage struct {
	Rev     string         // History includes every commit up to this one. It is empty if there has been no history.
	Deleted bool           // The subscription has since been told that the account was deleted.
	Left    bool           // It has been told that the account left a set. It may have live records from before that.
	Source  string         // This is the backfill's source, and empty after a repair.
	Parts   []CoveragePart // These are in order of path.
}

// A CoveragePart gives another rev to the paths after one. A download may have resumed there, or been cancelled.
type CoveragePart struct{ After, Rev string }

// RevAt returns the last commit that history includes for a record.
func (c Coverage) RevAt(path string) string {
	for _, part := range slices.Backward(c.Parts) {
		if path > part.After {
			return part.Rev
		}
	}
	return c.Rev
}

// SetRevAfter gives another rev to the paths after one, which is no earlier than those given before.
func (c *Coverage) SetRevAfter(path, rev string) {
	c.Parts = append(slices.DeleteFunc(c.Parts, func(part CoveragePart) bool { return part.After == path }), CoveragePart{path, rev})
}

// Extend makes history include every commit up to a rev, and reports whether it did not already.
func (c *Coverage) Extend(rev string) (changed bool) {
	if rev > c.Rev {
		*c, changed = Coverage{Rev: rev, Parts: c.Parts}, true
	}
	for i, part := range c.Parts {
		c.Parts[i].Rev, changed = max(part.Rev, rev), changed || rev > part.Rev
	}
	return changed
}

// A Coverage is stored as words: Rev with these suffixes for Deleted and Left, Source, and the fields of each part.
const deletedSuffix, leftSuffix = "!", "<"

// Coverage returns a scope's coverage.
func (v *View) Coverage(s Scope) (c Coverage) {
	if v.coverageDID != s.DID {
		v.coverageDID, v.coverageMarks = s.DID, v.tx.Marks(store.HistoryEnd, s.DID)
	}
	i, found := slices.BinarySearchFunc(v.coverageMarks, s.Subscription, func(m store.Mark, n uint64) int { return cmp.Compare(m.Queue, n) })
	if !found {
		return c
	}
	first, rest, _ := strings.Cut(v.coverageMarks[i].Note, " ")
	first, c.Left = strings.CutSuffix(first, leftSuffix)
	c.Rev, c.Deleted = strings.CutSuffix(first, deletedSuffix)
	for c.Source, rest, _ = strings.Cut(rest, " "); rest != ""; {
		var part CoveragePart
		part.After, rest, _ = strings.Cut(rest, " ")
		part.Rev, rest, _ = strings.Cut(rest, " ")
		c.Parts = append(c.Parts, part)
	}
	return c
}

// SetCoverage stores a scope's coverage.
func (c *Change) SetCoverage(s Scope, coverage Coverage) {
	words := []string{coverage.Rev, coverage.Source}
	if coverage.Deleted {
		words[0] += deletedSuffix
	}
	if coverage.Left {
		words[0] += leftSuffix
	}
	for _, part := range coverage.Parts {
		words = append(words, part.After, part.Rev)
	}
	c.tx.Mark(store.HistoryEnd, s.DID, store.Mark{Queue: s.Subscription, Note: strings.Join(words, " ")})
	c.coverageDID, c.coverageMarks = "", nil
}
