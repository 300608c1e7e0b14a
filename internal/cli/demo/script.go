package demo

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/hookd/hookd/internal/simnet"
)

var filters = []json.RawMessage{
	[]byte(`{"dids": ["alice.test"], "collections": ["app.bsky.feed.post"]}`),
	[]byte(`{"subjects": ["bot.test"]}`),
	[]byte(`{"keywords": ["#atproto"]}`),
	[]byte(`{"labels": ["*"], "dids": ["bot.test"]}`),
}

const unmatchedPerStep = 10 // commits that match nothing

// A script repeats its steps, each of which makes one event that the filters match.
type script struct {
	network                *simnet.Network
	bot, alice, bob, carol *simnet.Account
	labeler                *simnet.Labeler
	unmatched              *simnet.Traffic
	steps                  []func()
	stepsDone              int
}

func newScript(n *simnet.Network) *script {
	s := &script{
		network: n, labeler: n.NewLabeler("labels.test"), unmatched: n.NewTraffic(n.NewAccounts(20)),
		bot: n.NewAccount("bot.test"), alice: n.NewAccount("alice.test"), bob: n.NewAccount("bob.test"),
		carol: n.NewAccount("carol.test", simnet.WithCurve(simnet.P256)),
	}
	greeting := s.bot.Write(simnet.Post("Ask me about the weather."))
	var post, follow simnet.Written
	s.steps = []func(){
		func() { post = s.alice.Write(simnet.Post("Good morning from a simulated network.")) },
		func() { follow = s.bob.Write(simnet.Follow(s.bot.DID)) },
		func() { s.bob.Write(simnet.Mention(s.bot, "will it rain today?")) },
		func() { s.carol.Write(simnet.Like(greeting)) },
		func() { s.carol.Write(simnet.Reply(greeting, "And tomorrow?")) },
		func() { s.labeler.Label(simnet.Label{URI: s.bot.DID, Val: "automated"}) },
		func() {
			s.alice.Forge(simnet.WrongKey, simnet.Post("This forgery is counted and never delivered."))
			s.bob.Write(simnet.Post("Building something small on #atproto this weekend."))
		},
		func() { s.carol.Write(simnet.Repost(greeting)) },
		func() { s.alice.Write(post.Delete()) },
		func() { s.bob.Write(follow.Delete()) },
	}
	return s
}

func (s *script) awaitReaders(ctx context.Context) error {
	return cmp.Or(s.network.Relay.WaitReaders(ctx, 1), s.labeler.Stream.WaitReaders(ctx, 1))
}

func (s *script) next() {
	for range unmatchedPerStep {
		s.unmatched.Next()
	}
	s.steps[s.stepsDone%len(s.steps)]()
	s.stepsDone++
}

func (s *script) names() *strings.Replacer {
	var pairs []string
	for _, a := range []*simnet.Account{s.bot, s.alice, s.bob, s.carol} {
		pairs = append(pairs, a.DID, a.Handle())
	}
	return strings.NewReplacer(pairs...)
}
