package match

import (
	"hash/maphash"
	"sync/atomic"
)

// An errorCounter counts the events on which a set's expressions failed. One event may be evaluated
// several times, before and after it is verified, so the latest are remembered and not counted again.
type errorCounter struct {
	count  atomic.Uint64
	recent [64]atomic.Uint64 // fingerprints of events
}

var fingerprintSeed = maphash.MakeSeed()

func (c *errorCounter) add(e *Event) {
	var h maphash.Hash
	h.SetSeed(fingerprintSeed)
	h.WriteString(e.Kind)
	for _, part := range [][]byte{e.DID, e.Time, e.Rev, e.Collection, e.RKey, e.CID} {
		h.Write(part)
	}
	if e.Label != nil {
		maphash.WriteComparable(&h, *e.Label)
	}
	if fingerprint := h.Sum64(); c.recent[fingerprint%uint64(len(c.recent))].Swap(fingerprint) != fingerprint {
		c.count.Add(1)
	}
}
