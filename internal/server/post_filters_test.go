package server

import (
	"testing"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/match"
)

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
