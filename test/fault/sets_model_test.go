package fault

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hookd/hookd/internal/simnet"
)

// A setModel is all that has happened to one set, from which follows what its two subscribers must get.
type setModel struct {
	name  string
	owner *simnet.Account // This is nil for a set that is changed through the API.
	item  func(did string) simnet.Op
	items map[string][]simnet.Written // by member

	live, mirror *simnet.Receiver // The second has a backfill.
	firstMembers []string
	history      map[string][]*setFact // by DID, since the subscriptions began
	owesGap      bool
}

// A setFact is an account's write, or its joining or leaving the set.
type setFact struct {
	what   string
	owed   bool
	unsure bool // The API changed the account's membership before hookd was known to have read the write.
	read   bool
}

func newSetModel(name string, owner *simnet.Account, item func(string) simnet.Op) *setModel {
	return &setModel{name: name, owner: owner, item: item, items: map[string][]simnet.Written{}, history: map[string][]*setFact{}}
}

func (m *setModel) begin() {
	m.firstMembers = slices.Collect(maps.Keys(m.items))
	clear(m.history)
}

func memberFact(active bool) string { return map[bool]string{true: "joined", false: "left"}[active] }

func (m *setModel) setItems(did string, items []simnet.Written) {
	if isMember := len(items) > 0; isMember != (len(m.items[did]) > 0) {
		for _, f := range m.history[did] {
			f.unsure = f.unsure || m.owner == nil && !f.read
		}
		m.history[did] = append(m.history[did], &setFact{what: memberFact(isMember), owed: true, read: true})
	}
	if m.items[did] = items; len(items) == 0 {
		delete(m.items, did)
	}
}

func (m *setModel) noteWrite(w simnet.Written) {
	m.history[w.DID] = append(m.history[w.DID], &setFact{what: w.Action + "@" + w.Rev, owed: len(m.items[w.DID]) > 0})
}

func (m *setModel) noteAllRead() {
	for _, facts := range m.history {
		for _, f := range facts {
			f.read = true
		}
	}
}

func (m *setModel) problems(network *simnet.Network, inPlace bool) (problems []string) {
	for name, receiver := range map[string]*simnet.Receiver{"live": m.live, "mirror": m.mirror} {
		events := simnet.FirstArrivals(receiver.Events())
		found := m.wrongMembership(events)
		if inPlace {
			found = append(found, m.wrongPlaces(events, receiver == m.mirror)...)
		}
		if receiver == m.mirror {
			found = append(found, m.wrongCopy(events, network)...)
		}
		for _, problem := range found {
			problems = append(problems, fmt.Sprintf("%s of %s: %s", name, m.name, problem))
		}
	}
	slices.Sort(problems)
	return problems
}

// wrongMembership follows the member events, and checks that only members' records come between them.
func (m *setModel) wrongMembership(events []simnet.Event) (problems []string) {
	members := map[string]bool{}
	for _, did := range m.firstMembers {
		members[did] = true
	}
	var toldLate bool
	for _, e := range events {
		switch {
		case e.Kind == "member" && (e.Member.Set != m.name || e.Member.Active == members[e.DID]):
			problems = append(problems, fmt.Sprintf("%+v is no news of %s", e.Member, e.DID))
		case e.Kind == "member":
			members[e.DID] = e.Member.Active
		case e.Kind == "commit" && !members[e.DID]:
			problems = append(problems, fmt.Sprintf("%s@%s (live: %v) came while %s was no member", e.Commit.Operation, e.Commit.Rev, e.Live, e.DID))
		case e.Kind == "gap" && e.Gap.Reason == "loading" && m.owesGap:
			toldLate = true
		case e.Kind == "gap":
			problems = append(problems, fmt.Sprintf("nothing calls for the gap %+v of %q", e.Gap, e.DID))
		}
	}
	maps.DeleteFunc(members, func(_ string, active bool) bool { return !active })
	if got, want := slices.Sorted(maps.Keys(members)), slices.Sorted(maps.Keys(m.items)); !slices.Equal(got, want) {
		problems = append(problems, fmt.Sprintf("the member events add up to %v, want %v", got, want))
	}
	if m.owesGap && !toldLate {
		problems = append(problems, "no gap says that the set changed late")
	}
	return problems
}

// wrongPlaces compares each account's live events with its history. A backfill may stand in for writes.
func (m *setModel) wrongPlaces(events []simnet.Event, backfills bool) (problems []string) {
	got := map[string][]string{}
	for _, e := range events {
		switch {
		case e.Kind == "member":
			got[e.DID] = append(got[e.DID], memberFact(e.Member.Active))
		case e.Kind == "commit" && (e.Live || !backfills):
			got[e.DID] = append(got[e.DID], e.Commit.Operation+"@"+e.Commit.Rev)
		}
	}
	for did, facts := range m.history {
		var want []string
		for _, f := range facts {
			isWrite := strings.Contains(f.what, "@")
			switch {
			case f.unsure:
				got[did] = slices.DeleteFunc(got[did], func(what string) bool { return what == f.what })
			case f.owed && (!backfills || !isWrite || slices.Contains(got[did], f.what)):
				want = append(want, f.what)
			}
		}
		if !slices.Equal(got[did], want) {
			got := got[did]
			for len(got) > 0 && len(want) > 0 && got[0] == want[0] {
				got, want = got[1:], want[1:]
			}
			problems = append(problems, fmt.Sprintf("%s goes on with %v, want %v", did, got[:min(len(got), 4)], want[:min(len(want), 4)]))
		}
	}
	return problems
}

// wrongCopy checks the members' records, both for a receiver that keeps those of an account that leaves, and for one that drops them.
func (m *setModel) wrongCopy(events []simnet.Event, network *simnet.Network) (problems []string) {
	for did := range m.items {
		want := simnet.Holdings(network.Account(did))
		maps.DeleteFunc(want, func(uri, _ string) bool { return !strings.Contains(uri, simnet.Posts) })
		own := slices.DeleteFunc(slices.Clone(events), func(e simnet.Event) bool { return e.DID != did })
		sinceJoining := own
		for i, e := range own {
			if e.Kind == "member" {
				sinceJoining = own[i:]
			}
		}
		if kept, dropped := simnet.Fold(own), simnet.Fold(sinceJoining); !maps.Equal(kept, want) || !maps.Equal(dropped, want) {
			problems = append(problems, fmt.Sprintf("%s has %d posts, which differ from the %d in all its events or the %d since it joined", did, len(want), len(kept), len(dropped)))
		}
	}
	return problems
}
