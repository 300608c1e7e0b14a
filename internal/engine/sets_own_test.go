package engine

import (
	"fmt"
	"slices"
	"testing"

	"github.com/hookd/hookd/internal/sets"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/match"
)

func TestALargeChangeToASetIsFinishedAfterARestart(t *testing.T) {
	const size, moved = chunkEvents + 200, chunkEvents + 100
	w, owner := newWorld(t, t.TempDir()), Owner{Name: subscription.Admin}
	var dids []string
	for i := range size + moved {
		dids = append(dids, fmt.Sprintf("did:web:%05d.example", i))
	}
	holds := func(want []string) *sets.Set {
		t.Helper()
		set := w.registry.Sets.OwnedBy(owner.Name)[0]
		got, err := w.db.Members(set.ID, "", len(dids))
		w.must(err)
		if !slices.Equal(got, want) || set.Count != size || w.registry.Sets.Members() != size {
			t.Fatalf("%d members are stored, %d are counted and %d are in memory; want %d", len(got), set.Count, w.registry.Sets.Members(), size)
		}
		return set
	}
	_, err := w.PutSet(owner, "all", dids[:size])
	w.must(err)
	set := holds(dids[:size])
	number := w.subscribe(nil, match.Filter{DIDsIn: []string{"set:all"}})

	w.must(w.db.Update(func(c *state.Change) { w.must(w.changeOwnSet(c, owner, set, dids[size:], dids[:moved])) }))
	w.must(w.db.Update(func(c *state.Change) { w.writeMembers(c, c.TakePendingMembers()) }))
	w.restart()
	holds(dids[moved:])
	if queued := w.db.QueueStats(number).Queued; queued != 2*moved {
		t.Errorf("%d member events, want %d", queued, 2*moved)
	}
}
