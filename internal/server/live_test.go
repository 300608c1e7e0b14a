package server

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/match"
)

func TestANamedAccountsEventsArriveInOrder(t *testing.T) {
	w := newWorld(t)
	alice, bob := w.net.NewAccount("alice.test"), w.net.NewAccount("bob.test", simnet.WithCurve(simnet.P256))
	w.start()
	s := w.subscribe(nil, match.Filter{DIDs: []string{" @Alice.test "}})
	created := alice.Write(note("a", "one"))
	bob.Write(note("b", "unwanted"))
	alice.Write(note("a", "two"))
	alice.SetHandle("alicia.test")
	alice.Commit(remove("a"), note("brief", "x"), remove("brief"))
	alice.Deactivate()
	got := s.next("create a", "update a", "identity alicia.test", "delete a", "account deactivated")
	if got[0].Proof != "complete" || got[0].Commit.CID != created.CID || got[1].Commit.Prev != created.CID || got[0].ID == got[1].ID {
		t.Errorf("create %+v\nupdate %+v", got[0], got[1])
	}
	if lookups := w.net.PLC.Requests(bob.DID); lookups != 0 {
		t.Errorf("%d look-ups of an account that nobody wants", lookups)
	}
}

func TestForgeriesAreCountedAndNeverDelivered(t *testing.T) {
	w := newWorld(t)
	alice := w.net.NewAccount("")
	w.start()
	s := w.subscribe(nil, allPosts)
	alice.Write(note("first", "true"))
	forgeries := []simnet.Forgery{simnet.WrongKey, simnet.WrongKey, simnet.HighS, simnet.AlteredRecord, simnet.InventedOp}
	for _, how := range forgeries {
		alice.Forge(how, note("forged", "false"))
	}
	w.net.Relay.Publish(simnet.Frame{Type: "#commit", Body: map[string]any{"repo": "nobody"}})
	alice.Write(note("last", "true"))
	s.next("create first", "create last")
	var rejected uint64
	for _, count := range w.parts().status().Rejections {
		rejected += count
	}
	if lookups := w.net.PLC.Requests(alice.DID); rejected != uint64(len(forgeries))+1 || lookups > 2 {
		t.Errorf("%d look-ups, and rejections %v", lookups, w.parts().status().Rejections)
	}
}

func TestVerifyAllChecksWhatNobodyWants(t *testing.T) {
	w := newWorld(t)
	w.config.VerifyAll = true
	w.start()
	alice := w.net.NewAccount("")
	alice.Forge(simnet.WrongKey, note("a", "x"))
	alice.Write(note("b", "x"))
	w.eventually("the forgery is counted", func() bool { return len(w.parts().status().Rejections) == 1 })
}

func TestAKeyThatChangesWithoutNoticeIsFetchedAgain(t *testing.T) {
	w := newWorld(t)
	alice := w.net.NewAccount("")
	w.start()
	s := w.subscribe(nil, allPosts)
	alice.Write(note("a", "x"))
	s.next("create a")
	alice.RotateKey(simnet.P256)
	alice.Write(note("b", "x"))
	s.next("create b")
}

func TestAFailingLookupHoldsUpOneAccountAcrossARestart(t *testing.T) {
	w := newWorld(t)
	alice, bob := w.net.NewAccount(""), w.net.NewAccount("")
	w.net.PLC.Fail(alice.DID, http.StatusServiceUnavailable)
	w.start()
	s := w.subscribe(nil, allPosts)
	alice.Write(note("a1", "x"))
	alice.Write(note("a2", "x"))
	bob.Write(note("b", "x"))
	s.next("create b")
	if waiting := w.parts().status().Waiting; waiting != 2 {
		t.Errorf("%d events wait, want 2", waiting)
	}
	w.stop()
	w.net.PLC.Fail(alice.DID, 0)
	alice.Write(note("a3", "x"))
	w.start()
	s.next("create a1", "create a2", "create a3")
	if lookups := w.net.PLC.Requests(bob.DID); lookups != 1 {
		t.Errorf("%d look-ups of a key that was cached", lookups)
	}
}

func TestAnEventThatWaitsOutItsRetentionBecomesAGap(t *testing.T) {
	w := newWorld(t)
	alice := w.net.NewAccount("")
	w.config.Retention = 2 * time.Second
	w.net.PLC.Fail(alice.DID, http.StatusServiceUnavailable)
	w.start()
	s := w.subscribe(nil, allPosts)
	alice.Write(note("a", "x"))
	if gap := s.next("gap expired")[0].Gap; gap.Dropped != 1 {
		t.Errorf("gap %+v", gap)
	}
}

