package server

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
)

func postsIn(sets ...string) match.Filter {
	return match.Filter{DIDsIn: sets, Collections: []string{simnet.Posts}}
}

func (s *subscriber) setIs(state string, members int64) wire.SetStats {
	s.w.Helper()
	var stats wire.SetStats
	s.w.eventually(fmt.Sprint("the set is ", state, " with ", members), func() bool {
		stats = s.show().Stats.Sets[0]
		return stats.State == state && stats.Members == members
	})
	return stats
}

func (w *world) changeSet(method, path string, body any) {
	sent, _ := json.Marshal(body)
	w.fetch(method, w.server.URL()+"/v1/sets/"+path, sent)
}

// onBothSources runs a test with the relay, and with Jetstream in its place.
func onBothSources(t *testing.T, test func(*world)) {
	t.Parallel()
	for _, source := range []string{"relay", "jetstream"} {
		t.Run(source, func(t *testing.T) {
			w := newWorld(t)
			w.net.EnableJetstream(simnet.JetstreamOptions{})
			w.config.FromJetstream = source == "jetstream"
			test(w)
		})
	}
}

func TestAListChangesAtItsPlaceInTheStream(t *testing.T) {
	onBothSources(t, func(w *world) {
		owner, first, second, stranger := w.net.NewAccount("owner.test"), w.net.NewAccount(""), w.net.NewAccount(""), w.net.NewAccount("")
		list, other := owner.Write(simnet.List("friends")), owner.Write(simnet.List("others"))
		owner.Commit(simnet.ListItem(list, first.DID), simnet.ListItem(other, stranger.DID), simnet.ListItem(list, "nobody"))
		w.start()
		s := w.subscribe(nil, postsIn(" https://bsky.app/profile/Owner.test/lists/"+list.RKey+"/"))
		if stats := s.setIs("ready", 1); stats.Set != list.URI || !strings.HasPrefix(stats.Error, "1 of its items") {
			w.Errorf("stats %+v", stats)
		}
		first.Write(note("a", "x"))
		s.next("create a")

		w.net.PLC.Delay(200 * time.Millisecond) // The new member's posts wait for its key until it has left again.
		stranger.Write(simnet.ListItem(list, stranger.DID))
		stranger.Write(note("stranger", "x"))
		second.Write(note("before", "x"))
		item, again := owner.Write(simnet.ListItem(list, second.DID)), owner.Write(simnet.ListItem(list, second.DID))
		second.Write(note("b", "x"))
		owner.Write(item.Delete())
		second.Write(note("c", "x"))
		owner.Write(again.Delete())
		second.Write(note("after", "x"))
		_, err := s.WaitEvents(w.ctx, 5)
		w.must(err)
		w.stop()
		w.start()
		first.Write(note("end", "x"))
		got := s.next("member joined", "create b", "create c", "member left")
		if s.next("create end"); got[0].DID != second.DID || got[0].Member.Set != list.URI {
			w.Errorf("the first event is %+v", got[0])
		}
	})
}

func TestFollowsNarrowAndMatchSubjects(t *testing.T) {
	onBothSources(t, func(w *world) {
		bot, friend, stranger := w.net.NewAccount("bot.test"), w.net.NewAccount(""), w.net.NewAccount("")
		follow := bot.Write(simnet.Follow(friend.DID))
		w.start()
		others := w.subscribe(nil, match.Filter{Collections: []string{simnet.Posts}, DIDsNotIn: []string{"Follows: @bot.test"}})
		fans := w.subscribe(nil, match.Filter{Collections: []string{simnet.Follows}, SubjectsIn: []string{"follows:" + bot.DID}})
		friend.Write(note("friend", "x"))
		stranger.Write(note("a", "x"))
		others.next("create a")
		stranger.Write(simnet.Follow(bot.DID))
		fan := stranger.Write(simnet.Follow(friend.DID))
		fans.next("create " + fan.RKey)
		bot.Write(follow.Delete())
		friend.Write(note("b", "x"))
		others.next("create b")
		if sets := w.parts().registry.Sets.All(); len(sets) != 1 || w.net.PDS.Downloads(bot.DID) != 1 {
			w.Errorf("%d sets, and %d downloads", len(sets), w.net.PDS.Downloads(bot.DID))
		}
		others.delete()
		fans.setIs("ready", 0)
		fans.delete()
		w.eventually("the set has gone with its last user", func() bool { return w.parts().db.SetsSize() == 0 })
	})
}

func TestAStarterPackFollowsItsList(t *testing.T) {
	w := newWorld(t)
	owner, curator, alice, bob := w.net.NewAccount("owner.test"), w.net.NewAccount(""), w.net.NewAccount(""), w.net.NewAccount("")
	first, second := owner.Write(simnet.List("first")), curator.Write(simnet.List("second"))
	curator.Write(simnet.ListItem(second, bob.DID))
	pack := owner.Write(simnet.Create(simnet.StarterPacks, simnet.Record{"list": first.URI}))
	w.start()
	s := w.subscribe(nil, postsIn("https://bsky.app/starter-pack/owner.test/"+pack.RKey))
	s.ignore = "gap loading" // Such gaps come on their own schedule.
	owner.Write(simnet.ListItem(first, alice.DID))
	s.next("member joined")
	owner.Write(pack.Update(simnet.Record{"list": second.URI}))
	if got := s.next("member joined", "member left"); got[0].DID != bob.DID || got[1].DID != alice.DID {
		t.Errorf("events %+v", got)
	}
	curator.Write(second.Delete())
	s.next("member left")
	if stats := s.setIs("failed", 0); !strings.Contains(stats.Error, "does not exist") {
		t.Errorf("stats %+v", stats)
	}
}

