package simnet

import (
	"maps"
)

// FirstArrivals leaves out the events whose id came earlier, as a receiver should.
func FirstArrivals(events []Event) (first []Event) {
	seen := map[string]bool{}
	for _, e := range events {
		if !seen[e.ID] {
			seen[e.ID], first = true, append(first, e)
		}
	}
	return first
}

// Fold applies events in order, as a receiver that keeps records would, and returns each
// remaining record's CID by its URI. Compare it with Holdings.
func Fold(events []Event) map[string]string {
	accounts := map[string]map[string]string{}
	for _, e := range events {
		switch {
		case e.Kind == "sync", e.Kind == "account" && e.Account.Status == "deleted":
			delete(accounts, e.DID)
		case e.Kind != "commit":
		case e.Commit.Operation == "delete":
			delete(accounts[e.DID], e.Commit.URI)
		case accounts[e.DID] == nil:
			accounts[e.DID] = map[string]string{e.Commit.URI: e.Commit.CID}
		default:
			accounts[e.DID][e.Commit.URI] = e.Commit.CID
		}
	}
	all := map[string]string{}
	for _, records := range accounts {
		maps.Copy(all, records)
	}
	return all
}

// Holdings returns the CID, by URI, of every record that the accounts hold now.
func Holdings(accounts ...*Account) map[string]string {
	all := map[string]string{}
	for _, a := range accounts {
		for _, w := range a.Records() {
			all[w.URI] = w.CID
		}
	}
	return all
}
