package cluster

import (
	"maps"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
)

// partitionOf keeps a guest's subscriptions together, because they share one rate limit.
func partitionOf(s *subscription.Subscription) uint8 {
	if s.Guest {
		return uint8(xxh3.HashString(s.Owner) % state.Partitions)
	}
	return uint8(s.Number % state.Partitions)
}

// nodeFor returns the node that is delivering a subscription, or "" if there is none.
func nodeFor(shares *state.Shares, s *subscription.Subscription) string {
	if node, kept := shares.Kept[s.Number]; kept {
		return node
	}
	return shares.Partitions[partitionOf(s)].Node
}

func hasNode(shares *state.Shares, id string) bool {
	return slices.ContainsFunc(shares.Nodes, func(n state.Node) bool { return n.ID == id })
}

// stayingNodes lists those that are not stopping.
func stayingNodes(shares *state.Shares) (ids []string) {
	for _, n := range shares.Nodes {
		if !n.Leaving {
			ids = append(ids, n.ID)
		}
	}
	return ids
}

// dueTo returns the node that a partition should go to. Neighbours go to different nodes, so that even a few
// subscriptions are spread evenly.
func dueTo(staying []string, partition int) string {
	if len(staying) == 0 {
		return ""
	}
	return staying[partition%len(staying)]
}

// applyMove returns new shares. A partition changes hands only when its node has released it or has expired.
func applyMove(before *state.Shares, node string, m *move) *state.Shares {
	if !m.Join && !hasNode(before, node) {
		return before
	}
	s := *before
	s.Nodes, s.Kept = slices.Clone(s.Nodes), map[uint64]string{}
	maps.Copy(s.Kept, before.Kept)
	switch i := slices.IndexFunc(s.Nodes, func(n state.Node) bool { return n.ID == node }); {
	case i < 0:
		s.Nodes = append(s.Nodes, state.Node{ID: node})
	case m.Leave:
		s.Nodes[i].Leaving = true
	case m.Expired:
		s.Nodes = slices.Delete(s.Nodes, i, i+1)
	}
	for _, number := range m.Kept {
		s.Kept[number] = node
	}
	maps.DeleteFunc(s.Kept, func(number uint64, keeper string) bool {
		return keeper == node && (m.Expired || slices.Contains(m.Finished, number))
	})
	staying := stayingNodes(&s)
	for i, p := range s.Partitions {
		if p.Node == "" || p.Node == node && (m.Leave || m.Expired || slices.Contains(m.Released, i)) {
			s.Partitions[i] = state.Partition{Node: dueTo(staying, i), Turn: p.Turn + 1}
		}
	}
	return &s
}
