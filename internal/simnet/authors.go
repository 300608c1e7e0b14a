package simnet

import (
	"maps"
	"net/http"
	"slices"
)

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
