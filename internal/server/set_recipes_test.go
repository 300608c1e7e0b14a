package server

import (
	"encoding/json"
	"net/http"
	"os"
	"regexp"
	"testing"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
)

func TestDocumentedSetsMatchWhatTheySay(t *testing.T) {
	w := newWorld(t)
	alice, bot, mod := w.net.NewAccount("alice.example"), w.net.NewAccount("bot.example"), w.net.NewLabeler("mod.example")
	member, stranger := w.net.NewAccount(""), w.net.NewAccount("")
	list := alice.Write(simnet.Put(simnet.Lists, "3kabc", simnet.Record{"name": "birders"}))
	alice.Commit(simnet.ListItem(list, member.DID), simnet.Put(simnet.StarterPacks, "3kdef", simnet.Record{"list": list.URI}))
	bot.Commit(simnet.Follow(member.DID), simnet.Create(simnet.Blocks, simnet.Record{"subject": stranger.DID}))
	mod.Label(simnet.Label{URI: stranger.DID, Val: "spam"})
	member.Write(simnet.Create("com.example.note", simnet.Record{}))
	w.start()
	w.changeSet(http.MethodPut, "customers", wire.PutSetRequest{Members: []string{member.DID}})

	page, err := os.ReadFile("../../docs/sets.md")
	w.must(err)
	subscribers := map[string]*subscriber{}
	for _, row := range regexp.MustCompile("(?m)^\\| ([^|]+) \\| `(\\{.*In\".*\\})` \\|$").FindAllSubmatch(page, -1) {
		var filter match.Filter
		w.must(json.Unmarshal(row[2], &filter))
		subscribers[string(row[1])] = w.subscribe(nil, filter)
	}
	// Each recipe must pass over the first record of a pair, and send the second.
	stranger.Write(simnet.Mention(bot, "#caturday"))
	post := member.Write(simnet.Mention(bot, "#caturday"))
	member.Write(simnet.Follow(stranger.DID))
	follow := stranger.Write(simnet.Follow(member.DID))
	want := map[string]simnet.Written{
		"Posts from a list": post, "Posts from a starter pack": post, "Posts from whom the bot follows": post,
		"Mentions, except by whom the bot blocks": post, "A hashtag, except from labelled accounts": post,
		"Posts by my app's users": post, "New followers of my customers": follow,
	}
	if len(subscribers) != len(want) {
		t.Fatalf("the page has %d recipes, want %d", len(subscribers), len(want))
	}
	for title, record := range want {
		s := subscribers[title]
		if s == nil {
			t.Fatalf("the page lacks %q", title)
		}
		if events, _ := s.take(1); len(events) == 0 || events[0].Commit.URI != record.URI {
			t.Errorf("%s: got %+v, want %s", title, events, record.URI)
		}
	}
}
