package match

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/subscribe"
	"github.com/hookd/hookd/verify"
)

func (g generator) letters(n int) string {
	b := make([]byte, n)
	for i := range b {
		b[i] = byte('a' + g.IntN(26))
	}
	return string(b)
}

func (g generator) did() string { return "did:plc:" + g.letters(24) }

// unmatched makes, for each indexed field, a filter that none of the benchmarks' events match.
var unmatched = []struct {
	field  string
	filter func(generator) Filter
}{
	{"dids", func(g generator) Filter { return Filter{DIDs: []string{g.did()}} }},
	{"subjects", func(g generator) Filter { return Filter{Subjects: []string{g.did()}} }},
	{"didsIn", func(g generator) Filter { return Filter{DIDsIn: []string{g.one(someSets...)}} }},
	{"subjectsIn", func(g generator) Filter { return Filter{SubjectsIn: []string{g.one(someSets...)}} }},
	{"domains", func(g generator) Filter { return Filter{Domains: []string{g.letters(12) + ".example"}} }},
	{"keywords", func(g generator) Filter {
		return Filter{Keywords: []string{g.one("", "", "#", "the ") + g.letters(12)}}
	}},
}

func indexOf(count int, filter func(generator) Filter) *Index {
	x, g := &Index{Members: new(plainSets)}, generator{rand.New(rand.NewPCG(1, 1))}
	for id := range uint64(count) {
		x.Put(id, compile(filter(g)).WithMembers(x.Members, setID))
	}
	return x
}

// replies differ in their accounts and in half their words, so that look-ups do not all find the same few lines in the cache.
func replies(count int) (events []*Event) {
	g := generator{rand.New(rand.NewPCG(2, 2))}
	for range count {
		var words []string
		for range 10 {
			words = append(words, g.one("the", "a", "of", "and", "is", "I"), g.letters(3+g.IntN(6)))
		}
		events = append(events, post(g.did(), fmt.Sprintf(`{"$type": "POSTS", "text": %q, "langs": ["en"], "createdAt": "2026-01-02T03:04:05.000Z",
			"reply": {"root": {"uri": "at://%s/POSTS/3kabcdefghijk"}, "parent": {"uri": "at://%s/POSTS/3kabcdefghijk"}}}`, strings.Join(words, " "), g.did(), g.did())))
	}
	return events
}

// BenchmarkUnmatched is the cost of turning down one reply of 20 words, by the number of subscriptions.
func BenchmarkUnmatched(b *testing.B) {
	events := replies(1 << 13)
	for _, u := range unmatched {
		for _, count := range []int{100, 10_000, 100_000} {
			b.Run(fmt.Sprint(u.field, "/", count), func(b *testing.B) {
				x := indexOf(count, u.filter)
				for i := 0; b.Loop(); i++ {
					if worthVerifying(x, events[i%len(events)]) {
						b.Fatal("matched")
					}
				}
			})
		}
	}
}

// trafficFrames are commits of about 5 KB, in the network's mix of likes, posts, reposts, follows and deletes.
func trafficFrames(tb testing.TB, count int) (frames [][]byte) {
	network := must(simnet.New(simnet.Options{SharedRepos: true}))
	tb.Cleanup(network.Close)
	traffic := network.NewTraffic(network.NewAccounts(50))
	for seq := range int64(count) {
		frames = append(frames, traffic.Build().Frame.Encode(seq+1))
	}
	return frames
}

// turnDown does for a frame all that the service does when nobody wants it.
func turnDown(tb testing.TB, x *Index, frame *subscribe.Frame, raw []byte) {
	if err := frame.Parse(raw); err != nil {
		tb.Fatal(err)
	}
	for _, op := range frame.Ops {
		want := x.Wants(frame.DID, op.Collection, op.Action)
		if want == Yes || want == Maybe && x.WantsRecord(&Event{
			Kind: "commit", Operation: op.Action, DID: frame.DID, Collection: op.Collection, Record: verify.FindBlock(frame.Blocks, op.CID),
		}) {
			tb.Fatal("matched")
		}
	}
}

// BenchmarkUnmatchedFrame shows what one subscription of each sort adds to a frame that it does not match.
func BenchmarkUnmatchedFrame(b *testing.B) {
	frames := trafficFrames(b, 1000)
	run := func(name string, x *Index) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			var frame subscribe.Frame
			for i := 0; b.Loop(); i++ {
				turnDown(b, x, &frame, frames[i%len(frames)])
			}
		})
	}
	run("none", new(Index))
	for _, u := range unmatched {
		run(u.field, indexOf(1, u.filter))
	}
	run("anyField", indexOf(1, func(g generator) Filter {
		return Filter{Keywords: []string{g.letters(12)}, KeywordFields: []string{anyField}}
	}))
	run("langs", indexOf(1, func(generator) Filter { return Filter{Langs: []string{"tlh"}} }))
	run("where", indexOf(1, func(generator) Filter { return Filter{Where: `"tlh" in record.?langs.orValue([])`} }))
}
