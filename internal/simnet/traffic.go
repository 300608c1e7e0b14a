package simnet

import (
	"math/rand/v2"
	"strings"
	"sync"
	"time"
)

// Traffic makes accounts behave like the real network: of 100 commits, 70 are likes, 10 posts or
// replies, 9 reposts, 7 follows and 4 deletes. The seed decides who does what.
type Traffic struct {
	accounts []*Account

	mu     sync.Mutex
	random *rand.Rand
	post   Written   // the latest, which others react to
	last   []Written // the few that may be deleted next
}

// NewTraffic returns a generator for these accounts, of which there must be at least one.
func (n *Network) NewTraffic(accounts []*Account) *Traffic {
	return &Traffic{accounts: accounts, random: rand.New(rand.NewPCG(n.options.Seed, 1)), post: absentPost()}
}

// Next publishes one commit of one operation, by a random account.
func (t *Traffic) Next() Commit { return t.step(nil, (*Account).Commit) }

// Build is Next with the frame withheld, so that signing can be done ahead of a measurement.
func (t *Traffic) Build() Commit { return t.step(nil, (*Account).Withhold) }

// BuildBy is Build for a chosen account.
func (t *Traffic) BuildBy(a *Account) Commit { return t.step(a, (*Account).Withhold) }

func (t *Traffic) step(author *Account, commit func(*Account, ...Op) Commit) Commit {
	t.mu.Lock()
	defer t.mu.Unlock()
	author, op := t.choose(author)
	c := commit(author, op)
	for _, w := range c.Writes {
		if w.Action == "create" {
			t.last = append(t.last[max(0, len(t.last)-15):], w)
			if w.Collection == Posts {
				t.post = w
			}
		}
	}
	return c
}

func (t *Traffic) choose(author *Account) (*Account, Op) {
	anyone := func() *Account { return t.accounts[t.random.IntN(len(t.accounts))] }
	roll := t.random.IntN(100)
	if author == nil {
		author = anyone()
		if roll < 4 && len(t.last) > 0 {
			old := t.last[0]
			t.last = t.last[1:]
			return author.network.Account(old.DID), old.Delete()
		}
	}
	switch {
	case roll < 74:
		return author, Like(t.post)
	case roll < 79:
		return author, Post(t.sentence())
	case roll < 84:
		return author, Reply(t.post, t.sentence())
	case roll < 93:
		return author, Repost(t.post)
	}
	return author, Follow(anyone().DID)
}

var words = strings.Fields(`the a my this morning coffee rain garden train book cat river bread music
	is was looks feels quite really almost finally good late new quiet bright today again here`)

func (t *Traffic) sentence() string {
	chosen := make([]string, 4+t.random.IntN(20))
	for i := range chosen {
		chosen[i] = words[t.random.IntN(len(words))]
	}
	return strings.Join(chosen, " ")
}

// absentPost is something to like before anyone has posted.
func absentPost() Written {
	return Written{URI: "at://did:plc:aaaaaaaaaaaaaaaaaaaaaaaa/" + Posts + "/" + tid(sharedEpoch), CID: cidOf(nil).String()}
}

const (
	sharedRecords = 12000
	sharedEpoch   = 1_700_000_000_000_000 // Unix microseconds
)

// sharedTree is the history of Options.SharedRepos. It is the same in every run, and so are frame sizes.
func sharedTree() *node {
	d := &draft{rev: tid(sharedEpoch), root: emptyTree()}
	liked := absentPost()
	mix := []Op{Post("an old post"), Repost(liked), Follow("did:plc:aaaaaaaaaaaaaaaaaaaaaaaa"), Like(liked)}
	for i := range sharedRecords {
		at := sharedEpoch - int64(i)*3_600_000_007
		op := mix[min(i%10, len(mix)-1)]
		op.RKey, op.Record["createdAt"] = tid(at), datetime(time.UnixMicro(at))
		d.apply(op)
	}
	return d.root
}
