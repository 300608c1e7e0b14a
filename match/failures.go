package match

import (
	"hash/maphash"
	"sync/atomic"
)

// failures counts the events on which a set's expressions failed. One event may be tried several times,
// before and after it is verified, so the latest are remembered and not counted again.
type failures struct {
	count  atomic.Uint64
	recent [64]atomic.Uint64
}

var fingerprintSeed = maphash.MakeSeed()

func (f *failures) add(e *Event) {
	var h maphash.Hash
	h.SetSeed(fingerprintSeed)
	h.WriteString(e.Kind)
	for _, part := range [][]byte{e.DID, e.Time, e.Rev, e.Collection, e.RKey, e.CID} {
		h.Write(part)
	}
	if e.Label != nil {
		maphash.WriteComparable(&h, *e.Label)
	}
	if fingerprint := h.Sum64(); f.recent[fingerprint%uint64(len(f.recent))].Swap(fingerprint) != fingerprint {
		f.count.Add(1)
	}
}
