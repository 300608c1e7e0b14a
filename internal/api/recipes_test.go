package api

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/match"
)

// inFilterDocs maps the first group of each match in docs/filters.md to the second.
func inFilterDocs(pattern string) map[string]string {
	found := map[string]string{}
	for _, groups := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(must(os.ReadFile("../../docs/filters.md"))), -1) {
		found[groups[1]] = groups[2]
	}
	return found
}

func TestDocumentedFiltersMatchWhatTheySay(t *testing.T) {
	w := newWorld(t)
	alice, bob, bot := w.network.NewAccount("alice.example"), w.network.NewAccount("bob.example"), w.network.NewAccount("bot.example")
	stranger, botPost := w.guest, bot.Write(simnet.Post("beep"))
	write := func(a *simnet.Account, op simnet.Op) *match.Event {
		r := a.Write(op)
		return &match.Event{Kind: "commit", Operation: r.Action, DID: []byte(r.DID), Collection: []byte(r.Collection), Record: r.Block}
	}
	embed := func(embed simnet.Record) simnet.Op {
		return simnet.Create(simnet.Posts, simnet.Record{"text": "", "embed": embed})
	}
	label := func(a *simnet.Account, neg bool) *match.Event {
		return &match.Event{Kind: "label", DID: []byte(a.DID), Label: &match.Label{Src: w.labeler.DID, Val: "spam", Neg: neg}}
	}
	events := map[string]*match.Event{
		"alice's post":  write(alice, simnet.Post("!roll 6")),
		"alice's reply": write(alice, simnet.Reply(botPost, "boop")),
		"bob's images":  write(bob, embed(simnet.Record{"$type": "app.bsky.embed.images", "images": []string{}})),
		"bob's like":    write(bob, simnet.Like(botPost)),
		"bot's reply":   write(bot, simnet.Reply(botPost, "caturday")),
		"mention":       write(stranger, simnet.Mention(bot, "hello")),
		"quote":         write(stranger, embed(simnet.Record{"$type": "app.bsky.embed.record", "record": simnet.Record{"uri": botPost.URI}})),
		"video":         write(stranger, embed(simnet.Record{"$type": "app.bsky.embed.video"})),
		"follow":        write(stranger, simnet.Follow(bot.DID)),
		"other follow":  write(stranger, simnet.Follow(bob.DID)),
		"hashtag":       write(stranger, simnet.Post("Happy #Caturday!")),
		"note":          write(stranger, simnet.Create("com.example.notes.note", simnet.Record{})),
		"label":         label(bot, false),
		"negation":      label(bot, true),
		"other label":   label(bob, false),
	}
	events["note"].Proof = "complete"

	documented := inFilterDocs("### (.+)\n(?:[^#\n].*\n|\n)*?```json\n\\[(.+)\\]\n```")
	for title, where := range inFilterDocs("(?m)^\\| ([A-Z][^|`]+) \\| `([^`]*(?:record|event)\\.[^`]*)` \\|$") {
		documented[title] = asJSON(match.Filter{Where: where})
		if strings.Contains(where, "event.label") {
			documented[title] = asJSON(match.Filter{Where: where, Labels: []string{"*"}})
		}
	}
	want := map[string]string{
		"Follow accounts":           "alice's post, alice's reply, bob's images",
		"Mentions":                  "alice's reply, mention, quote",
		"Followers and unfollowers": "follow",
		"A hashtag":                 "hashtag",
		"Top-level posts only":      "alice's post",
		"My own lexicon":            "note",
		"Labels on me":              "label, negation",

		"English posts":             "alice's post, alice's reply, bot's reply, hashtag, mention",
		"Posts with images":         "bob's images",
		"Text by pattern (RE2)":     "alice's post",
		"A type of embed":           "video",
		"New labels, not negations": "label, other label",
		"Only complete proofs":      "note",
	}
	equal(t, "examples", asJSON(slices.Sorted(maps.Keys(documented))), asJSON(slices.Sorted(maps.Keys(want))))
	for title, filters := range documented {
		set := w.stored(w.admin.post(filters).is(201).sub().ID).Set
		var got []string
		for _, name := range slices.Sorted(maps.Keys(events)) {
			hit, ok := set.Match(events[name])
			if ok {
				got = append(got, name)
			}
			if ok && name == "follow" && (!hit.Deletes || !slices.Equal(hit.Matched, []string{bot.DID})) {
				t.Errorf("%s: the unfollow would not be sent: %+v", title, hit)
			}
		}
		equal(t, title, strings.Join(got, ", "), want[title])
	}
}
