package engine

import (
	"fmt"
	"testing"

	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/match"
	"github.com/hookd/hookd/subscribe"
)

// BenchmarkUnwantedCommit has many authors, so that the set's table is not all in the processor's cache.
func BenchmarkUnwantedCommit(b *testing.B) {
	dids := make([]string, 1_100_000)
	for i := range dids {
		dids[i] = fmt.Sprintf("did:plc:%024d", i)
	}
	authors, members := dids[:100_000], dids[100_000:]
	run := func(b *testing.B, w *world) {
		f, scratch := &subscribe.Frame{Ops: []subscribe.Op{{Action: event.Create, Collection: []byte(simnet.Likes)}}}, new(match.Event)
		for i := 0; b.Loop(); i++ {
			if f.DID = append(f.DID[:0], authors[i%len(authors)]...); w.WantsCommit(f, scratch) {
				b.Fatalf("%s is wanted", f.DID)
			}
		}
	}
	b.Run("ten dids", func(b *testing.B) {
		w := newWorld(b, b.TempDir())
		w.subscribe(nil, from(members[:10]...))
		run(b, w)
	})
	b.Run("a set of a million", func(b *testing.B) {
		w := newWorld(b, b.TempDir())
		_, err := w.PutSet(Owner{Name: subscription.Admin}, "all", nil)
		w.must(err)
		set := w.registry.Sets.All()[0]
		for _, did := range members { // The question never reaches the disk, so they are not written.
			w.registry.Sets.AddMember(set.ID, did)
		}
		w.subscribe(nil, match.Filter{DIDsIn: []string{"set:all"}})
		run(b, w)
	})
}
