package fault

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
	"github.com/hookd/hookd/test/internal/harness"
)

func TestSetsMatchTheirModelAcrossKills(t *testing.T) {
	t.Parallel()
	for n := range *seeds {
		for _, source := range []string{"firehose", "jetstream"} {
			t.Run(fmt.Sprintf("%s/seed=%d", source, *seed+n), func(t *testing.T) {
				t.Parallel()
				s := newSetScript(newWipedWorld(t, simnet.Options{Seed: *seed + n}, "--source", source))
				for range 6 {
					s.runUntilKill()
				}
				s.check(true)
				if source == "firehose" { // Jetstream has no chain that would show a missed commit.
					s.missChanges()
					s.check(false)
				}
			})
		}
	}
}

// A setScript changes a list, an account's follows and an owner's set while their members write, and kills hookd.
type setScript struct {
	*world
	accounts []*simnet.Account
	sets     []*setModel
	posts    map[string][]simnet.Written // by DID, those that may be changed
	written  int

	control         *simnet.Account // Its posts show how far hookd has read.
	controlReceiver *simnet.Receiver
}

func newSetScript(w *world) *setScript {
	s := &setScript{world: w, accounts: w.network.NewAccounts(6), control: w.network.NewAccount(""), posts: map[string][]simnet.Written{}}
	curator, bot := w.network.NewAccount(""), w.network.NewAccount("")
	list := curator.Write(simnet.List("friends"))
	s.sets = []*setModel{
		newSetModel(list.URI, curator, func(did string) simnet.Op { return simnet.ListItem(list, did) }),
		newSetModel("follows:"+bot.DID, bot, simnet.Follow),
		newSetModel("set:team", nil, nil),
	}
	s.callSets(http.MethodPut, "team", harness.Object{"members": []string{}})
	for _, a := range s.accounts {
		a.Fill(w.random.IntN(40), func(int) simnet.Op { return simnet.Post("history") })
		s.change(pick(w, s.sets), a)
	}
	s.controlReceiver = w.subscribe("control", match.Filter{DIDs: []string{s.control.DID}}, nil, nil)
	s.awaitCaughtUp()
	w.network.PDS.Delay(20 * time.Millisecond)
	for i, set := range s.sets {
		filter := match.Filter{DIDsIn: []string{set.name}, Collections: []string{simnet.Posts}}
		set.live = w.subscribe(fmt.Sprint("live ", i), filter, nil, nil)
		set.mirror = w.subscribe(fmt.Sprint("mirror ", i), filter, &wire.BackfillRequest{}, nil)
		set.begin()
	}
	return s
}

func (s *setScript) callSets(method, path string, body harness.Object) {
	harness.Call[wire.Set](s.T, method, s.api().URL+"/v1/sets/"+path, harness.Bearer(adminToken), body)
}

func (s *setScript) runUntilKill() {
	pick(s.world, []func(){func() {}, s.awaitCaughtUp})()
	s.network.PLC.Delay(pick(s.world, []time.Duration{0, 100 * time.Millisecond}))
	for range 1 + s.random.IntN(40) {
		s.step(s.sets)
		s.sleepRandom(pick(s.world, []time.Duration{time.Microsecond, 30 * time.Millisecond}))
	}
	s.kill()
	for range s.random.IntN(20) {
		s.step(s.sets[:2]) // The third needs hookd's API.
	}
	s.network.Relay.InclusiveCursors(s.oneIn(2))
	s.start()
}

func (s *setScript) step(changeable []*setModel) {
	a := pick(s.world, s.accounts)
	switch roll := s.random.IntN(100); {
	case roll < 3: // hookd has no key for a new account, so its writes wait while the sets change.
		s.accounts[s.random.IntN(len(s.accounts))] = s.network.NewAccount("")
	case roll < 6:
		a.EmitIdentity()
	case roll < 12:
		a.Write(s.sets[0].item(a.DID)) // Only the curator's items count.
	case roll < 60:
		s.write(a)
		s.change(pick(s.world, changeable), a)
	}
	s.write(a)
}

