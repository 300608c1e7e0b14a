package api

import (
	"maps"
	"os"
	"path/filepath"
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
	besideQuote := func(media string) simnet.Op {
		return embed(simnet.Record{"$type": "app.bsky.embed.recordWithMedia", "record": simnet.Record{}, "media": simnet.Record{"$type": media}})
	}
	card := func(uri, title string) simnet.Op {
		return embed(simnet.Record{"$type": "app.bsky.embed.external", "external": simnet.Record{"uri": uri, "title": title}})
	}
	inLanguages := func(langs ...string) simnet.Op {
		return simnet.Create(simnet.Posts, simnet.Record{"text": "", "langs": langs})
	}
	label := func(a *simnet.Account, neg bool) *match.Event {
		return &match.Event{Kind: "label", DID: []byte(a.DID), Label: &match.Label{Src: w.labeler.DID, Val: "spam", Neg: neg}}
	}
	events := map[string]*match.Event{
		"alice's post":       write(alice, simnet.Post("!roll 6")),
		"alice's reply":      write(alice, simnet.Reply(botPost, "boop")),
		"bob's images":       write(bob, embed(simnet.Record{"$type": "app.bsky.embed.images", "images": []string{}})),
		"bob's like":         write(bob, simnet.Like(botPost)),
		"bot's reply":        write(bot, simnet.Reply(botPost, "caturday")),
		"mention":            write(stranger, simnet.Mention(bot, "hello")),
		"quote":              write(stranger, embed(simnet.Record{"$type": "app.bsky.embed.record", "record": simnet.Record{"uri": botPost.URI}})),
		"video":              write(stranger, embed(simnet.Record{"$type": "app.bsky.embed.video"})),
		"gallery":            write(stranger, embed(simnet.Record{"$type": "app.bsky.embed.gallery", "items": []simnet.Record{{"alt": "A heron"}}})),
		"card":               write(stranger, card("https://news.example.com/1", "Heron seen")),
		"other card":         write(stranger, card("https://other.test/heron/example.com", "Egret seen")),
		"quote with images":  write(stranger, besideQuote("app.bsky.embed.images")),
		"quote with gallery": write(stranger, besideQuote("app.bsky.embed.gallery")),
		"quote with video":   write(stranger, besideQuote("app.bsky.embed.video")),
		"quote with link":    write(stranger, besideQuote("app.bsky.embed.external")),
		"en-US":              write(stranger, inLanguages("fr", "en-US")),
		"EN":                 write(stranger, inLanguages("EN")),
		"Middle English":     write(stranger, inLanguages("enm", "de-EN")),
		"longer hashtag":     write(stranger, simnet.Create(simnet.Posts, simnet.Record{"text": "#caturday-eve"})),
		"follow":             write(stranger, simnet.Follow(bot.DID)),
		"other follow":       write(stranger, simnet.Follow(bob.DID)),
		"hashtag":            write(stranger, simnet.Post("Happy #Caturday!")),
		"note":               write(stranger, simnet.Create("com.example.notes.note", simnet.Record{})),
		"label":              label(bot, false),
		"negation":           label(bot, true),
		"other label":        label(bob, false),
	}
	events["note"].Proof = "complete"

	documented := inFilterDocs("### (.+)\n(?:[^#\n].*\n|\n)*?```json\n\\[(.+)\\]\n```")
	for title, where := range inFilterDocs("(?m)^\\| ([A-Z][^|]+) \\| `([^`]*(?:record|event)\\.[^`]*)` \\|$") {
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
		"Links to my site":          "card",
		"Posts in English":          "EN, alice's post, alice's reply, bot's reply, en-US, hashtag, mention",
		"Pictures and video":        "bob's images, gallery, quote with gallery, quote with images, quote with video, video",
		"Top-level posts only":      "alice's post",
		"My own lexicon":            "note",
		"Labels on me":              "label, negation",

		"A word in the text, alt text or link card": "card, gallery",

		"Text by pattern (RE2)":     "alice's post",
		"New labels, not negations": "label, other label",
		"Only complete proofs":      "note",
	}
	equal(t, "examples", asJSON(slices.Sorted(maps.Keys(documented))), asJSON(slices.Sorted(maps.Keys(want))))
	for title, filters := range documented {
		set := w.stored(w.admin.post(filters).is(201).sub().ID).Compiled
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
		equal(t, title+": errors", set.WhereErrors(), 0)
	}
}

func TestDocumentedKeywordsMatchWhatTheySay(t *testing.T) {
	author := newWorld(t).alice
	_, table, _ := strings.Cut(string(must(os.ReadFile("../../docs/filters.md"))), "| Keyword | Matches | Does not match |\n|---|---|---|\n")
	table, _, _ = strings.Cut(table, "\n\n")
	quoted := regexp.MustCompile("`([^`]+)`( in a tag facet or in `tags`)?")
	for row := range strings.SplitSeq(table, "\n") {
		cells := strings.Split(row, "|")
		set := must(match.Compile([]match.Filter{{Keywords: []string{strings.Trim(cells[1], " `")}}}))
		for want, cell := range map[bool]string{true: cells[2], false: cells[3]} {
			for _, example := range quoted.FindAllStringSubmatch(cell, -1) {
				record := simnet.Record{"text": example[1]}
				if example[2] != "" {
					record = simnet.Record{"text": "", "tags": []string{example[1]}}
				}
				r := author.Write(simnet.Create(simnet.Posts, record))
				_, got := set.Match(&match.Event{Kind: "commit", Operation: r.Action, Record: r.Block})
				equal(t, cells[1]+"on "+example[0], got, want)
			}
		}
	}
}

func TestDocumentedDomainsMatchWhatTheySay(t *testing.T) {
	author := newWorld(t).alice
	rows := inFilterDocs("(?m)^\\| `([a-z.]+\\.com)` \\| (.+) \\|$")
	equal(t, "rows", len(rows), 2)
	for domain, row := range rows {
		set := must(match.Compile([]match.Filter{{Domains: []string{domain}}}))
		matches, others, _ := strings.Cut(row, " | ")
		for want, cell := range map[bool]string{true: matches, false: others} {
			for host := range strings.SplitSeq(strings.ReplaceAll(cell, "`", ""), ", ") {
				r := author.Write(simnet.Create(simnet.Posts, simnet.Record{"embed": simnet.Record{"external": simnet.Record{"uri": "https://" + host}}}))
				_, got := set.Match(&match.Event{Kind: "commit", Operation: r.Action, Record: r.Block})
				equal(t, domain+" on "+host, got, want)
			}
		}
	}
}

func TestFiltersInOtherDocsAreAccepted(t *testing.T) {
	w := newWorld(t)
	for _, handle := range []string{"bsky.app", "bot.example", "alice.example"} {
		w.network.NewAccount(handle)
	}
	found := 0
	for _, page := range append(must(filepath.Glob("../../docs/*.md")), "../../README.md") {
		for _, groups := range regexp.MustCompile(`"filters": \[(\{.*\})\]`).FindAllStringSubmatch(string(must(os.ReadFile(page))), -1) {
			w.admin.post(groups[1]).is(201)
			found++
		}
	}
	if found == 0 {
		t.Error("no page has a filter")
	}
}
