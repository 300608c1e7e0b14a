package server

import (
	"net/http"
	"testing"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
)

func labelsBy(l *simnet.Labeler) match.Filter {
	return match.Filter{Labels: []string{"*"}, Labelers: []string{l.DID}}
}

func TestLabelsStartLiveAndResumeAfterARestart(t *testing.T) {
	w := newWorld(t)
	mod, alice := w.net.NewLabeler("mod.test"), w.net.NewAccount("")
	mod.Label(simnet.Label{URI: alice.DID, Val: "old"})
	w.start()
	s := w.subscribe(nil, match.Filter{Labels: []string{"*"}, Labelers: []string{"mod.test"}, DIDs: []string{alice.DID}})
	post := alice.Write(note("a", "x"))
	mod.Label(
		simnet.Label{URI: alice.DID, Val: "wrong-key", WrongKey: true}, simnet.Label{URI: alice.DID, Val: "wrong-src", Src: alice.DID},
		simnet.Label{URI: mod.DID, Val: "elsewhere"}, simnet.Label{URI: post.URI, CID: post.CID, Val: "spam", SignNegFalse: true},
	)
	if got := s.next("gap unverified", "label spam")[1]; got.DID != alice.DID || got.Proof != "signed" || got.Label.CID != post.CID {
		t.Errorf("label %+v", got)
	}
	w.stop()
	mod.Stream.Repeat(1)
	mod.Label(simnet.Label{URI: post.URI, Val: "spam", Neg: true})
	w.start()
	s.ignore = "gap unverified" // The second loss is told after a wait, which may have passed by now.
	s.next("label spam negated")
}

func TestALabelKeyThatChangesIsFetchedAgain(t *testing.T) {
	w := newWorld(t)
	mod := w.net.NewLabeler("")
	w.start()
	s := w.subscribe(nil, labelsBy(mod))
	mod.RotateLabelKey(simnet.P256)
	mod.Label(simnet.Label{URI: mod.DID, Val: "new-key"})
	s.next("label new-key")
}

func TestALabelersTroubleConcernsOnlyItsSubscribers(t *testing.T) {
	w := newWorld(t)
	shaky, sound := w.net.NewLabeler(""), w.net.NewLabeler("")
	w.start()
	troubled, calm := w.subscribe(nil, labelsBy(shaky)), w.subscribe(nil, labelsBy(sound))
	shaky.Stream.Skip(100)
	shaky.Label(simnet.Label{URI: shaky.DID, Val: "before"})
	troubled.next("label before")

	shaky.Stream.Refuse(http.StatusBadGateway)
	w.eventually("stats show the outage", func() bool {
		u := troubled.show().Stats.Upstreams[0]
		return !u.Connected && u.LastError != "" && u.DID == shaky.DID
	})
	shaky.Stream.Reset()
	shaky.Stream.Refuse(0)
	troubled.next("gap upstream")
	sound.Label(simnet.Label{URI: sound.DID, Val: "fine"})
	calm.next("label fine")
}

func TestALabelerHasOneConnectionWhileAnyoneNeedsIt(t *testing.T) {
	w := newWorld(t)
	mod := w.net.NewLabeler("")
	w.start()
	first, second := w.subscribe(nil, labelsBy(mod)), w.subscribe(nil, labelsBy(mod))
	first.delete()
	mod.Label(simnet.Label{URI: mod.DID, Val: "still"})
	second.next("label still")
	second.delete()
	w.must(mod.Stream.WaitReaders(w.ctx, 0))
	if connections := len(mod.Stream.Cursors()); connections != 1 {
		t.Errorf("%d connections", connections)
	}
}

func TestPastLabelsComeBeforeLiveOnes(t *testing.T) {
	w := newWorld(t)
	mod := w.net.NewLabeler("")
	mod.Label(simnet.Label{URI: mod.DID, Val: "old"}, simnet.Label{URI: mod.DID, Val: "forged", WrongKey: true})
	w.start()
	s := w.subscribe(&wire.BackfillRequest{Labels: new(true)}, labelsBy(mod))
	s.next("gap unverified", "past label old")
	w.stop()
	w.start()
	mod.Label(simnet.Label{URI: mod.DID, Val: "between"})
	s.next("past label between")
	if progress := s.backfilled(); progress.Total != 0 {
		t.Errorf("a labeler counts as an account: %+v", progress)
	}
	mod.Label(simnet.Label{URI: mod.DID, Val: "live"})
	s.next("label live")
	w.hasNoWorkLeft()
}
