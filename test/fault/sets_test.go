package fault

import (
	"fmt"
	"net/http"
	"slices"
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