func TestASetIsRepairedAfterAMissedCommit(t *testing.T) {
	w := newWorld(t)
	bot, alice, bob := w.net.NewAccount(""), w.net.NewAccount(""), w.net.NewAccount("")
	follow := bot.Write(simnet.Follow(alice.DID))
	w.start()
	s := w.subscribe(nil, postsIn("follows:"+bot.DID))
	bot.Withhold(follow.Delete(), simnet.Follow(bob.DID))
	bot.Write(simnet.Post("shows the gap"))
	s.next("member joined", "member left", "gap loading")
	alice.Write(note("a", "x"))
	s.next("create " + bob.Write(simnet.Post("seen")).RKey)
	missed := bob.Withhold(simnet.Post("missed")).Writes[0]
	s.next("gap chain", "create "+bob.Write(simnet.Post("seen")).RKey, "past create "+missed.RKey)
}

func TestASetOutlastsItsOwnersAbsenceButNotDeletion(t *testing.T) {
	w := newWorld(t)
	bot, alice := w.net.NewAccount(""), w.net.NewAccount("")
	bot.Write(simnet.Follow(alice.DID))
	w.start()
	s := w.subscribe(nil, postsIn("follows:"+bot.DID))
	bot.Deactivate()
	w.eventually("stats say so", func() bool { return s.setIs("ready", 1).Error != "" })
	bot.Activate()
	w.eventually("stats say no more", func() bool { return s.setIs("ready", 1).Error == "" })
	bot.Delete()
	s.next("member left")
	s.setIs("failed", 0)
}

func TestASetThatLoadsLateMatchesNothingAndThenSendsAGap(t *testing.T) {
	w := newWorld(t)
	bot, alice := w.net.NewAccount(""), w.net.NewAccount("")
	w.net.PDS.Fail(bot.DID, http.StatusServiceUnavailable)
	w.start()
	s, all := w.subscribe(nil, match.Filter{Collections: []string{simnet.Posts}, DIDsNotIn: []string{"blocks:" + bot.DID}}), w.subscribe(nil, allPosts)
	s.setIs("failed", 0)
	alice.Write(note("early", "x"))
	all.next("create early")
	w.stop()
	w.net.PDS.Fail(bot.DID, 0)
	w.start()
	s.next("gap loading")
	alice.Write(note("a", "x"))
	s.next("create a")
}

func TestALabelsSetHasItsPastAndFollowsItsLabeler(t *testing.T) {
	w := newWorld(t)
	mod, accounts := w.net.NewLabeler("mod.test"), w.net.NewAccounts(5)
	label := func(i int) simnet.Label { return simnet.Label{URI: accounts[i].DID, Val: "cool"} }
	withdrawn, lapsed, onPost, forged := label(1), label(2), label(3), label(4)
	withdrawn.Neg, lapsed.Exp, onPost.URI, forged.WrongKey = true, time.Now().Add(-time.Hour), accounts[3].Write(simnet.Post("x")).URI, true
	mod.Label(label(0), label(1), lapsed, onPost, forged)
	mod.Label(withdrawn)
	w.start()
	s := w.subscribe(nil, postsIn("label:cool@mod.test"))
	s.setIs("ready", 1)
	labelFor := func(lifetime time.Duration) {
		l := label(1)
		l.Exp = time.Now().Add(lifetime)
		mod.Label(l)
	}
	labelFor(time.Hour)
	s.next("member joined")
	accounts[1].Write(note("a", "x"))
	s.next("create a")
	labelFor(time.Second)
	s.next("member left")

	mod.Stream.Reset() // The labeler has lost its database.
	s.next("gap upstream")
	mod.Label(label(2))
	if got := s.next("member joined", "member left"); got[0].DID != accounts[2].DID || got[1].DID != accounts[0].DID {
		t.Errorf("events %+v", got)
	}
}

func TestAnOwnSetHoldsForEveryEventAfterTheAnswer(t *testing.T) {
	onBothSources(t, func(w *world) {
		alice, bob := w.net.NewAccount("alice.test"), w.net.NewAccount("")
		w.start()
		w.changeSet(http.MethodPut, "Team", wire.PutSetRequest{Members: []string{"@alice.test"}})
		s := w.subscribe(nil, postsIn("set:team"))
		alice.Write(note("a", "x"))
		s.next("create a")
		for range 2 {
			w.changeSet(http.MethodPost, "team/members", wire.UpdateSetRequest{Add: []string{bob.DID}, Remove: []string{alice.DID}})
		}
		alice.Write(note("gone", "x"))
		bob.Write(note("b", "x"))
		s.next("member left", "member joined", "create b")
	})
}
