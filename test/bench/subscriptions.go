package main

import (
	"slices"
	"strconv"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
)

type subscription struct {
	dids      []string // nil is every commit
	set       string   // If this is given, it stands in place of dids, and only commits are asked for.
	stuck     bool     // its endpoint never answers
	maxEvents int
	source    string // of a snapshot, or empty for live events

	labeler    string // If this is given, only its labels are asked for.
	pastLabels bool

	include     []string
	concurrency int
}

func (s subscription) request(receiver string, i int) object {
	filter := match.Filter{DIDs: s.dids}
	if s.set != "" {
		filter = match.Filter{DIDsIn: []string{s.set}}
	}
	if filter.DIDs == nil {
		filter.Kinds = []string{"commit"}
	}
	if s.labeler != "" {
		filter = match.Filter{Kinds: []string{"label"}, Labelers: []string{s.labeler}}
	}
	if s.stuck {
		receiver += stuckPath
	}
	request := object{"url": receiver + "/" + strconv.Itoa(i), "filters": []match.Filter{filter}}
	if s.maxEvents > 0 {
		request["batch"] = object{"maxEvents": s.maxEvents}
	}
	if s.include != nil {
		request["include"] = s.include
	}
	if s.concurrency > 0 {
		request["delivery"] = object{"concurrency": s.concurrency}
	}
	if s.source != "" {
		request["backfill"] = wire.Backfill{Source: s.source, Snapshot: true}
	}
	if s.pastLabels {
		request["backfill"] = wire.Backfill{Labels: true}
	}
	return request
}

func everything(count int) func([]*simnet.Account) []subscription {
	return func([]*simnet.Account) []subscription { return make([]subscription, count) }
}

// withContext is everything, with the author and links of each event.
func withContext(count int) func([]*simnet.Account) []subscription {
	return func(accounts []*simnet.Account) []subscription {
		subs := everything(count)(accounts)
		for i := range subs {
			subs[i].include = []string{"author", "links"}
		}
		return subs
	}
}

func inParallel(concurrency int) func([]*simnet.Account) []subscription {
	return func([]*simnet.Account) []subscription { return []subscription{{concurrency: concurrency}} }
}

func fewAccounts(accounts []*simnet.Account) []subscription {
	return []subscription{{dids: didsOf(accounts[:max(len(accounts)/200, 1)]...)}}
}

func oneEach(accounts []*simnet.Account) (subs []subscription) {
	for _, a := range accounts {
		subs = append(subs, subscription{dids: didsOf(a)})
	}
	return subs
}

func hundredEach(accounts []*simnet.Account) []subscription {
	return slices.Repeat(oneEach(accounts), 100)
}

func fanout(accounts []*simnet.Account) (subs []subscription) {
	for round := 1; round <= 5; round++ {
		distance := max(len(accounts)*round/11, round) // Accounts take turns, so the commits of near ones would share a request.
		for i, a := range accounts {
			subs = append(subs, subscription{dids: didsOf(a, accounts[(i+distance)%len(accounts)]), stuck: (i+round)%10 == 0})
		}
	}
	return subs
}

func didsOf(accounts ...*simnet.Account) (dids []string) {
	for _, a := range accounts {
		dids = append(dids, a.DID)
	}
	return dids
}
