package simnet

import (
	"maps"
	"net/http"
	"slices"
)

// These collections make sets of accounts, as Follows does.
const (
	Lists        = "app.bsky.graph.list"
	ListItems    = "app.bsky.graph.listitem"
	StarterPacks = "app.bsky.graph.starterpack"
	Blocks       = "app.bsky.graph.block"
)

// List makes an empty list.
func List(name string) Op {
	return createNow(Lists, Record{"name": name, "purpose": "app.bsky.graph.defs#curatelist"})
}

// ListItem puts an account on a list.
func ListItem(list Written, did string) Op {
	return createNow(ListItems, Record{"list": list.URI, "subject": did})
}

// MemberEvent is the part of an Event that says that an account joined or left a set.
type MemberEvent struct {
	Set    string `json:"set"`
	Active bool   `json:"active"`
}

// listReposByCollection has pages of two, so that a test with a few accounts needs several.
func (n *Network) listReposByCollection(w http.ResponseWriter, r *http.Request) {
	const pageSize = 2
	collection := r.URL.Query().Get("collection")
	if !n.Authors.shouldServe(w, r, collection) {
		return
	}
	n.mu.RLock()
	dids := slices.Sorted(maps.Keys(n.accounts))
	n.mu.RUnlock()
	repos, cursor := []object{}, ""
	for _, did := range dids {
		inCollection := func(record Written) bool { return record.Collection == collection }
		if did <= r.URL.Query().Get("cursor") || !slices.ContainsFunc(n.Account(did).Records(), inCollection) {
			continue
		}
		if repos = append(repos, object{"did": did}); len(repos) == pageSize {
			cursor = did
			break
		}
	}
	writeJSON(w, http.StatusOK, object{"repos": repos, "cursor": cursor})
}