// write creates, updates or deletes a post.
func (s *setScript) write(a *simnet.Account) {
	s.written++
	op, posts := simnet.Post(fmt.Sprint(s.written)), s.posts[a.DID]
	if last := len(posts) - 1; last >= 0 && s.oneIn(3) {
		op, s.posts[a.DID] = pick(s.world, []simnet.Op{posts[last].Delete(), posts[last].Update(op.Record)}), posts[:last]
	}
	written := a.Write(op)
	if written.Action != "delete" {
		s.posts[a.DID] = append(s.posts[a.DID], written)
	}
	for _, set := range s.sets {
		set.noteWrite(written)
	}
}

// change gives an account one item more or one fewer. It may come to have two.
func (s *setScript) change(set *setModel, a *simnet.Account) {
	items := set.items[a.DID]
	switch {
	case set.owner == nil && len(items) == 0:
		s.callSets(http.MethodPost, "team/members", harness.Object{"add": []string{a.DID}})
		set.setItems(a.DID, make([]simnet.Written, 1))
	case set.owner == nil:
		s.callSets(http.MethodPost, "team/members", harness.Object{"remove": []string{a.DID}})
		set.setItems(a.DID, nil)
	case len(items) == 0 || len(items) == 1 && s.oneIn(4):
		set.setItems(a.DID, append(items, set.owner.Write(set.item(a.DID))))
	default:
		set.owner.Write(items[0].Delete())
		set.setItems(a.DID, items[1:])
	}
}

// missChanges changes the sets in commits that the relay never has, forges another, and kills hookd as it repairs them.
func (s *setScript) missChanges() {
	for _, set := range s.sets[:2] {
		set.owner.Write(simnet.Post("hookd has read this"))
		for _, a := range s.accounts {
			if items := set.items[a.DID]; len(items) == 0 {
				set.setItems(a.DID, set.owner.Withhold(set.item(a.DID)).Writes)
			} else {
				set.owner.Withhold(items[0].Delete())
				set.setItems(a.DID, items[1:])
			}
		}
		forgery := pick(s.world, []simnet.Forgery{simnet.WrongKey, simnet.AlteredRecord, simnet.InventedOp})
		set.owner.Forge(forgery, set.item(s.control.DID))
		set.owner.Write(simnet.Post("this shows the gap"))
		set.owesGap = true
	}
	s.sleepRandom(100 * time.Millisecond)
	s.kill()
	s.start()
}

// awaitCaughtUp returns once hookd has read all that the relay has.
func (s *setScript) awaitCaughtUp() {
	var sent []string
	s.await(func() string {
		if slices.ContainsFunc(s.controlReceiver.Events(), func(e simnet.Event) bool { return slices.Contains(sent, e.Commit.URI) }) {
			return ""
		}
		sent = append(sent, s.control.Write(simnet.Post("control")).URI)
		return "hookd delivers nothing new"
	})
	for _, set := range s.sets {
		set.noteAllRead()
	}
}

// check waits until every receiver has what the model says. If inPlace is set, each change must have taken effect at
// its place in the stream.
func (s *setScript) check(inPlace bool) {
	s.awaitCaughtUp()
	s.await(func() string {
		if status := s.status(); status.Queued > 0 || status.Waiting > 0 {
			return fmt.Sprintf("%d events are queued, and %d wait for a key", status.Queued, status.Waiting)
		}
		var problems []string
		for i, set := range s.sets {
			stats := s.subscription(fmt.Sprint("mirror ", i)).Stats
			want := wire.SetStats{Set: set.name, State: wire.SetReady, Members: int64(len(set.items))}
			if stats.Sets[0] != want || stats.Backfill.State != wire.BackfillDone {
				problems = append(problems, fmt.Sprintf("the set is %+v, want %+v; its backfill is at %+v", stats.Sets[0], want, *stats.Backfill))
			}
			problems = append(problems, set.problems(s.network, inPlace)...)
		}
		return summary(problems)
	})
}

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
		events := firstArrivals(receiver.Events())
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