func TestEventsRepeatedUnderNewNumbersAreDeliveredOnce(t *testing.T) {
	w := newWorld(t)
	alice := w.net.NewAccount("alice.test")
	w.start()
	s := w.subscribe(nil, from(alice))
	alice.Write(note("a", "x"))
	alice.EmitIdentity()
	alice.EmitSync() // which changes nothing
	w.net.Relay.Repeat(3)
	alice.Write(note("b", "x"))
	s.next("create a", "identity alice.test", "create b")
}

func TestMarkersFollowTheAccountsWhoseRecordsWereSent(t *testing.T) {
	w := newWorld(t)
	alice, bob := w.net.NewAccount(""), w.net.NewAccount("")
	w.start()
	s := w.subscribe(nil, allPosts)
	commitsOnly := w.subscribe(nil, match.Filter{Kinds: []string{"commit"}})
	alice.Write(note("a", "x"))
	bob.Deactivate()
	alice.Reset(note("kept", "x"))
	alice.Write(note("b", "x"))
	alice.Delete()
	s.next("create a", "sync", "create b", "account deleted")
	commitsOnly.next("create a", "create b")
}

func TestAnUnfollowIsDeliveredAfterARestart(t *testing.T) {
	w := newWorld(t)
	bot, fan := w.net.NewAccount("bot.test"), w.net.NewAccount("")
	w.start()
	s := w.subscribe(nil, match.Filter{Subjects: []string{"bot.test"}})
	other, follow := fan.Write(simnet.Follow(fan.DID)), fan.Write(simnet.Follow(bot.DID))
	bot.Write(simnet.Mention(bot, "talking to myself"))
	s.next("create " + follow.RKey)
	w.stop()
	w.start()
	fan.Write(other.Delete())
	fan.Write(follow.Delete())
	if matched := s.next("delete " + follow.RKey)[0].Commit.Matched; !slices.Equal(matched, []string{bot.DID}) {
		t.Errorf("matched %v", matched)
	}
}

func TestADeleteFollowsItsCreateWhileTheKeyIsFetched(t *testing.T) {
	w := newWorld(t)
	alice := w.net.NewAccount("")
	w.net.PLC.Fail(alice.DID, http.StatusServiceUnavailable)
	w.start()
	s := w.subscribe(nil, match.Filter{Keywords: []string{"gopher"}})
	alice.Write(note("a", "a Gopher!"))
	w.eventually("the create waits", func() bool { return w.parts().status().Waiting == 1 })
	alice.Write(note("a", "nothing to see"))
	alice.Write(remove("a"))
	w.eventually("all three wait", func() bool { return w.parts().status().Waiting == 3 })
	w.net.PLC.Fail(alice.DID, 0)
	s.next("create a", "update a", "delete a")
}

func TestPostsMatchedByTheirCardAreUndone(t *testing.T) {
	w := newWorld(t)
	alice := w.net.NewAccount("")
	w.start()
	s := w.subscribe(nil, match.Filter{
		Keywords: []string{"heron"}, KeywordFields: []string{"card"}, Domains: []string{"Example.com"}, Langs: []string{"en"}, Embeds: []string{"link"},
	})
	card := func(rkey, uri string) simnet.Op {
		return simnet.Put(simnet.Posts, rkey, simnet.Record{"text": "", "langs": []string{"en-GB"}, "embed": simnet.Record{
			"$type": "app.bsky.embed.external", "external": simnet.Record{"uri": uri, "title": "A heron"},
		}})
	}
	alice.Write(card("a", "https://news.example.com/1"))
	alice.Write(card("b", "https://other.test/1"))
	alice.Write(remove("b"))
	alice.Write(note("a", "no card now"))
	alice.Write(remove("a"))
	s.next("create a", "update a", "delete a")
}

func TestTwoInstancesOnTwoRelaysGiveTheSameIDs(t *testing.T) {
	east := newWorld(t)
	alice := east.net.NewAccount("alice.test")
	mirror := newNetwork(t)
	mirror.Relay.Skip(5000)
	west := worldOn(t, east.net)
	west.config.Relay = mirror.URL
	east.start()
	west.start()
	one, other := east.subscribe(nil, from(alice)), west.subscribe(nil, from(alice))

	marker := func(kind string) simnet.Frame {
		return simnet.Frame{Type: kind, Body: map[string]any{"did": alice.DID, "active": true, "time": "2026-01-02T03:04:05.678Z"}}
	}
	frames := []simnet.Frame{
		alice.Withhold(note("a", "one")).Frame, alice.Withhold(note("a", "two")).Frame, alice.Withhold(remove("a")).Frame,
		marker("#identity"), marker("#account"),
	}
	east.net.Relay.Publish(frames...)
	mirror.Relay.Publish(frames...)
	want := []string{"create a", "update a", "delete a", "identity alice.test", "account"}
	ids := map[string]int{}
	for _, e := range append(one.next(want...), other.next(want...)...) {
		ids[e.ID]++
	}
	for id, count := range ids {
		if count != 2 {
			t.Errorf("%s came %d times, want once from each", id, count)
		}
	}
}
